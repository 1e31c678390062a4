/* The windows of a disk that are in memory. Readers that agree on their order share them, as the
 * ranks of one job do, and none waits for another: a window that has gone is read again. A window
 * lives while a reader is in it, is about to be, or has a batch of it to pack. All functions are
 * thread-safe. */
#pragma once

#include "disk/window.h"

typedef struct sf_window_cache sf_window_cache;
typedef struct sf_window_reader sf_window_reader;
typedef struct sf_window sf_window;

/* `workers` do the reading, and may block. `layout` is as in sf_window_read. NULL if memory ran
 * out. */
sf_window_cache *sf_window_cache_new(sf_workers *workers, const sf_block *layout);

/* Once its readers are closed: waits for reads that are under way, frees the cache, and submits
 * `done` to `then`. */
void sf_window_cache_end(sf_window_cache *cache, sf_workers *then, sf_task *done);

typedef struct {
    uint64_t reads, bytes; /* of windows so far, and of those in memory now */
} sf_window_counts;

sf_window_counts sf_window_cache_counts(sf_window_cache *cache);

/* What a reader's windows hold. It is borrowed until the reader is closed. */
typedef struct {
    sf_disk_rows rows;
    const sf_slice_order *order;
    bool is_numbered;
    sf_pool *pool;
    int timer; /* fired when a window that was pending has been read */
} sf_window_spec;

/* NULL if memory ran out. */
sf_window_reader *sf_window_reader_open(sf_window_cache *cache, const sf_window_spec *spec);
void sf_window_reader_close(sf_window_reader *reader);

/* Moves the reader to `count` windows from `first`, which wrap around the epoch, and pins them for
 * one batch. It reads the next window ahead, once the last has gone or if `is_well_inside`. */
typedef struct {
    uint64_t epoch, first, count;
    bool is_well_inside;
} sf_window_request;

sf_result sf_window_reader_pin(sf_window_reader *reader, sf_window_request request,
                               sf_window **windows, sf_error *error);

/* At an epoch's end: keeps only what has been read ahead. */
void sf_window_reader_leave(sf_window_reader *reader);

void sf_windows_unpin(sf_window *const *windows, size_t count);

/* Of a pinned window. */
const sf_window_read *sf_window_contents(const sf_window *window);
