#include "daemon/kind/disk/outline.h"

#include <stdlib.h>

#include "feature/rewrite.h"

/* The choice of windows and slices is a stored format. It goes by the records alone, so that no
 * limit and no machine changes an order. */
#define LEAST_WINDOW_BYTES SF_MIB
#define MOST_WINDOW_BYTES SF_GIB
#define MOST_SLICE_BYTES (128 * SF_KIB) /* which a solid-state disk reads at its full speed */

enum {
    WINDOWS_IN_EPOCH = 50,
    LEAST_SLICES = 2048, /* twice a common batch */
};

/* ---- Parts ---- */

typedef struct {
    const char *at;
    size_t bytes;
} path_part;

/* What the files of one part have in common: all of the path, its folder, or all up to the end of
 * its NAME=VALUE. `at` is NULL if it has none. */
static path_part part_of(const char *path, const char *within)
{
    size_t bytes = strlen(within);
    if (strcmp(within, "file") == 0)
        return (path_part){path, strlen(path)};
    if (strcmp(within, "folder") == 0)
        return (path_part){path, (size_t)(strrchr(path, '/') - path)};
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        if (strncmp(slash + 1, within, bytes) == 0 && slash[1 + bytes] == '=')
            return (path_part){slash, strcspn(slash + 1, "/") + 1};
    return (path_part){0};
}

sf_result disk_find_parts(disk_pass *self, sf_error *error)
{
    const dataset_config *dataset = self->base.dataset;
    path_part last = {0};
    for (size_t i = 0; dataset->shuffle_within && i < self->base.files.list.count; i++) {
        const char *path = self->base.files.list.at[i].path;
        path_part own = strchr(path, '/') ? part_of(path, dataset->shuffle_within)
                                          : (path_part){path, strlen(path)};
        if (!own.at)
            return sf_fail(
                error, SF_INVALID,
                "datasets.%s.shuffle_within: is file, folder or a partition column, and %s "
                "has no folder '%s=...'",
                dataset->name, path, dataset->shuffle_within);
        bool is_same =
            last.at && own.bytes == last.bytes && memcmp(own.at, last.at, own.bytes) == 0;
        if (!is_same && !sf_vec_push(&self->part_files, i))
            return sf_fail_memory(error);
        last = own;
    }
    return SF_OK;
}

/* ---- Windows ---- */

uint64_t disk_record_bytes(const disk_pass *self)
{
    const sf_index_summary *total = &self->disk.total;
    const sf_block *layout = self->disk.layout;
    uint64_t values = (total->ids * layout->id_bytes + total->other_bytes) / total->records;
    return sf_max(values + (layout->varying ? layout->varying + sizeof(uint32_t) : 0), 1);
}

static sf_slicing choose_slicing(const disk_pass *self)
{
    const dataset_config *dataset = self->base.dataset;
    uint64_t each = disk_record_bytes(self);
    uint64_t window =
        sf_max(self->disk.total.records / WINDOWS_IN_EPOCH + 1, LEAST_WINDOW_BYTES / each);
    window = sf_max(sf_min(window, MOST_WINDOW_BYTES / each), 1);
    return (sf_slicing){.window = dataset->shuffle_window ? dataset->shuffle_window : window,
                        .slice = dataset->shuffle_slice ? dataset->shuffle_slice
                                                        : sf_max(MOST_SLICE_BYTES / each, 1),
                        .least_slices = dataset->shuffle_slice ? 1 : LEAST_SLICES};
}

/* ---- Records as they are served ---- */

typedef struct {
    const pass *base;
    sf_block_visitor *visitor;
    void *context;
} fitted_visit;

static sf_result visit_with(const fitted_visit *visit, sf_listed_block listed, sf_arrays *arrays,
                            sf_builder *builder, sf_bytes *memory, sf_error *error)
{
    const pass *base = visit->base;
    size_t bytes;
    SF_TRY(sf_block_finish(listed.block, (sf_record_choice){0}, &base->fit.applier,
                           base->dataset->features.kept, arrays, builder, error));
    SF_TRY(sf_builder_measure(builder, &bytes, error));
    if (!sf_vec_reserve(memory, bytes))
        return sf_fail_memory(error);
    sf_builder_seal(builder, (sf_block *)memory->at);
    listed.block = (const sf_block *)memory->at;
    return visit->visitor(visit->context, &listed, error);
}

static sf_result apply_fit(void *context, const sf_listed_block *listed, sf_error *error)
{
    const pass *base = ((const fitted_visit *)context)->base;
    sf_tracker tracker = sf_tracker_of(base->daemon->pool, SF_BUFFERS);
    sf_arrays arrays = sf_arrays_of(&tracker.growth_hook);
    sf_bytes memory = {.growth_hook = &tracker.growth_hook};
    sf_builder *builder = sf_builder_new(&base->dataset->schema, &tracker.growth_hook);
    sf_result result = builder ? visit_with(context, *listed, &arrays, builder, &memory, error)
                               : sf_fail_memory(error);
    result = sf_tracker_explain(&tracker, result, error);
    sf_builder_free(builder);
    sf_arrays_free(&arrays);
    free(memory.at);
    sf_tracker_clear(&tracker);
    return result;
}

static sf_result visit_fitted(const sf_block_list *list, size_t nth, sf_block_visitor *visitor,
                              void *context, sf_error *error)
{
    const disk_pass *self = list->of;
    return self->parsed.visit(&self->parsed, nth, apply_fit,
                              &(fitted_visit){&self->base, visitor, context}, error);
}

/* A fitted slot's stored values are not its ids, so they give it no largest. */
static sf_result outline_records(disk_pass *self, sf_error *error)
{
    const sf_fitted_slots *fitted = &self->base.dataset->features.fitted;
    const sf_block *stored = self->disk.layout;
    sf_block *layout = self->outline.layout = malloc(sf_layout_bytes(stored));
    if (!layout)
        return sf_fail_memory(error);
    memcpy(layout, stored, sf_layout_bytes(stored));
    for (size_t i = 0; i < fitted->count; i++)
        if (sf_fitted_slot_of(fitted, i)->kind == SF_IDS)
            sf_block_largest(layout)[sf_fitted_slot_of(fitted, i)->field] = 0;
    self->outline.records = self->disk.total.records;
    self->outline.digest = self->disk.total.digest;
    sf_block_list *served = &self->features.records;
    *served = self->parsed = sf_disk_blocks(&self->disk);
    if (fitted->count) {
        served->visit = visit_fitted;
        served->of = self;
    }
    return SF_OK;
}

sf_result disk_outline(disk_pass *self, sf_error *error)
{
    pass *base = &self->base;
    const sf_splits *splits = &base->dataset->features.splits;
    SF_TRY(outline_records(self, error));
    self->features.splits = (sf_split_step){.splits = splits};
    for (size_t set = 0; set <= splits->count; set++)
        self->features.splits.members.of[set].count =
            sf_disk_before(&self->disk, set)[self->disk.total.pages];
    self->slicing = choose_slicing(self);
    base->records = self->outline.records;
    base->layout = self->outline.layout;
    base->fingerprint = sf_blocks_fingerprint(&self->outline) +
                        (base->fit.stored ? base->fit.stored->fit.header->checksum : 0);
    self->windows = sf_window_cache_new(base->daemon->passes->disk_workers, base->layout);
    return self->windows ? SF_OK : sf_fail_memory(error);
}
