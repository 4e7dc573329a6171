/* The emulator's stand-in for the SDK's barrier.h. */
#ifndef EMULATOR_BARRIER_H
#define EMULATOR_BARRIER_H

#include <stdint.h>

typedef struct {
    unsigned count;
    unsigned arrived;
    uint64_t openings;
    uint64_t run;   /* The run of a DPU that `arrived` and `users` belong to. */
    uint32_t users; /* One bit for each tasklet that has waited here. */
} barrier_t;

#define BARRIER_INIT(name, tasklets) \
    static barrier_t name __attribute__((unused)) = {.count = (tasklets)}

void barrier_wait(barrier_t *barrier);

#endif
