/* What one field of the records becomes in one batch. The CPU's loops and the GPU's kernels both
 * follow these, so the struct is part of the kernels' ABI. */
#pragma once

#include "base/core.h"

typedef struct {
    int32_t code;       /* in the common layout: the length, or negative if that varies */
    uint32_t out_bytes; /* of a value; 0 if the reader does not want the field */
    uint32_t values;    /* in the whole batch */
    uint64_t values_at;
    uint64_t offsets_at, lengths_at; /* SF_ABSENT in a dense slot, or if omitted */
} sf_field_copy;
