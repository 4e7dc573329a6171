/* The emulator's stand-in for the SDK's dpuruntime.h. */
#ifndef EMULATOR_DPURUNTIME_H
#define EMULATOR_DPURUNTIME_H

#include <stdint.h>

/* Where a tasklet's stack lies. Here it holds only the guard, since frames lie on a thread's stack. */
typedef struct {
    uint32_t stack_size;
    uintptr_t stack_ptr;
} thread_stack_t;

#define __SP_TABLE__ emulator_stacks

extern thread_stack_t __SP_TABLE__[];

#endif
