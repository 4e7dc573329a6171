/* The emulator's stand-in for the SDK's defs.h. */
#ifndef EMULATOR_DEFS_H
#define EMULATOR_DEFS_H

#include "attributes.h"

typedef unsigned int sysname_t;

/* Returns the number of the calling tasklet. */
sysname_t me(void);

/* Puts the DPU into a fault, so that its launch fails. */
_Noreturn void halt(void);

/* Returns the bytes of the tasklet's stack that lie above the caller's frame. Here that is all. */
int check_stack(void);

#endif
