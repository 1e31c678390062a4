#include "disk/steps.h"

#include <stdlib.h>

#include "base/file_io.h"
#include "base/socket.h"
#include "cache/misread.h"
#include "feature/rewrite.h"

/* What one lane needs to visit one block. */
typedef struct {
    void *step;
    size_t lane, nth;
} visit;

/* ---- Projecting ---- */

static size_t count_source_blocks(void *context)
{
    return ((sf_projection_step *)context)->source.count;
}

static sf_result keep_wanted(void *context, const sf_listed_block *listed, sf_error *error)
{
    const visit *own = context;
    sf_projection_step *self = own->step;
    sf_lane_scratch *lane = &self->scratch.lanes[own->lane];
    sf_result result = sf_block_finish(listed->block, (sf_record_choice){0}, NULL, self->wanted,
                                       &lane->arrays, lane->builder, error);
    SF_TRY(sf_tracker_explain(&lane->tracker, result, error));
    return sf_builder_seal_into(lane->builder, &self->data->new_arenas[own->lane],
                                &self->blocks[own->nth], error);
}

static sf_result project(void *context, size_t lane, size_t nth, sf_error *error)
{
    sf_projection_step *self = context;
    return self->source.visit(&self->source, nth, keep_wanted, &(visit){self, lane, nth}, error);
}

static sf_result hand_over(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_projection_step *self = context;
    return sf_pass_data_replace(self->data, self->blocks, self->source.count, error);
}

static sf_result next_of_projection(sf_pass_step *step, sf_pass_data *data, unsigned iteration,
                                    sf_step_work *work, sf_error *error)
{
    static const sf_phase phases[] = {
        {.count = count_source_blocks, .work = project}, {.work = hand_over}, {0}};
    sf_projection_step *self = SF_CONTAINER_OF(step, sf_projection_step, step);
    if (iteration > 0)
        return SF_OK;
    self->data = data;
    self->source = sf_disk_blocks(self->disk);
    SF_TRY(sf_step_scratch_open(&self->scratch, data, error));
    if (!(self->blocks = calloc(self->source.count + 1, sizeof(sf_block *))))
        return sf_fail_memory(error);
    *work = (sf_step_work){phases, self, self->scratch.count};
    return SF_OK;
}

static void finish_projection(sf_pass_step *step, sf_pass_data *data, bool succeeded)
{
    sf_projection_step *self = SF_CONTAINER_OF(step, sf_projection_step, step);
    sf_step_scratch_close(&self->scratch);
    free(self->blocks);
}

sf_projection_step sf_projection_step_of(const sf_disk *disk, const bool *wanted)
{
    static const sf_pass_step_ops ops = {next_of_projection, finish_projection};
    return (sf_projection_step){.step.ops = &ops, .disk = disk, .wanted = wanted};
}

/* ---- Indexing. Each iteration opens indexes up to one that is lacking, and builds that. ---- */

struct sf_block_start {
    uint64_t record, page;
};

static sf_disk_file *file_of(const sf_index_step *self)
{
    return &self->disk->files[self->file];
}

static size_t count_blocks(void *context)
{
    const sf_index_step *self = context;
    return self->is_building ? file_of(self)->entry.reader.index->blocks : 0;
}

static void stop_building(sf_index_step *self)
{
    sf_atomic_file_discard(&self->output);
    sf_close(&self->fd);
    sf_index_writer_close(&self->writer);
    free(self->starts);
    self->starts = NULL;
    self->is_building = false;
}

static sf_result blame(const sf_index_step *self, sf_result result, sf_error *error)
{
    if (result != SF_OK)
        sf_error_within(error, "%s is not indexed in %s",
                        self->disk->list->list.at[self->file].path, self->disk->dir.folder);
    return result;
}

