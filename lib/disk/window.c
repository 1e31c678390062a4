#include "disk/window.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/file_io.h"

enum {
    PIECES_AT_ONCE = 64,    /* that one lane measures */
    RUN_BYTES = 2 << 20,    /* of a block, unless one piece has more */
    RUN_PIECES = 128,       /* whose reads are in the disk's queue together */
    READ_BYTES = 128 << 10, /* at once, so that they are checked and copied in the CPU's cache */
};

typedef struct sf_piece {
    size_t page;
    uint32_t skipped, count; /* members of the page */
    uint32_t first_row, stop_row;
    uint32_t first_byte, stop_byte; /* in the page, of the ranges that have those rows */
    uint32_t bytes;                 /* at least those of the members */
} piece;

/* The pieces of one block. */
typedef struct sf_piece_run {
    size_t first, stop;
    uint64_t at, bytes;
    uint32_t records;
} piece_run;

typedef struct sf_read_lane {
    _Alignas(SF_CACHE_LINE) sf_tracker tracker;
    SF_VEC(uint8_t) marks;
    SF_VEC(sf_index_range) ranges;
    SF_VEC(uint32_t) ends;
    sf_bytes data;
} read_lane;

static sf_disk_page page_of(const sf_window_read *self, const piece *each)
{
    return self->rows.disk->pages[each->page];
}

static const sf_block *layout_of(sf_disk_page page)
{
    return sf_index_layout(&page.file->index, page.stored->layout);
}

static sf_result fail_damaged(const sf_window_read *self, const piece *each, const char *what,
                              sf_error *error)
{
    return sf_disk_fail_damaged(self->rows.disk, page_of(self, each).file, what, error);
}

/* ---- Pieces ---- */

static bool add_pieces(sf_window_read *self, sf_slice members)
{
    while (members.first < members.stop) {
        size_t page = sf_disk_rows_find(&self->rows, members.first);
        uint64_t stop = sf_min(members.stop, sf_disk_rows_before(&self->rows, page + 1));
        piece added = {.page = page,
                       .skipped =
                           (uint32_t)(members.first - sf_disk_rows_before(&self->rows, page)),
                       .count = (uint32_t)(stop - members.first)};
        if (!sf_vec_push(&self->pieces, added))
            return false;
        members.first = stop;
    }
    return true;
}

static sf_result list_pieces(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_window_read *self = context;
    self->tracker = sf_tracker_of(self->pool, SF_STREAMS);
    self->pieces.growth_hook = self->runs.growth_hook = &self->tracker.growth_hook;
    if (!(self->scratch = aligned_alloc(SF_CACHE_LINE, self->lanes * sizeof(read_lane))))
        return sf_fail_memory(error);
    for (read_lane *each = self->scratch; each < self->scratch + self->lanes; each++) {
        sf_growth_hook *hook = &each->tracker.growth_hook;
        *each = (read_lane){.tracker = sf_tracker_of(self->pool, SF_BUFFERS),
                            .marks.growth_hook = hook,
                            .ranges.growth_hook = hook,
                            .ends.growth_hook = hook,
                            .data.growth_hook = hook};
    }
    for (uint64_t nth = 0; nth < self->plan.slices; nth++) {
        sf_slice ranges[2];
        sf_window_plan_slice(&self->plan, nth, ranges);
        if (!add_pieces(self, ranges[0]) || !add_pieces(self, ranges[1]))
            return sf_tracker_explain(&self->tracker, sf_fail_memory(error), error);
    }
    return SF_OK;
}

static sf_result mark_members(const sf_window_read *self, read_lane *lane, const piece *each,
                              sf_error *error)
{
    if (!sf_vec_reserve(&lane->marks, page_of(self, each).stored->records + sizeof(uint64_t)))
        return sf_fail_memory(error);
    return sf_disk_rows_mark(&self->rows, each->page, lane->marks.at, error);
}

/* The first row from `row` on that has `count` members between, of which there are enough. */
static uint32_t step_over(const uint8_t *marks, uint32_t row, uint32_t count)
{
    for (uint64_t eight; count > sizeof eight; row += sizeof eight) {
        memcpy(&eight, marks + row, sizeof eight);
        count -= (uint32_t)(eight * 0x0101010101010101ULL >> 56);
    }
    while (count)
        count -= marks[row++];
    return row;
}

