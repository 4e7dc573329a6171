/* The emulator's stand-in for the SDK's mutex_pool.h. Its locks spin, as a DPU's do. */
#ifndef EMULATOR_MUTEX_POOL_H
#define EMULATOR_MUTEX_POOL_H

#include <stdint.h>

struct mutex_pool {
    uint8_t *taken;
    uint16_t last; /* The highest number of a lock, whose bits are all set. */
};

#define MUTEX_POOL_INIT(name, count)         \
    static uint8_t name##_taken[count] __attribute__((unused)); \
    static struct mutex_pool name __attribute__((unused)) = {name##_taken, (count) - 1};

void emulator_lock(uint8_t *taken);
void emulator_unlock(uint8_t *taken);

static inline void mutex_pool_lock(struct mutex_pool *pool, uint16_t id) {
    emulator_lock(pool->taken + (id & pool->last));
}

static inline void mutex_pool_unlock(struct mutex_pool *pool, uint16_t id) {
    emulator_unlock(pool->taken + (id & pool->last));
}

#endif
