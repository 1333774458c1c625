/* CUDA's runtime and driver: a device that computes nothing, at known costs. */
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "board.h"
#include "system.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static __thread int current;
static double kernel_us, launch_us, bytes_per_us;
static int is_blocking;

/* A device address faults when the host touches it. Copies use a second view of the same memory. */
#ifdef _WIN32
/* Wine writes a byte for each page that is reserved. */
#define SPAN ((size_t)1 << 34)
#else
#define SPAN ((size_t)1 << 38)
#endif
static char *device_view, *host_view;

static void open_device(void) {
    kernel_us = null_setting("NULL_CUDA_KERNEL_US", 10);
    launch_us = null_setting("NULL_CUDA_LAUNCH_US", 3);
    bytes_per_us = null_setting("NULL_CUDA_BUS_GB_S", 4) * 1e3;
    is_blocking = null_setting("CUDA_LAUNCH_BLOCKING", 0) == 1;
    system_reserve(SPAN, &device_view, &host_view);
}

/* Whatever first needs a device pays for its context. */
static cudaError_t context(void) {
    static atomic_int ready[MOST_DEVICES];
    if (ready[current]) return cudaSuccess;
    if (null_driver() / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
    if (null_devices() == 0) return cudaErrorNoDevice;
    pthread_mutex_lock(&mutex);
    if (!ready[current] && null_join(current)) {
        null_spend("NULL_CUDA_CONTEXT_MS", 200);
        null_log("context", current);
        const char *modules = getenv("CUDA_MODULE_LOADING");
        if (modules && !strcmp(modules, "EAGER")) null_log("eager", current);
        if (!device_view) open_device();
        ready[current] = 1;
    }
    pthread_mutex_unlock(&mutex);
    return ready[current] ? cudaSuccess : cudaErrorDevicesUnavailable;
}

int null_handle(void *out) {
    *(void **)out = calloc(1, 256);
    return context();
}

/* Time. A process has one queue: work returns at once, and is paid for by whoever waits. */

struct copy {
    void *to;
    const void *from;
    size_t bytes;
};

/* A replay costs what was captured, and repeats its copies at their old addresses. */
struct graph {
    double us;
    struct copy *copies;
    size_t count;
};

static _Atomic double busy_until;
static atomic_long unawaited_kernels;
static __thread struct graph *capture;

static void spin_until(double us) {
    while (system_now_us() < us) continue;
}

static double idle_at(void) {
    double now = system_now_us(), busy = busy_until;
    return busy > now ? busy : now;
}

static void enqueue(double us) {
    if (capture) {
        capture->us += us;
        return;
    }
    pthread_mutex_lock(&mutex);
    busy_until = idle_at() + us;
    pthread_mutex_unlock(&mutex);
}

static cudaError_t drain(void) {
    long kernels = atomic_exchange(&unawaited_kernels, 0);
    if (kernels) null_log("kernels", kernels);
    spin_until(busy_until);
    return cudaSuccess;
}

int null_kernel(void) {
    spin_until(system_now_us() + launch_us);
    enqueue(kernel_us);
    unawaited_kernels += !capture;
    /* A launch is then synchronous: it returns when the kernel is done. */
    return is_blocking && !capture ? drain() : cudaSuccess;
}

/* Memory. No address is used twice, and the page before a block describes it. */

#define PAGE 4096

struct block {
    size_t bytes;
    int device;
};

static int on_device(const void *address) { return device_view && (size_t)((char *)address - device_view) < SPAN; }

static char *reach(const void *address) {
    return on_device(address) ? host_view + ((char *)address - device_view) : (char *)address;
}

cudaError_t cudaMalloc(void **address, size_t bytes) {
    static atomic_size_t used;
    cudaError_t status = context();
    if (status) return status;
    if (!null_take(current, bytes)) return cudaErrorMemoryAllocation;
    null_log("allocate", current);
    size_t whole = (bytes / PAGE + 2) * PAGE, start = atomic_fetch_add(&used, whole);
    system_commit(host_view + start, whole);
    *(struct block *)(host_view + start) = (struct block){bytes, current};
    *address = device_view + start + PAGE;
    return cudaSuccess;
}

cudaError_t cudaFree(void *address) {
    if (!address) return context();
    struct block *block = (struct block *)(reach(address) - PAGE);
    null_give_back(block->device, block->bytes);
    system_discard(reach(address), block->bytes);
    return drain();
}

cudaError_t cudaMallocHost(void **address, size_t bytes) {
    *address = system_allocate(bytes, PAGE);
    return *address ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaHostAlloc(void **address, size_t bytes, unsigned flags) { return cudaMallocHost(address, bytes); }

cudaError_t cudaFreeHost(void *address) {
    system_free(address);
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *left, size_t *all) {
    *all = null_capacity();
    *left = *all - null_used(current);
    return context();
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *about, const void *address) {
    enum cudaMemoryType type = on_device(address) ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
    *about = (struct cudaPointerAttributes){.type = type};
    return cudaSuccess;
}

static void move(struct copy copy) { memmove(reach(copy.to), reach(copy.from), copy.bytes); }

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind, cudaStream_t stream) {
    struct copy copy = {to, from, bytes};
    enqueue(on_device(to) != on_device(from) ? bytes / bytes_per_us : 1);
    if (capture) {
        capture->copies = realloc(capture->copies, (capture->count + 1) * sizeof copy);
        capture->copies[capture->count++] = copy;
        return cudaSuccess;
    }
    move(copy);
    /* As with pageable memory, a copy to the host returns when it is done. */
    return on_device(to) ? cudaSuccess : drain();
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    cudaMemcpyAsync(to, from, bytes, kind, NULL);
    return drain();
}

/* Devices. */

static cudaError_t give(int *out, int value) {
    *out = value;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = null_devices();
    return *count ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaSetDevice(int device) {
    if (device > 0 && device >= null_devices()) return cudaErrorInvalidDevice;
    current = device;
    return context();
}

cudaError_t cudaGetDevice(int *device) { return give(device, current); }
cudaError_t cudaDriverGetVersion(int *version) { return give(version, null_driver()); }
cudaError_t cudaRuntimeGetVersion(int *version) { return give(version, CUDART_VERSION); }
const char *cudaGetErrorName(cudaError_t status) { return cudaGetErrorString(status); }

const char *cudaGetErrorString(cudaError_t status) {
    switch (status) {
        case cudaErrorMemoryAllocation: return "out of memory";
        case cudaErrorInsufficientDriver: return "CUDA driver version is insufficient for CUDA runtime version";
        case cudaErrorDevicesUnavailable: return "CUDA-capable device(s) is/are busy or unavailable";
        case cudaErrorNoDevice: return "no CUDA-capable device is detected";
        case cudaErrorInvalidDevice: return "invalid device ordinal";
        default: return "no error";
    }
}

enum { MULTIPROCESSORS = 46, WARP = 32, THREADS = 1024 };

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *about, int device) {
    *about = (struct cudaDeviceProp){
        .totalGlobalMem = null_capacity(),
        .major = null_capability(device) / 10,
        .minor = null_capability(device) % 10,
        .multiProcessorCount = MULTIPROCESSORS,
        .warpSize = WARP,
        .regsPerBlock = 65536,
        .maxThreadsPerBlock = THREADS,
        .maxThreadsPerMultiProcessor = 1536,
        .maxThreadsDim = {THREADS, THREADS, 64},
        .maxGridSize = {INT32_MAX, 65535, 65535},
        .sharedMemPerBlock = 49152,
        .sharedMemPerBlockOptin = 101376,
        .sharedMemPerMultiprocessor = 102400,
        .l2CacheSize = 1 << 25,
        .pciBusID = device + 1,
    };
    null_name(device, about->name, sizeof about->name);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    switch (attribute) {
        case cudaDevAttrComputeCapabilityMajor: return give(value, null_capability(device) / 10);
        case cudaDevAttrComputeCapabilityMinor: return give(value, null_capability(device) % 10);
        case cudaDevAttrMultiProcessorCount: return give(value, MULTIPROCESSORS);
        case cudaDevAttrWarpSize: return give(value, WARP);
        default: return give(value, THREADS);
    }
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *kernel, int threads,
                                                                   size_t shared, unsigned flags) {
    return give(blocks, 1);
}

/* CUB's sorts and scans refuse a kernel that is for no architecture. */
cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *about, const void *kernel) {
    int built = null_capability(current);
    *about = (struct cudaFuncAttributes){.maxThreadsPerBlock = THREADS, .ptxVersion = built, .binaryVersion = built};
    return cudaSuccess;
}

