/* The file of a save or a load, in either format. It is written as PATH.part and renamed, and it is
 * read into a table of its own that then replaces the old. A link is followed, and stays a link. */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "table/operation.h"

typedef struct sf_row_table_file {
    XXH3_state_t checksum; /* of all that has been read or written */
    const char *path;
    FILE *stream;
    char *target; /* where `path` leads */
    char *part;   /* while it is this save's to remove */

    struct stat opened;
    uint64_t bytes;
    sf_row_table *loaded;
    uint64_t rows;
    sf_bytes row;
} sf_row_table_file;

/* Whether the operation's path leads to the table's own file, however it is spelt. */
bool sf_row_table_file_is_own(const sf_operation *operation);

/* Each sets the operation's `file`. */
sf_result sf_row_table_file_create(sf_operation *operation, sf_error *error);
sf_result sf_row_table_file_open(sf_operation *operation, sf_error *error);

sf_result sf_row_table_file_write(sf_row_table_file *file, const void *data, size_t bytes,
                                  sf_error *error);
sf_result sf_row_table_file_read(sf_row_table_file *file, void *data, size_t bytes,
                                 sf_error *error);

/* As a phase's count: of the rows that are to be read. */
size_t sf_slices_of_file(void *operation);

/* As the last phase of a load. */
sf_result sf_row_table_file_adopt(void *operation, size_t lane, size_t item, sf_error *error);

void sf_row_table_file_close(sf_row_table_file *file);
