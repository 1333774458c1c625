/* Binds its input once, as C# programs do, and refills that memory before each call of conv.onnx. */
#include "api.h"

int main(void) {
    Function *api = OrtGetApiBase()->GetApi(5);
    static float pixels[3 * 8 * 8];
    int64_t shape[] = {1, 3, 8, 8};
    void *environment, *options, *session, *memory, *allocator, *tensor, *binding;
    if (api[CREATE_ENV](3, "bound", &environment) || api[CREATE_OPTIONS](&options) ||
        api[CREATE_SESSION](environment, MODEL, options, &session) || api[CREATE_MEMORY](0, 0, &memory) ||
        api[DEFAULT_ALLOCATOR](&allocator) || api[CREATE_BINDING](session, &binding) ||
        api[CREATE_TENSOR](memory, pixels, sizeof pixels, shape, (size_t)4, 1, &tensor) ||
        api[BIND_INPUT](binding, "x", tensor) || api[BIND_OUTPUT_TO_DEVICE](binding, "y", memory))
        return 1;
    api[RELEASE_VALUE](tensor);
    for (int level = 1; level <= 3; level++) {
        void **outputs;
        size_t count;
        float *values;
        for (int place = 0; place < 3 * 8 * 8; place++) pixels[place] = level;
        if (api[RUN_WITH_BINDING](session, NULL, binding) || api[BOUND_OUTPUTS](binding, allocator, &outputs, &count) ||
            api[TENSOR_DATA](outputs[0], &values))
            return 2;
        printf("%f\n", values[0] + values[1] + values[2] + values[3]);
    }
    return 0;
}
