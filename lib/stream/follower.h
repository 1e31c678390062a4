/* Watches folders that keep growing, and takes each file into a journal once it is complete: it has
 * some bytes, its size and time have been the same for a while, and no process on this host has it
 * open for writing. An object in a store is complete as soon as it is listed.
 *
 * One task lists the folders: when inotify reports something there, when a file is due, and now and
 * then in any case, for changes that inotify does not see. All functions are thread-safe. */
#pragma once

#include "runtime/workers.h"
#include "source/files.h"

typedef struct sf_follower sf_follower;

/* Where a damaged file is to end. */
typedef struct {
    const char *path; /* whole, or from the directory that patterns start from */
    uint64_t records;
} sf_file_stop;

/* All of it is borrowed until the follower has ended. */
typedef struct {
    sf_workers *workers;
    sf_list_options how;
    const sf_strings *patterns;
    const char *journal;
    uint64_t settle_ns, rescan_ns;
    const sf_file_stop *stops;
    size_t stop_count;
    void (*announce)(void *context); /* it has new files or counts; from any thread */
    void *context;
} sf_follower_spec;

/* Reads the journal, and so may block. It lists nothing until it is started. */
sf_result sf_follower_open(const sf_follower_spec *spec, sf_follower **follower, sf_error *error);
void sf_follower_start(sf_follower *follower);

/* Submits `done` once it has stopped announcing. It may then be freed, as may NULL. */
void sf_follower_stop(sf_follower *follower, sf_task *done);
void sf_follower_free(sf_follower *follower);

/* Its journal's. */
uint64_t sf_follower_id(const sf_follower *follower);

/* The nth file, whose strings last as long as the follower, or SF_PENDING. It may block, to check
 * that the file is as it was taken. `*most` gets its stop, or UINT64_MAX; at 0 it need not exist.
 */
sf_result sf_follower_get(sf_follower *follower, size_t nth, sf_file *file, uint64_t *most,
                          sf_error *error);

typedef struct {
    uint64_t taken, waiting; /* files; the second are not complete yet */
    uint64_t troubles; /* listings that failed, and files that changed after they were taken */
    sf_error last_trouble;
} sf_follower_counts;

sf_follower_counts sf_follower_get_counts(sf_follower *follower);