static sf_result find_lacking(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_index_step *self = context;
    sf_disk *disk = self->disk;
    sf_result result = sf_disk_find_indexes(disk, &self->file, &self->spec, error);
    if (result == SF_OK)
        result = sf_disk_assemble(disk, error);
    self->blocks = sf_disk_blocks(disk);
    if (result != SF_NOT_FOUND)
        return result;
    if (!self->labels->at && sf_splits_need_all_records(disk->splits))
        return sf_fail(error, SF_PENDING, "an index has gone since it was looked for");
    char path[SF_CACHE_PATH_BYTES], part[SF_CACHE_PATH_BYTES];
    const uint64_t *name = file_of(self)->index_name;
    sf_atomic_file_options options = {
        .part = sf_cache_path(disk->dir.folder, name, SF_PART_SUFFIX, part),
        .mode = S_IRUSR | S_IWUSR};
    result = sf_atomic_file_open(&self->output,
                                 sf_cache_path(disk->dir.folder, name, SF_INDEX_SUFFIX, path),
                                 options, &self->fd);
    if (result == SF_PENDING)
        return sf_fail(error, SF_PENDING, "another load is writing %s", path);
    if (result != SF_OK)
        return blame(self, sf_fail_errno(error, "cannot create a file"), error);
    self->is_building = true;
    self->starts = calloc(count_blocks(self) + 1, sizeof *self->starts);
    return self->starts ? SF_OK : sf_fail_memory(error);
}

/* The count is not trusted until its block has been checked. */
static sf_result read_count(void *context, size_t lane, size_t nth, sf_error *error)
{
    sf_index_step *self = context;
    const sf_cache_file_reader *reader = &file_of(self)->entry.reader;
    sf_block header;
    if (!sf_read_at(reader->fd, &header, sizeof header, reader->blocks[nth].at))
        return sf_disk_fail_damaged(self->disk, file_of(self), "a block is cut off", error);
    self->starts[nth + 1] = (struct sf_block_start){
        header.records, sf_index_count_pages(header.records, self->spec.splits)};
    return SF_OK;
}

static sf_result open_writer(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_index_step *self = context;
    size_t count = count_blocks(self);
    if (!self->is_building)
        return SF_OK;
    for (size_t i = 0; i < count; i++) {
        self->starts[i + 1].record += self->starts[i].record;
        self->starts[i + 1].page += self->starts[i].page;
    }
    if (self->labels->at &&
        file_of(self)->first_record + self->starts[count].record > self->labelled)
        return sf_disk_fail_damaged(self->disk, file_of(self), "a block's header has changed",
                                    error);
    return sf_index_writer_open(&self->writer, self->fd, self->spec, self->starts[count].page,
                                error);
}

static bool label_here(const sf_index_step *self, const sf_block *block, uint64_t first,
                       sf_arrays *arrays, sf_bytes *out)
{
    const sf_splits *splits = self->disk->splits;
    if (!sf_vec_reserve(out, sf_max(block->records, 1)))
        return false;
    uint8_t *labels = memset(out->at, SF_NO_SPLIT, block->records);
    for (uint32_t row = 0; row < block->records; row += SF_ARRAY_ROWS) {
        if (!sf_arrays_read_block(arrays, block, row, block->records, self->scratch.wanted))
            return false;
        for (size_t split = 0; split < splits->count; split++)
            sf_split_label(splits, split, arrays, first + row, labels + row);
    }
    return true;
}