/* Leaves in the lane the range before the piece's first, and then the piece's own. */
static sf_result read_ranges(const sf_window_read *self, read_lane *lane, const piece *each,
                             sf_error *error)
{
    sf_disk_page page = page_of(self, each);
    size_t first = each->first_row / page.stored->range_records;
    size_t count = sf_ceil_div(each->stop_row, page.stored->range_records) - first + 1;
    lane->ranges.count = 0;
    if (!sf_vec_reserve(&lane->ranges, count))
        return sf_fail_memory(error);
    sf_index_range *ranges = lane->ranges.at;
    lane->ranges.count = count;
    bool is_sound = sf_read_at(page.file->index.fd, ranges, count * sizeof *ranges,
                               page.stored->ranges_at + first * sizeof *ranges);
    for (size_t i = 1; is_sound && i < count; i++)
        is_sound = ranges[i - 1].end <= ranges[i].end && ranges[i].end <= page.stored->bytes;
    return is_sound ? SF_OK : fail_damaged(self, each, "a range is out of place", error);
}

/* By the block's own offsets. They have no checksum, but only set a size that is checked. */
static sf_result measure_members(const sf_window_read *self, read_lane *lane, piece *each,
                                 sf_error *error)
{
    sf_disk_page page = page_of(self, each);
    size_t rows = each->stop_row - each->first_row;
    if (!sf_vec_reserve(&lane->ends, rows + 1))
        return sf_fail_memory(error);
    const uint32_t *offsets = lane->ends.at;
    if (!sf_read_at(page.file->entry.reader.fd, lane->ends.at, (rows + 1) * sizeof *offsets,
                    page.stored->offsets_at + each->first_row * sizeof *offsets))
        return fail_damaged(self, each, "it is cut off", error);
    uint64_t bytes = 0;
    for (size_t i = 0; i < rows; i++)
        bytes += lane->marks.at[each->first_row + i] ? offsets[i + 1] - offsets[i] : 0;
    each->bytes = (uint32_t)sf_min(bytes, each->bytes);
    return SF_OK;
}

static sf_result measure_piece(const sf_window_read *self, read_lane *lane, piece *each,
                               sf_error *error)
{
    sf_disk_page page = page_of(self, each);
    each->first_row = each->skipped;
    each->stop_row = each->skipped + each->count;
    if (!sf_disk_rows_are_all(&self->rows)) {
        SF_TRY(mark_members(self, lane, each, error));
        each->first_row = step_over(lane->marks.at, 0, each->skipped + 1) - 1;
        each->stop_row = step_over(lane->marks.at, each->first_row, each->count);
    }
    uint32_t stride = layout_of(page)->stride, each_range = page.stored->range_records;
    if (!layout_of(page)->varying) {
        each->first_byte = each->first_row / each_range * each_range * stride;
        each->stop_byte = (uint32_t)sf_min(
            sf_ceil_div(each->stop_row, each_range) * each_range * stride, page.stored->bytes);
        each->bytes = each->count * stride;
        return SF_OK;
    }
    SF_TRY(read_ranges(self, lane, each, error));
    each->first_byte = lane->ranges.at[0].end;
    each->stop_byte = lane->ranges.at[lane->ranges.count - 1].end;
    each->bytes = each->stop_byte - each->first_byte;
    bool is_sparse = each->count < (each->stop_row - each->first_row) / 8 * 7;
    return is_sparse ? measure_members(self, lane, each, error) : SF_OK;
}

static size_t count_piece_groups(void *context)
{
    return sf_ceil_div(((sf_window_read *)context)->pieces.count, PIECES_AT_ONCE);
}

static sf_result measure_pieces(void *context, size_t lane_number, size_t group, sf_error *error)
{
    sf_window_read *self = context;
    read_lane *lane = &self->scratch[lane_number];
    sf_slice left = sf_slice_of(group, PIECES_AT_ONCE, self->pieces.count);
    sf_result result = SF_OK;
    while (result == SF_OK && left.first < left.stop)
        result = measure_piece(self, lane, &self->pieces.at[left.first++], error);
    return sf_tracker_explain(&lane->tracker, result, error);
}

/* ---- Blocks ---- */

static piece_run next_run(const sf_window_read *self, size_t first)
{
    const sf_block *layout = layout_of(page_of(self, &self->pieces.at[first]));
    piece_run run = {.first = first, .stop = first};
    size_t per_record =
        (layout->varying ? sizeof(uint32_t) : 0) + (self->is_numbered ? sizeof(uint64_t) : 0);
    for (; run.stop < sf_min(first + RUN_PIECES, self->pieces.count) && run.bytes < RUN_BYTES;
         run.stop++) {
        const piece *each = &self->pieces.at[run.stop];
        const sf_block *own = layout_of(page_of(self, each));
        if (own != layout && !sf_layout_equal(own, layout))
            break;
        run.records += each->count;
        run.bytes += each->bytes + each->count * per_record;
    }
    run.bytes = sf_round_up(run.bytes + sf_layout_bytes(layout) + sizeof(uint32_t) + SF_CACHE_LINE +
                                SF_BLOCK_SLACK,
                            SF_CACHE_LINE);
    return run;
}

