/* The cards, as every process sees them. */
#include "board.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

double null_setting(const char *name, double otherwise) {
    const char *text = getenv(name);
    return text ? atof(text) : otherwise;
}

void null_spend(const char *name, double otherwise_ms) { system_sleep(null_setting(name, otherwise_ms)); }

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

/* Each user of each device has a seat in the state that all processes share. */

static struct seat {
    int pid;
    _Atomic size_t bytes;
} (*seats)[MOST_PROCESSES];
static struct seat *own_seat[MOST_DEVICES];
static pthread_once_t opened = PTHREAD_ONCE_INIT;

static void open_state(void) { seats = system_open_state(MOST_DEVICES * sizeof *seats); }

int null_join(int device) {
    pthread_once(&opened, open_state);
    int places = null_setting("NULL_CUDA_EXCLUSIVE", 0) ? 1 : MOST_PROCESSES;
    for (int place = 0; place < places && !own_seat[device]; place++) {
        if (system_take_seat(device * MOST_PROCESSES + place)) {
            own_seat[device] = &seats[device][place];
            own_seat[device]->pid = system_pid();
            own_seat[device]->bytes = (size_t)null_setting("NULL_CUDA_CONTEXT_MB", 0) << 20;
        }
    }
    return own_seat[device] != NULL;
}

int null_users(int device, struct user users[MOST_PROCESSES]) {
    pthread_once(&opened, open_state);
    int count = 0;
    for (int place = 0; place < MOST_PROCESSES; place++) {
        struct seat *seat = &seats[device][place];
        /* One that was never taken needs no question to the system, which is slow under Wine. */
        if (seat == own_seat[device] || (seat->pid && system_is_seat_taken_by_another(device * MOST_PROCESSES + place))) {
            users[count++] = (struct user){seat->pid, seat->bytes};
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
    own_seat[device]->bytes += bytes;
    return 1;
}

void null_give_back(int device, size_t bytes) { own_seat[device]->bytes -= bytes; }
