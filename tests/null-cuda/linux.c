/* system.h for Linux. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "system.h"

int system_pid(void) { return getpid(); }
void system_sleep(double ms) { usleep(ms * 1e3); }

double system_now_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

void *system_allocate(size_t bytes, size_t alignment) {
    void *address;
    return posix_memalign(&address, alignment, bytes) ? NULL : address;
}

void system_free(void *address) { free(address); }

void system_reserve(size_t bytes, char **guarded, char **usable) {
    int file = memfd_create("device", MFD_CLOEXEC);
    if (ftruncate(file, bytes)) abort();
    *guarded = mmap(NULL, bytes, PROT_NONE, MAP_SHARED | MAP_NORESERVE, file, 0);
    *usable = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0);
}

/* A page gets its memory when it is first touched. */
void system_commit(char *usable, size_t bytes) {}
void system_discard(char *usable, size_t bytes) { madvise(usable, bytes, MADV_REMOVE); }

/* The state is a mapped file, and a seat is a lock on one of its bytes. */
static int state;

void *system_open_state(size_t bytes) {
    char usual[64];
    snprintf(usual, sizeof usual, "/tmp/null-cuda-%u", getuid());
    const char *path = getenv("NULL_CUDA_STATE") ? getenv("NULL_CUDA_STATE") : usual;
    state = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (state < 0 || ftruncate(state, bytes)) {
        perror(path);
        abort();
    }
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, state, 0);
}

int system_take_seat(int seat) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = seat, .l_len = 1};
    return fcntl(state, F_SETLK, &lock) == 0;
}

int system_is_seat_taken_by_another(int seat) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = seat, .l_len = 1};
    return fcntl(state, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
