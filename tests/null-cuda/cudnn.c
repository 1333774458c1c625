/* cuDNN's graph API. Each convolution's plan costs time once, as choosing an algorithm does. */
#include <stdint.h>

#include "board.h"

enum { EXECUTION_PLAN = 5, TYPE_INT64 = 3, HEURISTIC_RESULTS = 202, SHARED_MEMORY_USED = 304 };

size_t cudnnGetVersion(void) { return 91002; }
const char *cudnnGetErrorString(int status) { return "null device"; }

/* A descriptor holds only its type. */
int cudnnBackendCreateDescriptor(int type, int **descriptor) {
    int status = null_handle(descriptor);
    **descriptor = type;
    return status;
}

int cudnnBackendFinalize(int *descriptor) {
    if (*descriptor == EXECUTION_PLAN) {
        null_spend("NULL_CUDA_PLAN_MS", 15);
        null_log("plan", 1);
    }
    return 0;
}

/* There is one algorithm, and it needs no memory. */
int cudnnBackendGetAttribute(void *descriptor, int name, int type, int64_t room, int64_t *found, void *out) {
    if (found) *found = name == HEURISTIC_RESULTS || type == TYPE_INT64;
    if (out && room && type == TYPE_INT64) *(int64_t *)out = 0;
    if (out && name == SHARED_MEMORY_USED) *(int32_t *)out = 0;
    return 0;
}
