/* The barest timing loop on ONNX Runtime's C API: what epbench is held against.
 * Usage: c-loop LIBRARY MODEL WARMUP CALLS DIM...   Prints the median call in milliseconds. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "onnxruntime_c_api.h"

static const OrtApi *api;

static void check(OrtStatus *status) {
    if (status) {
        fprintf(stderr, "%s\n", api->GetErrorMessage(status));
        exit(1);
    }
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    void *library = argc > 5 && argc < 14 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library) {
        fprintf(stderr, "usage: c-loop LIBRARY MODEL WARMUP CALLS DIM...\n");
        return 2;
    }
    const OrtApiBase *(*base)(void) = dlsym(library, "OrtGetApiBase");
    api = base()->GetApi(15);
    int warmup = atoi(argv[3]), calls = atoi(argv[4]), rank = argc - 5;
    int64_t dims[8], count = 1;
    for (int axis = 0; axis < rank; axis++) count *= dims[axis] = atoi(argv[5 + axis]);

    OrtEnv *env;
    OrtSessionOptions *options;
    OrtSession *session;
    OrtAllocator *allocator;
    OrtValue *input, *output = NULL;
    char *input_name, *output_name;
    float *data;
    check(api->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "c-loop", &env));
    check(api->CreateSessionOptions(&options));
    check(api->CreateSession(env, argv[2], options, &session));
    check(api->GetAllocatorWithDefaultOptions(&allocator));
    check(api->SessionGetInputName(session, 0, allocator, &input_name));
    check(api->SessionGetOutputName(session, 0, allocator, &output_name));
    check(api->CreateTensorAsOrtValue(allocator, dims, rank, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    check(api->GetTensorMutableData(input, (void **)&data));
    for (int64_t index = 0; index < count; index++) data[index] = (float)drand48();

    double *times = malloc(sizeof(double) * (warmup + calls));
    for (int call = 0; call < warmup + calls; call++) {
        double start = now_ms();
        if (output) api->ReleaseValue(output);
        output = NULL;
        check(api->Run(session, NULL, (const char *const *)&input_name, (const OrtValue *const *)&input, 1,
                       (const char *const *)&output_name, 1, &output));
        times[call] = now_ms() - start;
    }
    qsort(times + warmup, calls, sizeof(double), ascending);
    printf("%.6f\n", times[warmup + calls / 2]);
    return 0;
}
