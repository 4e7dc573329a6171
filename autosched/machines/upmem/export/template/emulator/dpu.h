/* The emulator's stand-in for the SDK's host library, with the signatures of SDK 2024.2.
 * Every call is synchronous. The environment variable EMULATED_DPUS limits how many DPUs work. */
#ifndef EMULATOR_DPU_H
#define EMULATOR_DPU_H

#include <stddef.h>
#include <stdint.h>

typedef enum {
    DPU_OK,
    DPU_ERR_SYSTEM,
    DPU_ERR_ALLOCATION,
    DPU_ERR_ELF_NO_SUCH_FILE,
    DPU_ERR_DPU_FAULT,
} dpu_error_t;
typedef enum { DPU_SYNCHRONOUS = 1 } dpu_launch_policy_t;
typedef enum { DPU_XFER_TO_DPU, DPU_XFER_FROM_DPU } dpu_xfer_t;
typedef enum { DPU_XFER_DEFAULT } dpu_xfer_flags_t;

struct dpu_program_t;

struct dpu_set_t {
    struct emulated_dpu *first;
    uint32_t count;
};

#define DPU_ALLOCATE_ALL UINT32_MAX
#define DPU_MRAM_HEAP_POINTER_NAME "the MRAM heap"

#define DPU_FOREACH(set, dpu, i) \
    for ((i) = 0; (i) < (set).count && ((dpu) = emulator_member((set), (i)), 1); (i)++)

struct dpu_set_t emulator_member(struct dpu_set_t set, uint32_t number);

dpu_error_t dpu_alloc(uint32_t count, const char *profile, struct dpu_set_t *set);
dpu_error_t dpu_free(struct dpu_set_t set);
dpu_error_t dpu_get_nr_dpus(struct dpu_set_t set, uint32_t *count);
dpu_error_t dpu_load(struct dpu_set_t set, const char *path, struct dpu_program_t **program);
dpu_error_t dpu_launch(struct dpu_set_t set, dpu_launch_policy_t policy);
dpu_error_t dpu_prepare_xfer(struct dpu_set_t set, void *buffer);
dpu_error_t dpu_push_xfer(struct dpu_set_t set, dpu_xfer_t direction, const char *symbol,
                          uint32_t offset, size_t bytes, dpu_xfer_flags_t flags);
dpu_error_t dpu_broadcast_to(struct dpu_set_t set, const char *symbol, uint32_t offset,
                             const void *source, size_t bytes, dpu_xfer_flags_t flags);
dpu_error_t dpu_copy_from(struct dpu_set_t dpu, const char *symbol, uint32_t offset, void *to,
                          size_t bytes);

/* The caller frees the text. It is NULL if the host is out of memory. */
const char *dpu_error_to_string(dpu_error_t error);

#endif