void **__cudaRegisterFatBinary(void *code) { return calloc(1, sizeof(void *)); }

/* Streams, events and graphs. An event is the time at which it is reached. */

cudaError_t cudaStreamCreate(cudaStream_t *stream) { return null_handle(stream); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) { return null_handle(stream); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return drain(); }
cudaError_t cudaDeviceSynchronize(void) { return context() ?: drain(); }
cudaError_t cudaEventCreate(cudaEvent_t *event) { return null_handle(event); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) { return null_handle(event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    *(double *)event = idle_at();
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    spin_until(*(double *)event);
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
    *ms = (*(double *)end - *(double *)start) / 1e3;
    return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t call, void *data) {
    call(data);
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    return null_handle(&capture);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    *graph = (cudaGraph_t)capture;
    capture = NULL;
    null_log("capture", 1);
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    *status = capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *ready, cudaGraph_t graph, unsigned long long flags) {
    *ready = (cudaGraphExec_t)graph;
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
    struct graph *graph = (struct graph *)ready;
    enqueue(graph->us);
    for (size_t index = 0; index < graph->count; index++) move(graph->copies[index]);
    return cudaSuccess;
}

/* The driver. Its statuses and attributes have the runtime's numbers. */

int cuInit(unsigned flags) { return null_devices() ? cudaSuccess : cudaErrorNoDevice; }
int cuDriverGetVersion(int *version) { return cudaDriverGetVersion(version); }
int cuDeviceGetCount(int *count) { return cudaGetDeviceCount(count); }
int cuDeviceGet(int *device, int ordinal) { return give(device, ordinal); }
int cuDeviceGetAttribute(int *value, int which, int device) { return cudaDeviceGetAttribute(value, which, device); }

int cuDeviceGetName(char *name, int room, int device) {
    null_name(device, name, room);
    return cudaSuccess;
}

int cuDeviceGetPCIBusId(char *id, int room, int device) {
    null_bus(device, id, room);
    return cudaSuccess;
}
