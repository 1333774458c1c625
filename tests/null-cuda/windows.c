/* system.h for Windows. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include "system.h"

int system_pid(void) { return GetCurrentProcessId(); }
void system_sleep(double ms) { Sleep(ms); }

double system_now_us(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return ticks.QuadPart * 1e6 / per_second.QuadPart;
}

void *system_allocate(size_t bytes, size_t alignment) { return _aligned_malloc(bytes, alignment); }
void system_free(void *address) { _aligned_free(address); }

void system_reserve(size_t bytes, char **guarded, char **usable) {
    *guarded = VirtualAlloc(NULL, bytes, MEM_RESERVE, PAGE_NOACCESS);
    *usable = VirtualAlloc(NULL, bytes, MEM_RESERVE, PAGE_READWRITE);
    if (!*guarded || !*usable) abort();
}

void system_commit(char *usable, size_t bytes) { VirtualAlloc(usable, bytes, MEM_COMMIT, PAGE_READWRITE); }

/* A size of zero would mean all of the range. */
void system_discard(char *usable, size_t bytes) {
    if (bytes) VirtualFree(usable, bytes, MEM_DECOMMIT);
}

/* The state is named memory, and a seat is a named event, which lasts as long as a process has it open. */
static char state[MAX_PATH];

void *system_open_state(size_t bytes) {
    const char *path = getenv("NULL_CUDA_STATE");
    snprintf(state, sizeof state, "null-cuda %s", path ? path : "");
    for (char *slash; (slash = strchr(state, '\\'));) *slash = '/';
    HANDLE memory = CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, bytes, state);
    if (!memory) abort();
    return MapViewOfFile(memory, FILE_MAP_WRITE, 0, 0, bytes);
}

int system_take_seat(int seat) {
    char name[MAX_PATH + 16];
    snprintf(name, sizeof name, "%s %d", state, seat);
    HANDLE event = CreateEventA(NULL, FALSE, FALSE, name);
    if (GetLastError() != ERROR_ALREADY_EXISTS) return 1;
    CloseHandle(event);
    return 0;
}

int system_is_seat_taken_by_another(int seat) {
    char name[MAX_PATH + 16];
    snprintf(name, sizeof name, "%s %d", state, seat);
    HANDLE event = OpenEventA(SYNCHRONIZE, FALSE, name);
    return event && CloseHandle(event);
}
