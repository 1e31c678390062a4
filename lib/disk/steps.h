/* The steps of a pass on disk. They run on a memory pass that starts empty, beside that pass's own
 * steps for splits, fits and histories. */
#pragma once

#include "disk/disk.h"
#include "memory/region.h"
#include "pass/scratch.h"
#include "runtime/atomic_file.h"

/* Reads some fields of all records into the pass, for the steps that must sort them. */
typedef struct {
    sf_pass_step step;
    const sf_disk *disk;
    const bool *wanted; /* by field */

    sf_pass_data *data;
    sf_step_scratch scratch;
    sf_block_list source;
    const sf_block **blocks;
} sf_projection_step;

sf_projection_step sf_projection_step_of(const sf_disk *disk, const bool *wanted);

/* Builds the indexes that the disk lacks, a file at a time, and assembles it. SF_PENDING if another
 * load is building one. */
typedef struct {
    sf_pass_step step;
    sf_disk *disk;
    const sf_region *labels; /* of a split step that comes before, or an empty region */
    sf_block_list blocks;    /* the result: the assembled disk's */

    sf_step_scratch scratch;
    uint64_t labelled;       /* records */
    size_t file, last_built; /* the second plus 1 */
    bool is_building;        /* that file's */
    sf_index_spec spec;
    int fd;
    sf_atomic_file output;
    sf_index_writer writer;
    struct sf_block_start *starts; /* by block of the file, and one more */
} sf_index_step;

sf_index_step sf_index_step_of(sf_disk *disk, const sf_region *labels);
