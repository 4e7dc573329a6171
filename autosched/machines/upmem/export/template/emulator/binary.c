/* Builds dpu.c for this computer, and tells the emulator where its variables lie.
 * If you add a __host variable to dpu.c, list it here. */
#include "emulator.h"

static int tasklet_main(void);

#define main tasklet_main
#include "../dpu.c"
#undef main

#define VARIABLE(name) {#name, (void *)&name, sizeof name}
#define QUOTED(text) #text
#define BINARY_NAME(number) "dpu-" QUOTED(number)

static const struct variable host_variables[] = {
    VARIABLE(launch),
    VARIABLE(overflowed),
    {NULL, NULL, 0},
};

static uint64_t stacks[NR_TASKLETS][STACK_SIZE_DEFAULT / 8];

static struct binary binary = {
    .name = BINARY_NAME(BINARY),
    .main = tasklet_main,
    .tasklets = NR_TASKLETS,
    .stack_bytes = STACK_SIZE_DEFAULT,
    .stacks = stacks,
    .scratchpad = VARIABLE(scratchpad),
    .zeros = VARIABLE(zeros),
    .host_variables = host_variables,
};

__attribute__((constructor)) static void register_binary(void) {
    emulator_register(&binary);
}
