/* Calls conv.onnx through RunAsync. Once the runtime has read its arrays they are overwritten, as when .NET moves them. */
#include <string.h>
#include <unistd.h>

#include "api.h"

static void *arrays[] = {"x", "y", 0};
static volatile int has_moved, has_ended;

static void on_log(void *state, int level, const char *kind, const char *name, const char *place, const char *message) {
    if (!strstr(message, "Running with tag")) return;
    memset(arrays, 0xff, sizeof arrays);
    has_moved = 1;
}

static void on_end(void *state, void **outputs, size_t count, void *status) { has_ended = status ? -1 : 1; }

int main(void) {
    Function *api = OrtGetApiBase()->GetApi(16);
    static float pixels[3 * 8 * 8];
    int64_t shape[] = {1, 3, 8, 8};
    void *environment, *options, *session, *memory, *settings, *result = 0;
    if (api[CREATE_ENV_WITH_LOGGER](on_log, NULL, 1, "later", &environment) || api[CREATE_OPTIONS](&options) ||
        api[SET_THREADS](options, 2) || api[CREATE_SESSION](environment, MODEL, options, &session) ||
        api[CREATE_MEMORY](0, 0, &memory) || api[CREATE_RUN_OPTIONS](&settings) || api[SET_TAG](settings, "later") ||
        api[CREATE_TENSOR](memory, pixels, sizeof pixels, shape, (size_t)4, 1, &arrays[2]) ||
        api[RUN_ASYNC](session, settings, &arrays[0], &arrays[2], (size_t)1, &arrays[1], (size_t)1, &result, on_end, NULL))
        return 1;
    while (!has_ended) usleep(1000);
    return has_ended == 1 && has_moved ? 0 : 2;
}
