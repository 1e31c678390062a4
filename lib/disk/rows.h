/* The records of a disk that one reader's positions stand for: all, a split's, or listed ones. They
 * are its *members*, and are numbered from 0 in file order. */
#pragma once

#include "disk/disk.h"
#include "pass/members.h"

typedef struct {
    const sf_disk *disk;
    uint8_t split;            /* or SF_NO_SPLIT */
    const sf_members *listed; /* in place of that; or NULL */
} sf_disk_rows;

static inline bool sf_disk_rows_are_all(const sf_disk_rows *rows)
{
    return rows->split == SF_NO_SPLIT && !rows->listed;
}

/* The members before a page, which may be one past the last. */
uint64_t sf_disk_rows_before(const sf_disk_rows *rows, size_t page);

/* The page that has a member. */
size_t sf_disk_rows_find(const sf_disk_rows *rows, uint64_t member);

/* Sets a byte for each of the page's records, to 1 for a member. Not if the rows are all. */
sf_result sf_disk_rows_mark(const sf_disk_rows *rows, size_t page, uint8_t *marks, sf_error *error);
