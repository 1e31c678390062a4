/* Compiles a reader's columns into a program (ring/program.h). Each selector describes its arrays
 * as expressions, and each writer its columns as outputs. */
#pragma once

#include "feature/key_table.h"
#include "pack/columns.h"
#include "pack/expression.h"

/* Host memory that goes to the GPU as it is. */
typedef struct {
    const void *from;
    uint64_t at, bytes;
} sf_program_table;

/* All zeros is an empty one. */
typedef struct sf_compiler {
    const sf_block *layout;
    sf_expression *arrays; /* by number */
    sf_device_program device;
    SF_VEC(sf_device_output) outputs;
    SF_VEC(sf_column) columns;
    SF_VEC(sf_program_table) tables; /* in rising order */
    uint64_t table_bytes;
    bool failed;            /* memory ran out */
    sf_device_output spare; /* and this is then amended */

    /* The results, with the above. */
    sf_program program;
    SF_VEC(sf_fused_field) fused;
    SF_VEC(uint32_t) general, varying;
    sf_columns steps; /* what a batch producer runs in place of the reader's columns */
} sf_compiler;

/* Borrows from `columns` until it is freed, which it must be even if this fails. SF_INVALID names
 * what has no form for a GPU. */
sf_result sf_compile(sf_compiler *compiler, const sf_columns *columns, const sf_block *layout,
                     sf_error *error);
void sf_compiler_free(sf_compiler *compiler);

/* ---- For selectors and writers ---- */

/* Returns the table's offset. Memory that has been added already is not added again. */
uint64_t sf_compiler_add_table(sf_compiler *compiler, const void *from, uint64_t bytes);

static inline uint64_t sf_compiler_add_region(sf_compiler *compiler, const sf_region *region)
{
    return sf_compiler_add_table(compiler, region->at, region->charged);
}

sf_expression sf_compiler_field(const sf_compiler *compiler, uint32_t field);

/* Makes the array `rows` of `keys`, by that table. It fails if those come from a lookup. */
sf_result sf_compiler_look_up(sf_compiler *compiler, uint32_t keys, const sf_key_table *table,
                              uint64_t miss, uint32_t rows, sf_error *error);

/* Adds an output for a column, by its number in the reader's table, and for the caller to amend
 * before it adds the next. The parts of a spanning column come one after another. */
sf_device_output *sf_compiler_add_output(sf_compiler *compiler, uint32_t column, sf_expression of);

/* Fails with the advice to use another packer. */
sf_result sf_compiler_refuse(const char *what, sf_error *error);
