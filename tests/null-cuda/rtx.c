/* What TensorRT-RTX's plugin imports besides. With these it loads, and finds a card that the system lists. */
#include <cuda_runtime_api.h>
#include <string.h>

#include "board.h"

cudaError_t cudaDeviceGetByPCIBusId(int *device, const char *wanted) {
    for (*device = 0; *device < null_devices(); ++*device) {
        char id[32];
        null_bus(*device, id, sizeof id);
        if (strcmp(id, wanted) == 0) return cudaSuccess;
    }
    return cudaErrorInvalidDevice;
}

const char *nvmlErrorString(int error) { return "null device"; }

#define NOTHING(name) \
    int name(void) { return cudaSuccess; }

NOTHING(cuCtxCreate_v4)
NOTHING(cuCtxDestroy_v2)
NOTHING(cuDestroyExternalMemory)
NOTHING(cuDestroyExternalSemaphore)
NOTHING(cuExternalMemoryGetMappedBuffer)
NOTHING(cuImportExternalMemory)
NOTHING(cuImportExternalSemaphore)
NOTHING(cuSignalExternalSemaphoresAsync)
NOTHING(cuStreamGetCtx)
NOTHING(cuWaitExternalSemaphoresAsync)
