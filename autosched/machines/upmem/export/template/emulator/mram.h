/* The emulator's stand-in for the SDK's mram.h. */
#ifndef EMULATOR_MRAM_H
#define EMULATOR_MRAM_H

#include <stdint.h>

#include "attributes.h"

/* Nothing is mapped at this address: only a DMA reaches the MRAM. */
#define DPU_MRAM_HEAP_POINTER ((__mram_ptr void *)(uintptr_t)0x8000000)

void mram_read(const __mram_ptr void *from, void *to, unsigned int bytes);
void mram_write(const void *from, __mram_ptr void *to, unsigned int bytes);

#endif
