/* What the stand-in libraries share: settings, the log, and the state of the cards. */
#pragma once
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MOST_DEVICES = 4, MOST_PROCESSES = 64 };

/* A process that has a context on a device. */
struct user {
    int pid;
    size_t bytes;
};

double null_setting(const char *name, double otherwise);
/* Sleeps for as many milliseconds as the setting says. */
void null_spend(const char *name, double otherwise_ms);
/* Adds a line to the file that NULL_CUDA_LOG names. */
void null_log(const char *event, long number);

int null_devices(void);
int null_capability(int device);
int null_driver(void);
size_t null_capacity(void);
void null_name(int device, char *name, size_t room);
void null_bus(int device, char *id, size_t room);

/* Makes this process a user of the device. False if another has it in exclusive-process mode. */
int null_join(int device);
int null_users(int device, struct user users[MOST_PROCESSES]);
size_t null_used(int device);
/* False if the device has not that much left. */
int null_take(int device, size_t bytes);
void null_give_back(int device, size_t bytes);

/* In cuda.c. Both return a CUDA status. */
int null_kernel(void);
int null_handle(void *out);

#ifdef __cplusplus
}
#endif
