/* The kernels of a program (ring/program.h), which run in the trainer's process. If any output
 * varies in length, the first three run a batch ahead, so that the batch's size is known when it is
 * due:
 *
 *     number  by row              finds its record
 *     sum     by output and tile  counts the tile's values
 *     total   by output           turns those counts into starts, by a prefix sum
 *     fill    by output and tile  a thread for each value that is written
 *     fused   by tile             all fields of records of one size, through shared memory
 *
 * Outputs are a grid's x, so that the blocks which read the same records run together. */
#pragma once

#include "gpu/evaluate.h"

SF_ON_DEVICE const sf_device_output *sf_output_at(const sf_launch *launch, uint32_t number)
{
    return SF_TABLE(launch, sf_device_output, sf_program_of(launch)->outputs_at) + number;
}

/* Of the `total`th output that varies: each tile's count of values, and later its start. */
SF_ON_DEVICE uint32_t *sf_tile_starts(const sf_launch *launch, uint32_t total)
{
    return SF_STEP(launch, uint32_t, starts_at) + (size_t)total * launch->at.tiles;
}

SF_KERNEL sf_number_kernel(const sf_launch launch)
{
    SF_EACH_THREAD (thread) {
        uint32_t row = blockIdx.x * SF_KERNEL_THREADS + thread;
        if (row < launch.rows)
            SF_STEP(&launch, uint64_t, numbers_at)[row] = sf_find_record(&launch, row);
    }
}

SF_KERNEL sf_sum_kernel(const sf_launch launch)
{
    SF_SHARED sf_scan scan;
    uint32_t number = SF_TABLE(&launch, uint32_t, sf_program_of(&launch)->varying_at)[blockIdx.x];
    const sf_expression *of = &sf_output_at(&launch, number)->of;
    SF_EACH_THREAD (thread) {
        uint32_t row = blockIdx.y * SF_KERNEL_THREADS + thread, length = 0;
        if (row < launch.rows)
            length = sf_row_length(
                &launch, of, sf_open_row(&launch, of, SF_STEP(&launch, uint64_t, numbers_at)[row]));
        sf_scan_put(&scan, thread, length);
    }
    sf_scan_block(&scan);
    SF_EACH_THREAD (thread)
        if (thread == 0)
            sf_tile_starts(&launch, blockIdx.x)[blockIdx.y] = scan.before[SF_KERNEL_THREADS];
}

SF_KERNEL sf_total_kernel(const sf_launch launch)
{
    SF_SHARED sf_scan scan;
    uint32_t total = sf_scan_array(&scan, sf_tile_starts(&launch, blockIdx.x), launch.at.tiles);
    SF_EACH_THREAD (thread)
        if (thread == 0)
            SF_STEP(&launch, uint32_t, totals_at)[blockIdx.x] = total;
}

/* The batch's last row also writes the offset after it, as does the first of an empty batch. */
SF_ON_DEVICE void sf_write_bounds(const sf_launch *launch, sf_output_place place, uint32_t row,
                                  uint32_t start, uint32_t length)
{
    if (row < launch->rows && place.lengths_at != SF_ABSENT)
        ((uint32_t *)(launch->data + place.lengths_at))[row] = length;
    if (place.offsets_at == SF_ABSENT || (row && row >= launch->rows))
        return;
    uint64_t *offsets = (uint64_t *)(launch->data + place.offsets_at);
    offsets[row] = start;
    if (row + 1 == launch->rows)
        offsets[row + 1] = start + length;
}

/* ---- Any output ---- */

/* The row of a tile that has its `nth` value, by binary search. */
SF_ON_DEVICE uint32_t sf_row_with(const sf_scan *scan, uint32_t nth)
{
    uint32_t row = 0;
    SF_UNROLL
    for (uint32_t half = SF_KERNEL_THREADS / 2; half; half /= 2)
        row += scan->before[row + half] <= nth ? half : 0;
    return row;
}

/* For a padded row of `length` values: which of them is at a place, or `length` if none is. */
SF_ON_DEVICE uint32_t sf_value_at(const sf_device_output *output, uint32_t length, uint32_t place)
{
    uint32_t width = (uint32_t)output->output.width, kept = (uint32_t)sf_min(length, width);
    uint32_t nth = output->pads_left ? place - (width - kept) : place;
    return nth < kept ? length - kept + nth : length;
}

