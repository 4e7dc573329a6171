/* What the parts of the emulator know of each other. The program never includes this file.
 *
 * The Makefile gives the machine's limits: MRAM_BYTES, WRAM_BYTES, LONGEST_DMA, TILE_BYTES,
 * which is the most that the target lets tiles take, and RUNTIME_BYTES, which is what the SDK's
 * runtime, the barriers and the math routines' tables are taken to keep of the WRAM. */
#ifndef EMULATOR_H
#define EMULATOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A variable of a DPU program. */
struct variable {
    const char *name;
    void *address;
    size_t bytes;
};

/* One build of dpu.c. */
struct binary {
    const char *name;
    int (*main)(void);
    unsigned tasklets;
    size_t stack_bytes;
    void *stacks; /* Those of all tasklets, one after the other. */
    struct variable scratchpad;
    struct variable zeros;
    const struct variable *host_variables; /* The last entry has no name. */
    struct binary *next;
};

struct emulated_dpu {
    uint32_t number;
    const struct binary *binary;
    uint64_t *mram;
    unsigned char *host_variables; /* This DPU's values of them, one after the other. */
    void *prepared;                /* The host's buffer for the next transfer. */
};

struct counts {
    uint64_t loads, launches, dmas, dma_bytes, bytes_to_dpus, bytes_from_dpus;
};

extern struct counts emulator_counts;

/* Makes a binary known to dpu_load. */
void emulator_register(struct binary *binary);

/* Names the rule that the program broke, and ends the process with status 3. */
_Noreturn void emulator_stop(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Stops unless these bytes are whole words inside the MRAM. */
void emulator_check_mram(const char *what, int64_t offset, size_t bytes);

void emulator_read_mram(const struct emulated_dpu *dpu, size_t offset, void *to, size_t bytes);
void emulator_write_mram(struct emulated_dpu *dpu, size_t offset, const void *from, size_t bytes);

/* Runs all tasklets of a DPU to their end. Returns false if one of them halted it. */
bool emulator_run(struct emulated_dpu *dpu);

#endif