static sf_result add_block(void *context, const sf_listed_block *listed, sf_error *error)
{
    const visit *own = context;
    sf_index_step *self = own->step;
    const struct sf_block_start *start = &self->starts[own->nth];
    if (listed->block->records != start[1].record - start->record)
        return sf_disk_fail_damaged(self->disk, file_of(self), "a block's header has changed",
                                    error);
    sf_indexed_block added = {.block = listed->block,
                              .at = file_of(self)->entry.reader.blocks[own->nth].at,
                              .first_page = start->page,
                              .records_after =
                                  self->starts[count_blocks(self)].record - start[1].record};
    uint64_t first = file_of(self)->first_record + start->record;
    sf_lane_scratch *lane = &self->scratch.lanes[own->lane];
    sf_bytes labels = {0}, scratch = {0};
    sf_result result = SF_OK;
    if (self->labels->at)
        added.labels = (const uint8_t *)self->labels->at + first;
    else if (self->spec.splits && label_here(self, listed->block, first, &lane->arrays, &labels))
        added.labels = (const uint8_t *)labels.at;
    else if (self->spec.splits)
        result = sf_tracker_explain(&lane->tracker, sf_fail_memory(error), error);
    if (result == SF_OK)
        result = blame(self, sf_index_writer_add(&self->writer, &added, &scratch, error), error);
    free(labels.at);
    free(scratch.at);
    return result;
}

static sf_result index_block(void *context, size_t lane, size_t nth, sf_error *error)
{
    sf_index_step *self = context;
    return self->blocks.visit(&self->blocks, file_of(self)->first_block + nth, add_block,
                              &(visit){self, lane, nth}, error);
}

static bool may_be_misread(const sf_index_step *self)
{
    const sf_load_spec *spec = self->disk->spec;
    const sf_index_writer *writer = &self->writer;
    bool is_suspect = false;
    for (size_t at = 0; at < writer->layouts.count;
         at += writer->layouts.count / writer->summary.layouts)
        is_suspect |= sf_cache_file_may_be_misread(
            &file_of(self)->entry.reader,
            sf_block_largest((const sf_block *)(writer->layouts.at + at)), spec->schema,
            &spec->format_spec);
    return is_suspect;
}

static sf_result publish(sf_index_step *self, sf_error *error)
{
    SF_TRY(sf_cache_dir_reserve(&self->disk->dir, sf_index_writer_bytes(&self->writer), error));
    SF_TRY(sf_index_writer_seal(&self->writer, error));
    return sf_atomic_file_commit(&self->output) ? SF_OK : sf_fail_errno(error, "cannot rename it");
}

static sf_result end_file(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_index_step *self = context;
    if (!self->is_building)
        return SF_OK;
    if (may_be_misread(self))
        return sf_disk_fail_damaged(self->disk, file_of(self), "it may have been misread", error);
    if (self->last_built == self->file + 1)
        return blame(self, sf_fail(error, SF_DATA, "what was written does not read back"), error);
    self->last_built = self->file + 1;
    SF_TRY(blame(self, publish(self, error), error));
    stop_building(self);
    return SF_OK;
}

static sf_result next_of_index(sf_pass_step *step, sf_pass_data *data, unsigned iteration,
                               sf_step_work *work, sf_error *error)
{
    static const sf_phase phases[] = {
        {.work = find_lacking}, {.count = count_blocks, .work = read_count},
        {.work = open_writer},  {.count = count_blocks, .work = index_block},
        {.work = end_file},     {0}};
    sf_index_step *self = SF_CONTAINER_OF(step, sf_index_step, step);
    if (iteration == 0) {
        self->labelled = data->blocks.records;
        SF_TRY(sf_step_scratch_open(&self->scratch, data, error));
        for (size_t split = 0; split < self->disk->splits->count; split++)
            sf_split_want(self->disk->splits, split, self->scratch.wanted);
    }
    if (!self->disk->is_assembled)
        *work = (sf_step_work){phases, self, self->scratch.count};
    return SF_OK;
}

static void finish_index(sf_pass_step *step, sf_pass_data *data, bool succeeded)
{
    sf_index_step *self = SF_CONTAINER_OF(step, sf_index_step, step);
    stop_building(self);
    sf_step_scratch_close(&self->scratch);
}

sf_index_step sf_index_step_of(sf_disk *disk, const sf_region *labels)
{
    static const sf_pass_step_ops ops = {next_of_index, finish_index};
    return (sf_index_step){.step.ops = &ops, .disk = disk, .labels = labels, .fd = -1};
}
