/* One complete load of a dataset into memory: blocks in file order, and then a list of steps over
 * them (pass/step.h). The pass is immutable once its `done` task has been submitted. */
#pragma once

#include "load/loader.h"
#include "pass/merge.h"

typedef struct sf_memory_pass sf_memory_pass;

/* Copies `shared` and `spec`. The first steps are the merging and grouping that `spec` asks for. */
sf_result sf_memory_pass_new(const sf_resources *shared, const sf_load_spec *spec,
                             sf_memory_pass **pass, sf_error *error);

/* Not while a load or a step runs. Giving memory back is slow, so call this on a worker. */
void sf_memory_pass_free(sf_memory_pass *pass);

/* ---- Filling ---- */

/* Before the pass is loaded or closed: adds a step after all others, or before them. */
void sf_memory_pass_add_step(sf_memory_pass *pass, sf_pass_step *step);
void sf_memory_pass_prepend_step(sf_memory_pass *pass, sf_pass_step *step);

/* Loads `files`, which must outlive the pass, runs the steps, and submits `done`. If this call
 * fails, `done` is not submitted. */
sf_result sf_memory_pass_load(sf_memory_pass *pass, const sf_files *files, sf_task *done,
                              sf_error *error);

/* In place of a load, for records that come from no file: allocate blocks from the sink, on up to
 * sf_memory_pass_lanes lanes, and append them in order (false if memory ran out). Closing then runs
 * the steps, and submits `done`. */
sf_sink *sf_memory_pass_sink(sf_memory_pass *pass);
size_t sf_memory_pass_lanes(const sf_memory_pass *pass);
sf_pool *sf_memory_pass_pool(const sf_memory_pass *pass);
bool sf_memory_pass_append(sf_memory_pass *pass, const sf_block *block);
void sf_memory_pass_close(sf_memory_pass *pass, sf_task *done);

/* From any thread. A load or step that has work left ends with SF_CANCELLED. */
void sf_memory_pass_cancel(sf_memory_pass *pass);

/* At any time. The load stands still until the statistics are unlocked. */
const sf_load_stats *sf_memory_pass_lock_stats(sf_memory_pass *pass);
void sf_memory_pass_unlock_stats(sf_memory_pass *pass);

/* ---- After `done`. A pass that failed keeps its statistics and has no records. ---- */

const sf_error *sf_memory_pass_outcome(const sf_memory_pass *pass);
const sf_blocks *sf_memory_pass_blocks(const sf_memory_pass *pass);
const sf_groups *sf_memory_pass_groups(const sf_memory_pass *pass);
const sf_merge_counts *sf_memory_pass_merge_counts(const sf_memory_pass *pass);

/* The time that merging and grouping took. */
uint64_t sf_memory_pass_grouping_ns(const sf_memory_pass *pass);

/* The size of the blocks, whether in arenas or in mapped cache files. */
uint64_t sf_memory_pass_bytes(const sf_memory_pass *pass);

/* Fails if a mapped cache file has been lost, so that the pass must be loaded again. */
sf_result sf_memory_pass_check_maps(const sf_memory_pass *pass, sf_error *error);

/* For a pass that will never be read. As slow as sf_memory_pass_free. */
void sf_memory_pass_drop_records(sf_memory_pass *pass);
