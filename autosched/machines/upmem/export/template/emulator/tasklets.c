/* The device side of the emulator. DPUs run one after the other, with a thread for each tasklet. */
#define _DEFAULT_SOURCE

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <string.h>

#include "barrier.h"
#include "defs.h"
#include "dpuruntime.h"
#include "emulator.h"
#include "mram.h"
#include "mutex_pool.h"

enum { MOST_TASKLETS = 24, THREAD_STACK_BYTES = 1 << 20 };

struct tasklet {
    unsigned number;
    pthread_t thread;
    jmp_buf exit;
    uintptr_t stack_top;
    uint64_t dmas, dma_bytes;
};

thread_stack_t __SP_TABLE__[MOST_TASKLETS];

static _Thread_local struct tasklet *self;
static struct emulated_dpu *dpu;
static uint64_t runs;

/* The lock guards all barriers and the three variables below. DMAs take no lock, so that a thread
 * sanitizer sees the races between them. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static unsigned running, waiting;
static bool is_halted;

/* Returns what fresh memory holds in the word with this number. */
static uint64_t garbage(size_t word) {
    return (word + 1) * UINT64_C(0x9e3779b97f4a7c15) | UINT64_C(0x0101010101010101);
}

/* The MRAM stores each word XORed with its garbage, so untouched pages need no memory. */
void emulator_read_mram(const struct emulated_dpu *from, size_t offset, void *to, size_t bytes) {
    for (size_t done = 0; done < bytes; done += 8) {
        const size_t word = (offset + done) / 8;
        const uint64_t value = from->mram[word] ^ garbage(word);
        memcpy((char *)to + done, &value, 8);
    }
}

void emulator_write_mram(struct emulated_dpu *to, size_t offset, const void *from, size_t bytes) {
    for (size_t done = 0; done < bytes; done += 8) {
        const size_t word = (offset + done) / 8;
        uint64_t value;
        memcpy(&value, (const char *)from + done, 8);
        to->mram[word] = value ^ garbage(word);
    }
}

void emulator_check_mram(const char *what, int64_t offset, size_t bytes) {
    if (offset % 8 != 0) {
        emulator_stop("misaligned %s: the MRAM offset %lld is no multiple of 8", what,
                      (long long)offset);
    }
    if (bytes % 8 != 0) {
        emulator_stop("misaligned %s: the length %zu is no multiple of 8", what, bytes);
    }
    if (offset < 0 || bytes > MRAM_BYTES || (uint64_t)offset > MRAM_BYTES - bytes) {
        emulator_stop("%s out of bounds: %zu bytes at offset %lld leave the MRAM", what, bytes,
                      (long long)offset);
    }
}

static bool holds(const struct variable *variable, uintptr_t address, size_t bytes) {
    const uintptr_t start = (uintptr_t)variable->address;
    return address >= start && address + bytes <= start + variable->bytes;
}

static bool is_on_stack(uintptr_t address, size_t bytes) {
    return address >= (uintptr_t)__builtin_frame_address(0) && address + bytes <= self->stack_top;
}

/* Checks and counts a DMA, and returns its offset in the MRAM. */
static size_t checked_dma(const void *mram, const void *wram, unsigned bytes, bool reads_wram) {
    const int64_t offset = (intptr_t)mram - (intptr_t)DPU_MRAM_HEAP_POINTER;
    const uintptr_t address = (uintptr_t)wram;
    if (bytes < 8 || bytes > LONGEST_DMA) {
        emulator_stop("DMA of a wrong size: %u bytes are not 8 to %d", bytes, LONGEST_DMA);
    }
    emulator_check_mram("DMA", offset, bytes);
    if (address % 8 != 0) {
        emulator_stop("misaligned DMA: the WRAM address is no multiple of 8");
    }
    const bool is_zeros = reads_wram && holds(&dpu->binary->zeros, address, bytes);
    if (!holds(&dpu->binary->scratchpad, address, bytes) && !is_zeros &&
        !is_on_stack(address, bytes)) {
        emulator_stop("DMA out of bounds: %u bytes of WRAM lie in neither the scratchpad nor "
                      "the tasklet's stack", bytes);
    }
    self->dmas++;
    self->dma_bytes += bytes;
    return (size_t)offset;
}

void mram_read(const void *from, void *to, unsigned int bytes) {
    emulator_read_mram(dpu, checked_dma(from, to, bytes, false), to, bytes);
}

void mram_write(const void *from, void *to, unsigned int bytes) {
    emulator_write_mram(dpu, checked_dma(to, from, bytes, true), from, bytes);
}