static sf_result place_blocks(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_window_read *self = context;
    piece_run run = {0};
    while (run.stop < self->pieces.count) {
        uint64_t at = run.at + run.bytes;
        run = next_run(self, run.stop);
        run.at = at;
        if (run.bytes > UINT32_MAX)
            return sf_fail(error, SF_LIMIT, "a slice's records take 4 GiB");
        if (!sf_vec_push(&self->runs, run))
            return sf_tracker_explain(&self->tracker, sf_fail_memory(error), error);
    }
    char *memory;
    SF_TRY(self->allocate(self, run.at + run.bytes, &memory, error));
    for (size_t i = 0; i < self->runs.count; i++)
        if (!sf_vec_push(&self->made, (const sf_block *)(memory + self->runs.at[i].at)))
            return sf_fail_memory(error);
    return SF_OK;
}

/* A block that is being filled. */
typedef struct {
    sf_block *block;
    char *records, *end; /* of the room for them */
    uint64_t *numbers;   /* or NULL */
    uint32_t rows, bytes;
} block_output;

/* Appends the rows `first` to `stop` - 1 of those in the lane's data, whose first is `number`. */
static bool keep_rows(block_output *out, const read_lane *lane, uint32_t first, uint32_t stop,
                      uint64_t number)
{
    const sf_block *block = out->block;
    const uint32_t *ends = lane->ends.at;
    uint32_t start = !block->varying ? first * block->stride : first ? ends[first - 1] : 0;
    uint32_t bytes = (block->varying ? ends[stop - 1] : stop * block->stride) - start;
    if (bytes > (size_t)(out->end - out->records) - out->bytes ||
        stop - first > block->records - out->rows)
        return false;
    memcpy(out->records + out->bytes, lane->data.at + start, bytes);
    uint32_t *offsets = sf_block_offsets(block) + out->rows + 1;
    for (uint32_t row = first; block->varying && row < stop; row++)
        *offsets++ = out->bytes + ends[row] - start;
    for (uint32_t row = first; out->numbers && row < stop; row++)
        out->numbers[out->rows + row - first] = number + row;
    out->rows += stop - first;
    out->bytes += bytes;
    return true;
}

/* Keeps the piece's members among the page's rows `loaded`, which are in the lane's data. */
static bool keep_members(const sf_window_read *self, const read_lane *lane, const piece *each,
                         sf_slice loaded, block_output *out)
{
    const sf_disk *disk = self->rows.disk;
    uint64_t number = sf_disk_before(disk, disk->splits->count)[each->page] + loaded.first;
    uint32_t row = (uint32_t)(sf_max(each->first_row, loaded.first) - loaded.first);
    uint32_t stop = (uint32_t)(sf_min(each->stop_row, loaded.stop) - loaded.first);
    if (sf_disk_rows_are_all(&self->rows))
        return keep_rows(out, lane, row, stop, number);
    const uint8_t *marks = lane->marks.at + loaded.first, *found;
    while ((found = memchr(marks + row, 1, stop - row))) {
        uint32_t first = (uint32_t)(found - marks);
        found = memchr(found, 0, stop - first);
        row = found ? (uint32_t)(found - marks) : stop;
        if (!keep_rows(out, lane, first, row, number))
            return false;
    }
    return true;
}

/* Reads and checks `count` ranges, which follow `before` and have that many rows. */
static sf_result load_ranges(const sf_window_read *self, read_lane *lane, const piece *each,
                             const sf_index_range *before, size_t count, size_t rows,
                             sf_error *error)
{
    sf_disk_page page = page_of(self, each);
    const sf_block *layout = layout_of(page);
    uint64_t at = page.stored->records_at + before->end, bytes = before[count].end - before->end;
    if (!sf_vec_reserve(&lane->data, bytes + 1) ||
        !sf_vec_reserve(&lane->ends, layout->varying ? rows : 1))
        return sf_fail_memory(error);
    if (!sf_read_at(page.file->entry.reader.fd, lane->data.at, bytes, at))
        return fail_damaged(self, each, "it is cut off or cannot be read", error);
    for (const sf_index_range *range = before + 1; range <= before + count; range++) {
        uint32_t start = range[-1].end - before->end;
        if (sf_index_checksum(lane->data.at + start, range->end - range[-1].end, at + start) !=
            range->checksum)
            return fail_damaged(self, each, "some records fail their checksum", error);
    }
    bool is_whole = layout->varying
                        ? sf_records_find_ends(layout, lane->data.at, bytes, rows, lane->ends.at)
                        : rows * layout->stride == bytes;
    return is_whole ? SF_OK : fail_damaged(self, each, "a record is out of place", error);
}

