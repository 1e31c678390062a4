/* The stage that fills crossed slots. Each gets the Cartesian product of its parts' tokens, the
 * last part changing fastest. A tuple's id is the slot's hash of its keys, as little-endian uint64
 * end to end: a stored format. */
#pragma once

#include "transform/stage.h"
#include "transform/transform.h"

#define SF_MAX_CROSS_PARTS 16
#define SF_MAX_CROSS_VALUES 65536

/* Slots are given by their places in the schema. The parts leave the stage empty. */
typedef struct {
    uint32_t slot, parts[SF_MAX_CROSS_PARTS], part_count;
    sf_transform transform;
    uint32_t width; /* of a dense slot, or 0 */
    uint32_t fills; /* that stand for an empty product */
    uint32_t max_length;
    bool keeps_last;
} sf_cross;

typedef struct {
    sf_stage stage;
    const sf_cross *crosses; /* in the order of their slots */
    size_t count;
} sf_cross_stage;

sf_cross_stage sf_cross_stage_of(const sf_cross *crosses, size_t count,
                                 const sf_schema *input_schema);
