/* A program that links ONNX Runtime, and registers its provider through an export. It calls conv.onnx five times. */
#include "api.h"

void *OrtSessionOptionsAppendExecutionProvider_CPU(void *options, int uses_arena);

int main(void) {
    Function *api = OrtGetApiBase()->GetApi(1);
    static float pixels[3 * 8 * 8];
    int64_t shape[] = {1, 3, 8, 8};
    const char *input = "x", *output = "y";
    void *environment, *options, *session, *memory, *tensor, *result = 0;
    if (api[CREATE_ENV](3, "linked", &environment) || api[CREATE_OPTIONS](&options) ||
        OrtSessionOptionsAppendExecutionProvider_CPU(options, 0) ||
        api[CREATE_SESSION](environment, MODEL, options, &session) || api[CREATE_MEMORY](0, 0, &memory) ||
        api[CREATE_TENSOR](memory, pixels, sizeof pixels, shape, (size_t)4, 1, &tensor))
        return 1;
    for (int call = 0; call < 5; call++)
        if (api[RUN](session, NULL, &input, &tensor, (size_t)1, &output, (size_t)1, &result)) return 2;
    puts("called");
    return 0;
}
