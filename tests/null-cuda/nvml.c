/* NVML: the cards, their memory and their users. A handle is the card's number, plus one. */
#include <nvml.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "board.h"

#ifdef _WIN32
#define IS_WDDM 1
#else
#define IS_WDDM 0
#endif

static int number(nvmlDevice_t device) { return (intptr_t)device - 1; }

static nvmlReturn_t give(unsigned *out, unsigned value) {
    *out = value;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void) { return NVML_SUCCESS; }
nvmlReturn_t nvmlShutdown(void) { return NVML_SUCCESS; }
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) { return give(count, null_devices()); }
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts) { return give(milliwatts, 0); }

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t clock, unsigned *mhz) {
    return give(mhz, clock == NVML_CLOCK_MEM ? 2 : 1);
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned room) {
    snprintf(version, room, "null");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version) {
    *version = null_driver();
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    *device = (nvmlDevice_t)(intptr_t)(index + 1);
    return (int)index < null_devices() ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *wanted, nvmlDevice_t *device) {
    for (int index = 0; index < null_devices(); index++) {
        char id[NVML_DEVICE_PCI_BUS_ID_BUFFER_SIZE];
        null_bus(index, id, sizeof id);
        if (strcmp(id, wanted) == 0) return nvmlDeviceGetHandleByIndex_v2(index, device);
    }
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned room) {
    null_name(number(device), name, room);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor) {
    *major = null_capability(number(device)) / 10;
    *minor = null_capability(number(device)) % 10;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPerformanceState(nvmlDevice_t device, nvmlPstates_t *state) {
    struct user users[MOST_PROCESSES];
    *state = null_users(number(device), users) ? NVML_PSTATE_0 : NVML_PSTATE_8;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t *mode) {
    *mode = null_setting("NULL_CUDA_EXCLUSIVE", 0) ? NVML_COMPUTEMODE_EXCLUSIVE_PROCESS : NVML_COMPUTEMODE_DEFAULT;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    memory->total = null_capacity();
    memory->reserved = 0;
    memory->used = null_used(number(device));
    memory->free = memory->total - memory->used;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *found) {
    struct user users[MOST_PROCESSES];
    unsigned room = *count;
    *count = null_users(number(device), users);
    if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned index = 0; index < *count; index++) {
        int is_silent = null_setting("NULL_CUDA_WDDM", IS_WDDM);
        size_t bytes = is_silent ? (size_t)NVML_VALUE_NOT_AVAILABLE : users[index].bytes;
        found[index] = (nvmlProcessInfo_t){.pid = users[index].pid, .usedGpuMemory = bytes};
    }
    return NVML_SUCCESS;
}
