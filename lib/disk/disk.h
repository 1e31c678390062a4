/* A pass whose records stay in the cache: an entry and its index for each file, held open and
 * pinned. Opening one reads no record. A load goes through these in turn:
 *
 *     sf_disk_find_entries    and, if some are lacking, disk/fill.h and then this again
 *     sf_disk_find_indexes    and, if some are lacking, disk/steps.h
 *     sf_disk_assemble
 *
 * Those are for one thread, which may block. From then on the disk is immutable. */
#pragma once

#include "block/list.h"
#include "cache/cache.h"
#include "disk/index.h"
#include "feature/split.h"
#include "load/load_spec.h"

typedef struct {
    sf_cache_entry entry;
    sf_index index;
    bool is_busy;    /* another load is writing its entry */
    unsigned parses; /* by this load */
    atomic_bool is_damaged;
    uint64_t index_name[2], index_key;
    uint64_t first_block, first_page, first_record;
} sf_disk_file;

typedef struct {
    const sf_index_page *stored;
    sf_disk_file *file;
} sf_disk_page;

/* Set the members down to `pool`, and leave the rest zero. */
typedef struct {
    const sf_files *list;
    const sf_load_spec *spec;
    const sf_splits *splits;
    uint64_t splits_digest;
    sf_pool *pool;

    sf_tracker tracker;
    sf_cache_dir dir;
    sf_disk_file *files; /* and one past the last, for where it would start */
    uint64_t contents;   /* a hash of all entries */
    uint64_t repairs;    /* of files that this load found damaged */
    sf_error last_damage;

    bool is_assembled; /* and so has the rest */
    sf_index_summary total;
    uint64_t bytes; /* of its files */
    sf_block *layout;
    sf_disk_page *pages;
    uint64_t *block_pages; /* by block: its first */
    uint64_t *before; /* by set (pass/members.h), and by page and one more: the records before */
} sf_disk;

/* Opens the entries that are not open, after forgetting damaged ones. SF_NOT_FOUND if some files
 * must be parsed, and otherwise SF_PENDING if another load is parsing some. */
sf_result sf_disk_find_entries(sf_disk *disk, sf_error *error);

/* Opens the indexes from file `*next` on, and leaves there the first that must be built: then it
 * gives SF_NOT_FOUND, and the spec of that index. */
sf_result sf_disk_find_indexes(sf_disk *disk, size_t *next, sf_index_spec *spec, sf_error *error);

sf_result sf_disk_assemble(sf_disk *disk, sf_error *error);
void sf_disk_free(sf_disk *disk);

/* Whether a split takes each user's last records, which no file can tell by itself. */
bool sf_splits_need_all_records(const sf_splits *splits);

/* Thread-safe. Removes the file's entry and index, so that the next load makes them again, and
 * words the error. */
sf_result sf_disk_fail_damaged(const sf_disk *disk, sf_disk_file *file, const char *what,
                               sf_error *error);

/* The blocks as they were parsed, checked whole. They have a `first` and `labels` only once the
 * disk is assembled. */
sf_block_list sf_disk_blocks(const sf_disk *disk);

static inline const uint64_t *sf_disk_before(const sf_disk *disk, size_t set)
{
    return disk->before + set * (disk->total.pages + 1);
}
