/* cuDNN's graph API. Each convolution's plan costs time, as choosing an algorithm does. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "board.h"

#ifdef _WIN32
#include <windows.h>
#define ENGINES "cudnn_engines_precompiled64_9.dll"
#define OPEN(name) LoadLibraryA(name)
#define FIND(library, name) (void *)GetProcAddress(library, name)
#else
#include <dlfcn.h>
#define ENGINES "libcudnn_engines_precompiled.so.9"
#define OPEN(name) dlopen(name, RTLD_NOW)
#define FIND(library, name) dlsym(library, name)
#endif

enum { EXECUTION_PLAN = 5, TYPE_INT64 = 3, HEURISTIC_RESULTS = 202, SHARED_MEMORY_USED = 304 };
enum { INTERNAL_ERROR = 4000 };

/* As cuDNN does, it opens a part of itself by its bare name when that is first needed. */
static void load_engines(void) {
    void *library = OPEN(ENGINES);
    if (!library) {
        fprintf(stderr, "Could not locate %s. Please make sure it is in your library path!\n", ENGINES);
        exit(127);
    }
    void (*load_kernels)(void) = FIND(library, "null_load_kernels");
    load_kernels();
}

size_t cudnnGetVersion(void) { return 91002; }
const char *cudnnGetErrorString(int status) { return "null device"; }

/* A descriptor holds only its type. */
int cudnnBackendCreateDescriptor(int type, int **descriptor) {
    int status = null_handle(descriptor);
    **descriptor = type;
    return status;
}

int cudnnBackendFinalize(int *descriptor) {
    static pthread_once_t loaded = PTHREAD_ONCE_INIT;
    static atomic_long plans;
    if (*descriptor == EXECUTION_PLAN) {
        pthread_once(&loaded, load_engines);
        if (++plans > null_setting("NULL_CUDNN_MOST_PLANS", 1e18)) return INTERNAL_ERROR;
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
