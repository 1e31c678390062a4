/* A step is work on a whole pass, between its load and its first reader: merging, grouping, the
 * build of a graph. A memory pass runs its steps in order. The first failure fails the pass, and
 * no later step begins. */
#pragma once

#include "block/blocks.h"
#include "load/load_spec.h"
#include "load/load_stats.h"
#include "memory/arena_list.h"
#include "runtime/phases.h"

/* The records of a memory pass, as its steps see them. */
typedef struct {
    sf_blocks blocks;
    sf_groups groups;              /* all zeros until a step sets them */
    sf_arena_list *arenas;         /* by lane: memory that is freed with the blocks */
    sf_arena_list *new_arenas;     /* by lane: memory for blocks that are to replace them */
    SF_VEC(sf_mapped_file *) maps; /* cache files in which blocks lie */

    const sf_load_spec *spec;
    const sf_load_stats *load_stats;
    sf_pool *pool;
    size_t lanes;
} sf_pass_data;

/* Frees the blocks and groups, and puts `blocks`, which lie in `new_arenas`, in their place. With
 * a `count` of 0 the pass is empty, in the spec's schema. */
sf_result sf_pass_data_replace(sf_pass_data *data, const sf_block *const *blocks, size_t count,
                               sf_error *error);

/* Frees all blocks and groups. */
void sf_pass_data_clear(sf_pass_data *data);

/* One iteration of a step: the arguments of sf_phases_start. */
typedef struct {
    const sf_phase *phases;
    void *context;
    size_t lanes; /* at least 1, and at most the data's if the phases use its arenas by lane */
} sf_step_work;

typedef struct sf_pass_step sf_pass_step;

/* Both are called while none of the step's phases runs, and should be brief. */
typedef struct {
    /* Sets the work of iteration 0, 1 and so on, each once the one before has succeeded. Leaving
     * `work` all zeros ends the step. */
    sf_result (*next)(sf_pass_step *step, sf_pass_data *data, unsigned iteration,
                      sf_step_work *work, sf_error *error);

    /* Frees the step's scratch memory. Called once for each step that began, however it ended. */
    void (*finish)(sf_pass_step *step, sf_pass_data *data, bool succeeded);
} sf_pass_step_ops;

/* Embedded in the step's own state, which must outlive the load. Set `ops` alone. */
struct sf_pass_step {
    const sf_pass_step_ops *ops;
    uint64_t ns; /* how long the step took */
    STAILQ_ENTRY(sf_pass_step) link;
};
