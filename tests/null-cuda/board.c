/* The cards, as every process sees them. */
#define _GNU_SOURCE
#include "board.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

double null_setting(const char *name, double otherwise) {
    const char *text = getenv(name);
    return text ? atof(text) : otherwise;
}

void null_spend(const char *name, double otherwise_ms) { usleep(null_setting(name, otherwise_ms) * 1e3); }

void null_log(const char *event, long number) {
    const char *path = getenv("NULL_CUDA_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (log) {
        fprintf(log, "%s %ld\n", event, number);
        fclose(log);
    }
}

int null_devices(void) {
    int count = null_setting("NULL_CUDA_DEVICES", 1);
    return count < MOST_DEVICES ? count : MOST_DEVICES;
}

int null_capability(int device) {
    const char *list = getenv("NULL_CUDA_CAPABILITY");
    for (; list && device > 0 && strchr(list, ','); device--) list = strchr(list, ',') + 1;
    return list ? atoi(list) : 89;
}

int null_driver(void) { return null_setting("NULL_CUDA_DRIVER", 13000); }
size_t null_capacity(void) { return (size_t)null_setting("NULL_CUDA_MEMORY_MB", 8192) << 20; }
void null_name(int device, char *name, size_t room) { snprintf(name, room, "Null device %d (not a GPU)", device); }
void null_bus(int device, char *id, size_t room) { snprintf(id, room, "0000:%02x:00.0", device + 1); }

/* The state is a mapped file with a seat for each user of each device. A process holds its seat by a lock, which
 * ends with it however it dies. Nothing ever waits for a lock, since its holder may be suspended. */

static int state;
static _Atomic size_t (*held)[MOST_PROCESSES];
/* This process's seat on each device, counted from 1. */
static int own_seat[MOST_DEVICES];

static void map_state(void) {
    char usual[64];
    snprintf(usual, sizeof usual, "/tmp/null-cuda-%u", getuid());
    const char *path = getenv("NULL_CUDA_STATE") ? getenv("NULL_CUDA_STATE") : usual;
    size_t size = MOST_DEVICES * sizeof *held;
    state = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (state < 0 || ftruncate(state, size)) {
        perror(path);
        abort();
    }
    held = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, state, 0);
}

static struct flock seat_lock(int device, int seat) {
    static pthread_once_t mapped = PTHREAD_ONCE_INIT;
    pthread_once(&mapped, map_state);
    return (struct flock){.l_type = F_WRLCK, .l_start = device * MOST_PROCESSES + seat, .l_len = 1};
}

int null_join(int device) {
    int seats = null_setting("NULL_CUDA_EXCLUSIVE", 0) ? 1 : MOST_PROCESSES;
    for (int seat = 0; seat < seats && !own_seat[device]; seat++) {
        struct flock lock = seat_lock(device, seat);
        if (fcntl(state, F_SETLK, &lock) == 0) {
            held[device][seat] = (size_t)null_setting("NULL_CUDA_CONTEXT_MB", 0) << 20;
            own_seat[device] = seat + 1;
        }
    }
    return own_seat[device] != 0;
}

int null_users(int device, struct user users[MOST_PROCESSES]) {
    int count = 0;
    for (int seat = 0; seat < MOST_PROCESSES; seat++) {
        struct flock lock = seat_lock(device, seat);
        /* The system reports only other processes' locks. */
        if (seat + 1 == own_seat[device]) {
            users[count++] = (struct user){getpid(), held[device][seat]};
        } else if (fcntl(state, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) {
            users[count++] = (struct user){lock.l_pid, held[device][seat]};
        }
    }
    return count;
}

size_t null_used(int device) {
    struct user users[MOST_PROCESSES];
    size_t bytes = 0;
    for (int left = null_users(device, users); left > 0; left--) bytes += users[left - 1].bytes;
    return bytes < null_capacity() ? bytes : null_capacity();
}

int null_take(int device, size_t bytes) {
    if (bytes > null_capacity() - null_used(device)) return 0;
    held[device][own_seat[device] - 1] += bytes;
    return 1;
}

void null_give_back(int device, size_t bytes) { held[device][own_seat[device] - 1] -= bytes; }