static sf_result read_piece(const sf_window_read *self, read_lane *lane, const piece *each,
                            block_output *out, sf_error *error)
{
    const sf_index_page *page = page_of(self, each).stored;
    SF_TRY(read_ranges(self, lane, each, error));
    if (!sf_disk_rows_are_all(&self->rows))
        SF_TRY(mark_members(self, lane, each, error));
    const sf_index_range *before = lane->ranges.at, *last = before + lane->ranges.count - 1;
    sf_slice loaded = {.stop =
                           (uint64_t)(each->first_row / page->range_records) * page->range_records};
    for (size_t count; before < last; before += count) {
        for (count = 1; before + count < last && before[count].end - before->end < READ_BYTES;)
            count++;
        loaded = (sf_slice){loaded.stop,
                            sf_min(loaded.stop + count * page->range_records, page->records)};
        SF_TRY(load_ranges(self, lane, each, before, count, loaded.stop - loaded.first, error));
        if (!keep_members(self, lane, each, loaded, out))
            return fail_damaged(self, each, "a record is out of place", error);
    }
    return SF_OK;
}

static block_output open_block(const sf_window_read *self, size_t nth)
{
    const piece_run *run = &self->runs.at[nth];
    const sf_block *layout = layout_of(page_of(self, &self->pieces.at[run->first]));
    sf_block *block = memcpy((sf_block *)self->made.at[nth], layout, sf_layout_bytes(layout));
    memcpy(sf_block_largest(block), sf_block_largest(self->layout),
           block->fields[SF_IDS] * sizeof(uint64_t));
    block->records = run->records;
    block->bytes = (uint32_t)run->bytes;
    sf_layout_settle(block);
    if (block->varying)
        sf_block_offsets(block)[0] = 0;
    uint64_t *numbers =
        (uint64_t *)((char *)block + run->bytes) - (self->is_numbered ? run->records : 0);
    return (block_output){.block = block,
                          .records = (char *)block + block->records_at,
                          .end = (char *)numbers - SF_BLOCK_SLACK,
                          .numbers = self->is_numbered ? numbers : NULL};
}

static size_t count_runs(void *context)
{
    return ((sf_window_read *)context)->runs.count;
}

/* The advice puts all of the block's reads in the disk's queue at once. */
static sf_result fill_block(void *context, size_t lane_number, size_t nth, sf_error *error)
{
    sf_window_read *self = context;
    read_lane *lane = &self->scratch[lane_number];
    const piece *first = self->pieces.at + self->runs.at[nth].first,
                *end = self->pieces.at + self->runs.at[nth].stop;
    for (const piece *each = first; each < end; each++) {
        sf_disk_page page = page_of(self, each);
        if (each->stop_byte > each->first_byte)
            posix_fadvise(page.file->entry.reader.fd,
                          (off_t)(page.stored->records_at + each->first_byte),
                          each->stop_byte - each->first_byte, POSIX_FADV_WILLNEED);
    }
    block_output out = open_block(self, nth);
    for (const piece *each = first; each < end; each++) {
        uint32_t expected = out.rows + each->count;
        SF_TRY(
            sf_tracker_explain(&lane->tracker, read_piece(self, lane, each, &out, error), error));
        if (out.rows != expected)
            return fail_damaged(self, each, "its labels have changed", error);
    }
    return SF_OK;
}

static sf_result index_blocks(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_window_read *self = context;
    return sf_blocks_init(&self->blocks, self->made.at, self->made.count, error);
}

const sf_phase sf_window_read_phases[] = {
    {.work = list_pieces},  {.count = count_piece_groups, .work = measure_pieces},
    {.work = place_blocks}, {.count = count_runs, .work = fill_block},
    {.work = index_blocks}, {0},
};

void sf_window_read_finish(sf_window_read *self)
{
    for (size_t i = 0; self->scratch && i < self->lanes; i++) {
        read_lane *lane = &self->scratch[i];
        free(lane->marks.at);
        free(lane->ranges.at);
        free(lane->ends.at);
        free(lane->data.at);
        sf_tracker_clear(&lane->tracker);
    }
    free(self->scratch);
    free(self->pieces.at);
    free(self->runs.at);
    free(self->made.at);
    sf_tracker_clear(&self->tracker);
}
