/* Operations on the keys in a shared buffer. They take the shards' locks, so several may run at
 * once. A write adds all its missing rows before it changes any, so a failure changes no value. */
#pragma once

#include "base/id_map.h"
#include "memory/tracker.h"
#include "proto/shm_layout.h"
#include "runtime/phases.h"
#include "table/table.h"

/* The context of the phases below. Fields that the caller does not name start as zeros. */
typedef struct {
    sf_row_table *table;
    const sf_row_table_spec *spec;
    sf_pool *pool; /* pays for the scratch */
    const sf_shm_view *shm;
    bool frozen;         /* a read adds no key, and gives zeros for a missing key */
    float learning_rate; /* of a push */

    _Atomic uint64_t ignored; /* a result: the gradients of keys that min_count keeps out */

    struct {
        uint32_t step;
        sf_id_map distinct;
        sf_tracker tracker; /* charges `distinct` */
        sf_region rows;     /* one for each distinct key */
    } scratch;
} sf_lookup_op;

extern const sf_phase sf_read_phases[]; /* gives rows or, if there are numbers, positions or -1 */
extern const sf_phase sf_set_phases[];  /* the last of a repeated key's rows wins */

/* A repeated key's rows are summed first. Numbers, if any, are CSR offsets: each row then goes to a
 * bag of keys. Weights, if any, scale the row for each key. */
extern const sf_phase sf_add_phases[];
extern const sf_phase sf_push_phases[]; /* a step of SGD */

/* Frees the scratch, however the phases ended. */
void sf_lookup_op_finish(sf_lookup_op *op);
