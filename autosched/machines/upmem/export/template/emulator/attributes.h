/* The emulator's stand-in for the SDK's attributes. */
#ifndef EMULATOR_ATTRIBUTES_H
#define EMULATOR_ATTRIBUTES_H

#define __mram_ptr
#define __dma_aligned __attribute__((aligned(8)))
/* All binaries are linked into one process, so each keeps its variables to itself.
 * `used` tells the compiler that something outside the program may write them. */
#define __host static __dma_aligned __attribute__((used))

#endif
