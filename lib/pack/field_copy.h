#pragma once

#include "base/core.h"

/* What one field of the records becomes in one batch. CPU loops and kernels both follow these. */
typedef struct {
    int32_t code;       /* in the common layout: the length, or negative if that varies */
    uint32_t out_bytes; /* of a value; 0 if the reader does not want the field */
    uint32_t values;    /* in the whole batch */
    uint64_t values_at;
    uint64_t offsets_at, lengths_at; /* SF_ABSENT in a dense slot */
} sf_field_copy;
