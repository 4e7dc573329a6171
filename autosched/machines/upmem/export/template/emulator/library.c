/* The host side of the emulator: allocation, loading, transfers and launches. */
#define _DEFAULT_SOURCE

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "dpu.h"
#include "emulator.h"

struct counts emulator_counts;
static struct binary *binaries;

void emulator_stop(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    flockfile(stderr); /* It stays locked, so that only the first tasklet reports. */
    fputs("emulator: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _Exit(3);
}

/* This comes after the program's own output, so that no script takes its time for a DPU's. */
static void print_counts(void) {
    const struct counts *counts = &emulator_counts;
    if (counts->loads == 0) {
        return;
    }
    printf("emulated, so no time above is a DPU's: loads=%" PRIu64 " launches=%" PRIu64
           " dmas=%" PRIu64 " dma_bytes=%" PRIu64 " bytes_to_dpus=%" PRIu64
           " bytes_from_dpus=%" PRIu64 "\n",
           counts->loads, counts->launches, counts->dmas, counts->dma_bytes, counts->bytes_to_dpus,
           counts->bytes_from_dpus);
}

void emulator_register(struct binary *binary) {
    if (binaries == NULL) {
        atexit(print_counts);
    }
    binary->next = binaries;
    binaries = binary;
}

struct dpu_set_t emulator_member(struct dpu_set_t set, uint32_t number) {
    return (struct dpu_set_t){set.first + number, 1};
}

dpu_error_t dpu_alloc(uint32_t count, const char *profile, struct dpu_set_t *set) {
    (void)profile;
    const char *limit = getenv("EMULATED_DPUS");
    const uint32_t working = limit != NULL ? (uint32_t)strtoul(limit, NULL, 10) : UINT32_MAX;
    if (count == DPU_ALLOCATE_ALL) {
        count = limit != NULL ? working : 64;
    }
    if (count == 0 || count > working) {
        return DPU_ERR_ALLOCATION;
    }
    *set = (struct dpu_set_t){calloc(count, sizeof(struct emulated_dpu)), 0};
    if (set->first == NULL) {
        return DPU_ERR_SYSTEM;
    }
    for (; set->count < count; set->count++) {
        void *mram = mmap(NULL, MRAM_BYTES, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (mram == MAP_FAILED) {
            dpu_free(*set);
            return DPU_ERR_SYSTEM;
        }
#ifdef MADV_NOHUGEPAGE
        madvise(mram, MRAM_BYTES, MADV_NOHUGEPAGE); /* Thousands of DPUs may each use one page. */
#endif
        set->first[set->count] = (struct emulated_dpu){.number = set->count, .mram = mram};
    }
    return DPU_OK;
}

dpu_error_t dpu_free(struct dpu_set_t set) {
    for (struct emulated_dpu *dpu = set.first; dpu != set.first + set.count; dpu++) {
        munmap(dpu->mram, MRAM_BYTES);
        free(dpu->host_variables);
    }
    free(set.first);
    return DPU_OK;
}

dpu_error_t dpu_get_nr_dpus(struct dpu_set_t set, uint32_t *count) {
    *count = set.count;
    return DPU_OK;
}

static void check_wram(const struct binary *binary, size_t host_bytes) {
    const size_t tiles = binary->scratchpad.bytes;
    const size_t stacks = binary->tasklets * binary->stack_bytes;
    const size_t total = tiles + stacks + binary->zeros.bytes + host_bytes + RUNTIME_BYTES;
    if (tiles > TILE_BYTES) {
        emulator_stop("too much scratchpad: the tiles take %zu bytes of %d", tiles, TILE_BYTES);
    }
    if (total > WRAM_BYTES) {
        emulator_stop("too much scratchpad: the tiles, the stacks and the runtime take %zu bytes "
                      "of %d", total, WRAM_BYTES);
    }
}

dpu_error_t dpu_load(struct dpu_set_t set, const char *path, struct dpu_program_t **program) {
    (void)program;
    const char *slash = strrchr(path, '/');
    const struct binary *binary = binaries;
    while (binary != NULL && strcmp(binary->name, slash ? slash + 1 : path) != 0) {
        binary = binary->next;
    }
    if (binary == NULL) {
        return DPU_ERR_ELF_NO_SUCH_FILE;
    }
    size_t host_bytes = 0;
    for (const struct variable *variable = binary->host_variables; variable->name; variable++) {
        host_bytes += variable->bytes;
    }
    check_wram(binary, host_bytes);
    for (struct emulated_dpu *dpu = set.first; dpu != set.first + set.count; dpu++) {
        free(dpu->host_variables);
        dpu->host_variables = calloc(host_bytes + 1, 1);
        if (dpu->host_variables == NULL) {
            return DPU_ERR_SYSTEM;
        }
        dpu->binary = binary;
    }
    emulator_counts.loads++;
    return DPU_OK;
}

static void check_loaded(const struct emulated_dpu *dpu) {
    if (dpu->binary == NULL) {
        emulator_stop("no program: DPU %u is used before dpu_load", (unsigned)dpu->number);
    }
}

dpu_error_t dpu_launch(struct dpu_set_t set, dpu_launch_policy_t policy) {
    (void)policy;
    emulator_counts.launches++;
    for (struct emulated_dpu *dpu = set.first; dpu != set.first + set.count; dpu++) {
        check_loaded(dpu);
        if (!emulator_run(dpu)) {
            return DPU_ERR_DPU_FAULT;
        }
    }
    return DPU_OK;
}

/* Returns where a DPU keeps these bytes of a __host variable. */
static void *host_variable(struct emulated_dpu *dpu, const char *name, size_t offset, size_t bytes) {
    unsigned char *saved = dpu->host_variables;
    const struct variable *variable = dpu->binary->host_variables;
    for (; variable->name != NULL && strcmp(variable->name, name) != 0; variable++) {
        saved += variable->bytes;
    }
    if (variable->name == NULL) {
        emulator_stop("unknown symbol: emulator/binary.c lists no __host variable %s", name);
    }
    if (offset % 4 != 0 || bytes % 4 != 0) {
        emulator_stop("misaligned transfer: the offset and length in %s are no multiples of 4", name);
    }
    if (bytes > variable->bytes || offset > variable->bytes - bytes) {
        emulator_stop("transfer out of bounds: %zu bytes at offset %zu leave %s", bytes, offset, name);
    }
    return saved + offset;
}

static void send(struct emulated_dpu *dpu, const char *symbol, size_t offset, const void *from,
                 size_t bytes) {
    check_loaded(dpu);
    if (strcmp(symbol, DPU_MRAM_HEAP_POINTER_NAME) == 0) {
        emulator_check_mram("transfer", (int64_t)offset, bytes);
        emulator_write_mram(dpu, offset, from, bytes);
    } else {
        memcpy(host_variable(dpu, symbol, offset, bytes), from, bytes);
    }
    emulator_counts.bytes_to_dpus += bytes;
}

static void receive(struct emulated_dpu *dpu, const char *symbol, size_t offset, void *to,
                    size_t bytes) {
    check_loaded(dpu);
    if (strcmp(symbol, DPU_MRAM_HEAP_POINTER_NAME) == 0) {
        emulator_check_mram("transfer", (int64_t)offset, bytes);
        emulator_read_mram(dpu, offset, to, bytes);
    } else {
        memcpy(to, host_variable(dpu, symbol, offset, bytes), bytes);
    }
    emulator_counts.bytes_from_dpus += bytes;
}

dpu_error_t dpu_prepare_xfer(struct dpu_set_t set, void *buffer) {
    for (struct emulated_dpu *dpu = set.first; dpu != set.first + set.count; dpu++) {
        if (dpu->prepared != NULL && buffer != NULL) {
            emulator_stop("transfer prepared twice: DPU %u has a buffer that was never pushed",
                          (unsigned)dpu->number);
        }
        dpu->prepared = buffer;
    }
    return DPU_OK;
}

dpu_error_t dpu_push_xfer(struct dpu_set_t set, dpu_xfer_t direction, const char *symbol,
                          uint32_t offset, size_t bytes, dpu_xfer_flags_t flags) {
    (void)flags;
    for (struct emulated_dpu *dpu = set.first; dpu != set.first + set.count; dpu++) {
        if (dpu->prepared == NULL) {
            continue;
        }
        if (direction == DPU_XFER_TO_DPU) {
            send(dpu, symbol, offset, dpu->prepared, bytes);
        } else {
            receive(dpu, symbol, offset, dpu->prepared, bytes);
        }
        dpu->prepared = NULL;
    }
    return DPU_OK;
}

dpu_error_t dpu_broadcast_to(struct dpu_set_t set, const char *symbol, uint32_t offset,
                             const void *source, size_t bytes, dpu_xfer_flags_t flags) {
    (void)flags;
    for (struct emulated_dpu *dpu = set.first; dpu != set.first + set.count; dpu++) {
        send(dpu, symbol, offset, source, bytes);
    }
    return DPU_OK;
}

dpu_error_t dpu_copy_from(struct dpu_set_t dpu, const char *symbol, uint32_t offset, void *to,
                          size_t bytes) {
    if (dpu.count != 1) {
        emulator_stop("copy from a set: dpu_copy_from takes one DPU, not %u", (unsigned)dpu.count);
    }
    receive(dpu.first, symbol, offset, to, bytes);
    return DPU_OK;
}

const char *dpu_error_to_string(dpu_error_t error) {
    static const char *const texts[] = {
        [DPU_OK] = "success",
        [DPU_ERR_SYSTEM] = "this computer has too little memory for the emulated DPUs",
        [DPU_ERR_ALLOCATION] = "too few DPUs work",
        [DPU_ERR_ELF_NO_SUCH_FILE] = "the emulator has no binary of that name",
        [DPU_ERR_DPU_FAULT] = "a DPU is in a fault",
    };
    return strdup(texts[error]);
}
