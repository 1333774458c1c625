/* What the device needs of the operating system. linux.c and windows.c each give it. */
#pragma once
#include <stddef.h>

int system_pid(void);
double system_now_us(void);
void system_sleep(double ms);

/* Memory that the host may pass to the device. */
void *system_allocate(size_t bytes, size_t alignment);
void system_free(void *address);

/* Two ranges of addresses for the device's memory. The first faults when it is touched. */
void system_reserve(size_t bytes, char **guarded, char **usable);
void system_commit(char *usable, size_t bytes);
void system_discard(char *usable, size_t bytes);

/* Memory that all processes with the same NULL_CUDA_STATE share. It is opened before any seat is asked for. */
void *system_open_state(size_t bytes);
/* A process holds a seat until it ends, however it dies. Neither call waits, since the holder may be suspended. */
int system_take_seat(int seat);
int system_is_seat_taken_by_another(int seat);
