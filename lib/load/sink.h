/* Where a load's blocks go: into a pass, or into a stream's buffer. */
#pragma once

#include <pthread.h>

#include "block/block.h"
#include "cache/mapped_file.h"
#include "load/load_stats.h"

typedef struct sf_sink sf_sink;
struct sf_sink {
    /* Without the lock. Each lane is one thread at a time. Aligned to a cache line. */
    sf_result (*allocate)(sf_sink *sink, size_t lane, size_t bytes, void **memory, sf_error *error);

    /* Under the lock. Every block is either taken, in file order, or dropped. */
    bool (*take)(sf_sink *sink, const sf_block *block); /* false if memory ran out */
    void (*drop)(sf_sink *sink, const sf_block *block);

    /* Under the lock: how many more bytes the sink wants now. At 0 the load pauses until resumed.
     */
    uint64_t (*room)(const sf_sink *sink);

    /* Without the lock, and last. The loader may then be freed. */
    void (*end)(sf_sink *sink, const sf_error *outcome);

    /* Optional, and under the lock. The sink may take over a mapped cache file, leaving NULL, and
     * is then given the mapped blocks in place of copies. */
    void (*adopt)(sf_sink *sink, sf_mapped_file **map);

    /* Optional, and under the lock. A file that the sink needs no more is not opened; every other
     * is reported once its last block has been taken. */
    bool (*skips_file)(const sf_sink *sink, size_t file);
    bool (*end_file)(sf_sink *sink, size_t file); /* false if memory ran out */

    pthread_mutex_t *lock; /* the loader's too; guards `load_stats` */
    bool streaming;        /* takes a file's blocks before the whole file is known to be good */
    sf_load_stats load_stats;
};