sysname_t me(void) {
    return self->number;
}

int check_stack(void) {
    return (int)__SP_TABLE__[me()].stack_size;
}

void halt(void) {
    pthread_mutex_lock(&lock);
    is_halted = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    longjmp(self->exit, 1);
}

/* The caller holds the lock. */
static void check_for_deadlock(void) {
    if (waiting > 0 && waiting == running && !is_halted) {
        emulator_stop("wrong barrier count: %u tasklets of DPU %u wait, and no other can arrive",
                      waiting, (unsigned)dpu->number);
    }
}

void barrier_wait(barrier_t *barrier) {
    pthread_mutex_lock(&lock);
    if (barrier->run != runs) {
        *barrier = (barrier_t){.count = barrier->count, .run = runs};
    }
    barrier->users |= UINT32_C(1) << self->number;
    if ((unsigned)__builtin_popcount(barrier->users) > barrier->count) {
        emulator_stop("wrong barrier count: more tasklets use a barrier than the %u it is for",
                      barrier->count);
    }
    if (++barrier->arrived == barrier->count) {
        waiting -= barrier->count - 1;
        barrier->arrived = 0;
        barrier->openings++;
        pthread_cond_broadcast(&changed);
    } else {
        const uint64_t openings = barrier->openings;
        waiting++;
        check_for_deadlock();
        while (barrier->openings == openings && !is_halted) {
            pthread_cond_wait(&changed, &lock);
        }
    }
    const bool must_leave = is_halted;
    pthread_mutex_unlock(&lock);
    if (must_leave) {
        longjmp(self->exit, 1);
    }
}

void emulator_lock(uint8_t *taken) {
    while (__atomic_exchange_n(taken, 1, __ATOMIC_ACQUIRE)) {
        sched_yield();
    }
}

void emulator_unlock(uint8_t *taken) {
    if (!__atomic_exchange_n(taken, 0, __ATOMIC_RELEASE)) {
        emulator_stop("wrong lock: a tasklet of DPU %u frees a lock that none holds",
                      (unsigned)dpu->number);
    }
}

static void *run_tasklet(void *tasklet) {
    self = tasklet;
    self->stack_top = (uintptr_t)__builtin_frame_address(0);
    if (setjmp(self->exit) == 0) {
        dpu->binary->main();
    }
    pthread_mutex_lock(&lock);
    running--;
    check_for_deadlock();
    pthread_mutex_unlock(&lock);
    return NULL;
}

/* All DPUs take turns with the binary's one set of variables. */
static void swap_host_variables(bool is_starting) {
    unsigned char *saved = dpu->host_variables;
    for (const struct variable *variable = dpu->binary->host_variables; variable->name; variable++) {
        if (is_starting) {
            memcpy(variable->address, saved, variable->bytes);
        } else {
            memcpy(saved, variable->address, variable->bytes);
        }
        saved += variable->bytes;
    }
}

bool emulator_run(struct emulated_dpu *next) {
    const struct binary *binary = next->binary;
    struct tasklet tasklets[MOST_TASKLETS];
    if (binary->tasklets > MOST_TASKLETS) {
        emulator_stop("too many tasklets: a DPU runs %d, not %u", MOST_TASKLETS, binary->tasklets);
    }
    dpu = next;
    runs++;
    running = binary->tasklets;
    waiting = 0;
    is_halted = false;
    for (size_t word = 0; word < binary->scratchpad.bytes / 8; word++) {
        const uint64_t value = garbage(word + runs);
        memcpy((char *)binary->scratchpad.address + 8 * word, &value, 8);
    }
    swap_host_variables(true);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    for (unsigned number = 0; number < binary->tasklets; number++) {
        struct tasklet *tasklet = &tasklets[number];
        *tasklet = (struct tasklet){.number = number};
        __SP_TABLE__[number] = (thread_stack_t){
            .stack_size = (uint32_t)binary->stack_bytes,
            .stack_ptr = (uintptr_t)binary->stacks + number * binary->stack_bytes,
        };
        if (pthread_create(&tasklet->thread, &attributes, run_tasklet, tasklet) != 0) {
            emulator_stop("this computer cannot start a thread for each tasklet");
        }
    }
    pthread_attr_destroy(&attributes);
    for (unsigned number = 0; number < binary->tasklets; number++) {
        pthread_join(tasklets[number].thread, NULL);
        emulator_counts.dmas += tasklets[number].dmas;
        emulator_counts.dma_bytes += tasklets[number].dma_bytes;
    }
    swap_host_variables(false);
    return !is_halted;
}