SF_KERNEL sf_fill_kernel(const sf_launch launch)
{
    SF_SHARED sf_scan scan;
    SF_SHARED uint64_t starts[SF_KERNEL_THREADS];
    SF_SHARED uint32_t lengths[SF_KERNEL_THREADS];
    uint32_t number = SF_TABLE(&launch, uint32_t, sf_program_of(&launch)->general_at)[blockIdx.x];
    const sf_device_output own = *sf_output_at(&launch, number);
    const sf_output_place place = SF_STEP(&launch, sf_output_place, places_at)[number];
    const uint32_t first_row = blockIdx.y * SF_KERNEL_THREADS, width = (uint32_t)own.output.width;
    const bool varies = own.output.width == SF_VARIES;

    SF_EACH_THREAD (thread) {
        uint32_t length = 0;
        if (first_row + thread < launch.rows) {
            sf_source_row row = sf_open_row(
                &launch, &own.of, SF_STEP(&launch, uint64_t, numbers_at)[first_row + thread]);
            length = sf_row_length(&launch, &own.of, row);
            starts[thread] = row.start;
            lengths[thread] = own.form == SF_MASK ? length / own.place_width : length;
            length = varies ? length : width;
        }
        sf_scan_put(&scan, thread, length);
    }
    sf_scan_block(&scan);

    const uint32_t first_value =
        varies ? sf_tile_starts(&launch, own.output.total)[blockIdx.y] : first_row * width;
    SF_EACH_THREAD (thread) {
        sf_write_bounds(&launch, place, first_row + thread, first_value + scan.before[thread],
                        scan.before[thread + 1] - scan.before[thread]);
        for (uint32_t i = thread; i < scan.before[SF_KERNEL_THREADS]; i += SF_KERNEL_THREADS) {
            uint32_t row = sf_row_with(&scan, i), column = i - scan.before[row],
                     length = lengths[row];
            uint32_t nth = own.form == SF_AS_IT_IS ? column : sf_value_at(&own, length, column);
            sf_source_row source = {starts[row], 0};
            uint64_t value = nth < length;
            if (value && own.form != SF_MASK)
                value = sf_row_value(&launch, &own.of, source, nth);
            uint32_t to = own.output.row_width ? (first_row + row) * own.output.row_width +
                                                     own.output.row_at + column
                                               : first_value + i;
            sf_store_value(launch.data + place.values_at, to, own.output.value_bytes, value);
        }
    }
}

/* ---- Fields of records of one size ---- */

#define SF_LOADS_IN_FLIGHT 4

typedef struct __attribute__((aligned(SF_RECORD_ALIGN))) {
    uint32_t words[4];
} sf_record_vector;

/* Each thread starts several 16-byte loads before it waits for the first. */
SF_ON_DEVICE void sf_load_tile(const sf_launch *launch, const uint64_t *numbers, uint32_t rows,
                               uint32_t thread, uint32_t *tile)
{
    const sf_device_program *program = sf_program_of(launch);
    const uint32_t vectors = program->pitch / SF_RECORD_ALIGN,
                   reciprocal = program->vectors_reciprocal, count = rows * vectors;
    for (uint32_t first = thread; first < count; first += SF_LOADS_IN_FLIGHT * SF_KERNEL_THREADS) {
        sf_record_vector loaded[SF_LOADS_IN_FLIGHT];
        uint32_t to[SF_LOADS_IN_FLIGHT];
        SF_UNROLL
        for (uint32_t turn = 0; turn < SF_LOADS_IN_FLIGHT; turn++) {
            uint32_t i = (uint32_t)sf_min(first + turn * SF_KERNEL_THREADS, count - 1),
                     row = sf_divide(i, reciprocal);
            loaded[turn] = ((const sf_record_vector *)
                                launch->records)[numbers[row] * vectors + (i - row * vectors)];
            to[turn] = 4 * i + row;
        }
        SF_UNROLL
        for (uint32_t turn = 0; turn < SF_LOADS_IN_FLIGHT; turn++) {
            SF_UNROLL
            for (uint32_t word = 0; word < 4; word++)
                if (first + turn * SF_KERNEL_THREADS < count)
                    tile[to[turn] + word] = loaded[turn].words[word];
        }
    }
}

/* Adjacent threads write adjacent values. Each field starts at the thread where the last one ended,
 * so that narrow fields keep all warps busy. */
SF_KERNEL sf_fused_kernel(const sf_launch launch)
{
    SF_SHARED uint32_t tile[SF_FUSED_WORDS];
    SF_SHARED uint64_t numbers[SF_KERNEL_THREADS];
    const sf_device_program *program = sf_program_of(&launch);
    const sf_fused_field *fields = SF_TABLE(&launch, sf_fused_field, program->fused_at);
    const uint32_t shift = program->fused_shift, first_row = blockIdx.x << shift,
                   field_count = program->fused_count;
    const uint32_t rows = (uint32_t)sf_min(launch.rows - first_row, 1U << shift),
                   row_words = program->pitch / 4 + 1;

    SF_EACH_THREAD (thread)
        if (thread < rows)
            numbers[thread] = sf_find_record(&launch, first_row + thread);
    SF_EACH_THREAD (thread)
        sf_load_tile(&launch, numbers, rows, thread, tile);
    SF_EACH_THREAD (thread) {
        for (uint32_t nth = 0, first = thread; nth < field_count; nth++) {
            const sf_fused_field field = fields[nth];
            const sf_output_place place =
                SF_STEP(&launch, sf_output_place, places_at)[field.output];
            if (first < 1U << shift)
                sf_write_bounds(&launch, place, first_row + first,
                                (first_row + first) * field.width, field.width);
            for (uint32_t i = first; i < rows * field.width; i += SF_KERNEL_THREADS) {
                uint32_t row = sf_divide(i, field.reciprocal), column = i - row * field.width;
                const uint32_t *from =
                    tile + row * row_words + field.word + column * field.in_words;
                uint64_t value = field.in_words == 2 ? from[0] | (uint64_t)from[1] << 32 : from[0];
                sf_store_value(launch.data + place.values_at,
                               (first_row + row) * field.row_width + field.row_at + column,
                               field.value_bytes, value);
            }
            first = (first - (field.width << shift)) % SF_KERNEL_THREADS;
        }
    }
}
