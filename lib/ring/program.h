/* A program packs a reader's batches in the trainer's own process. The daemon compiles the reader's
 * columns into one, and puts the pass and the tables that they need on the GPU. Each ring entry
 * then only says which records come next. This is part of the protocol.
 *
 * The daemon sends a memfd with an sf_program, its outputs, its columns and the kernels' image. The
 * kernels thus always match the program, and what an expression means is between those two. */
#pragma once

#include "base/core.h"
#include "slotfeed.h"

#define SF_PROGRAM_VERSION 1
#define SF_KERNEL_THREADS 256 /* in a block; also the rows of a tile, but for the fused kernel */
#define SF_MOST_TILES 65535
#define SF_NO_COLUMN (-1)
#define SF_VARIES (-1)

/* The program's buffers on the GPU. The client maps them read-only. */
typedef enum {
    SF_PROGRAM_RECORDS,
    SF_PROGRAM_TABLES,
    SF_PROGRAM_BUFFERS,
} sf_program_buffer;

/* One array of values in a batch, with its lengths and offsets. */
typedef struct {
    int32_t column, whole; /* its own, and the one that spans it; or SF_NO_COLUMN */
    int32_t width;         /* values in a row, or SF_VARIES */
    uint32_t total;        /* if that varies: its number among the totals */
    uint32_t value_bytes;

    /* Outputs that lie side by side in one matrix: its width, and this one's place in a row. */
    uint32_t row_width, row_at;
    bool is_list, has_lengths, has_offsets;
} sf_output;

typedef struct {
    uint32_t version;
    uint32_t output_count, column_count;
    uint32_t total_count;   /* of the outputs that vary */
    uint32_t general_count; /* of those that the fused kernel leaves */
    uint32_t fused_rows;    /* in one of its tiles; 0 if it has no output */
    uint64_t columns_at, image_at;
} sf_program;

/* Where an output goes in a batch's data. */
typedef struct {
    uint64_t values_at, lengths_at, offsets_at;
} sf_output_place;

/* A step is one batch's input to the kernels, and their scratch. The part before `numbers_at` is
 * also in the ring's entry, which starts with a selection that only the kernels read. */
typedef struct {
    uint64_t places_at;  /* sf_output_place by output, from the client */
    uint64_t totals_at;  /* uint32, from the kernels; UINT32_MAX stands for any more */
    uint64_t list_at;    /* uint64 by row, if the selection has a list */
    uint64_t numbers_at; /* uint64 by row: its record */
    uint64_t starts_at;  /* uint32 by total and tile: the values before the tile */
    uint64_t bytes;
    uint32_t tiles;
} sf_step_layout;

#define SF_SELECTION_BYTES 128

SF_HOST_DEVICE sf_step_layout sf_step_lay_out(const sf_program *program, uint32_t rows)
{
    sf_step_layout at;
    at.tiles = rows / SF_KERNEL_THREADS + (rows % SF_KERNEL_THREADS || !rows);
    at.places_at = SF_SELECTION_BYTES;
    at.totals_at = at.places_at + program->output_count * sizeof(sf_output_place);
    at.list_at = at.totals_at + sf_round_up(program->total_count * sizeof(uint32_t), 8);
    at.numbers_at = at.list_at + rows * sizeof(uint64_t);
    at.starts_at = at.numbers_at + rows * sizeof(uint64_t);
    at.bytes = at.starts_at + (uint64_t)program->total_count * at.tiles * sizeof(uint32_t);
    return at;
}

/* The one argument of each of a program's kernels. Its pointers are the device's. */
typedef struct {
    const char *records, *tables;
    char *step, *data;
    sf_step_layout at;
    uint32_t rows;
} sf_launch;
