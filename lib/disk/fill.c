#include "disk/fill.h"

static sf_disk_fill *fill_of(const sf_sink *sink)
{
    return SF_CONTAINER_OF(sink, sf_disk_fill, sink);
}

/* The cache has had the block by now. */
static sf_result keep_nothing(const sf_rewriter *rewriter, const sf_block *block,
                              sf_arrays *scratch, sf_builder *out, sf_error *error)
{
    return SF_OK;
}

static uint64_t room(const sf_sink *sink)
{
    return UINT64_MAX;
}

static bool skips_file(const sf_sink *sink, size_t nth)
{
    const sf_disk_file *file = &fill_of(sink)->disk->files[nth];
    return file->entry.reader.index || file->is_busy;
}

static void end(sf_sink *sink, const sf_error *outcome)
{
    sf_disk_fill *self = fill_of(sink);
    for (size_t i = 0; i < self->disk->list->list.count; i++)
        self->disk->files[i].parses += !skips_file(sink, i);
    self->outcome = *outcome;
    pthread_mutex_lock(&self->lock);
    sf_loader_free(self->loader);
    self->loader = NULL;
    pthread_mutex_unlock(&self->lock);
    sf_workers_submit(self->workers, self->done);
}

sf_result sf_disk_fill_start(sf_disk_fill *self, const sf_resources *shared, sf_task *done,
                             sf_error *error)
{
    static const sf_rewriter rewriter = {keep_nothing};
    sf_resources unmapped = *shared;
    sf_load_spec spec = *self->disk->spec;
    unmapped.maps = NULL;
    spec.rewriter = &rewriter;
    spec.may_be_empty = spec.cache.is_required = true;
    self->workers = shared->workers;
    self->done = done;
    pthread_mutex_lock(&self->lock);
    sf_disk_fill_free(self);
    self->sink = (sf_sink){
        .room = room, .end = end, .skips_file = skips_file, .lock = &self->lock, .streaming = true};
    sf_result result =
        sf_loader_start(&unmapped, &spec, self->disk->list, sf_workers_count(shared->workers),
                        &self->sink, &self->loader, error);
    pthread_mutex_unlock(&self->lock);
    return result;
}

void sf_disk_fill_cancel(sf_disk_fill *self)
{
    pthread_mutex_lock(&self->lock);
    if (self->loader)
        sf_loader_cancel(self->loader);
    pthread_mutex_unlock(&self->lock);
}

static sf_result add_up(const sf_disk *disk, sf_load_stats *all, sf_error *error)
{
    SF_TRY(sf_load_stats_open(all, disk->list, 0, disk->pool, error));
    all->files_opened = all->first_unread = disk->list->list.count;
    all->stored_bytes = disk->list->bytes;
    for (size_t i = 0; i < disk->list->list.count; i++) {
        const sf_disk_file *file = &disk->files[i];
        sf_parse_stats own = {0};
        sf_result result = sf_cache_file_stats(&file->entry.reader, &own)
                               ? sf_load_stats_add(all, i, &own, error)
                               : sf_fail_memory(error);
        sf_parse_stats_free(&own);
        SF_TRY(result);
        sf_load_stats_close_file(all, i, !file->parses, file->parses, &(sf_error){0});
    }
    return SF_OK;
}

sf_result sf_disk_fill_total(sf_disk_fill *self, sf_error *error)
{
    const sf_disk *disk = self->disk;
    sf_load_stats all = {0}, parsed = self->sink.load_stats;
    sf_result result = add_up(disk, &all, error);
    all.time = parsed.time;
    all.retries = parsed.retries;
    all.last_retry = parsed.last_retry;
    all.cache.warnings = parsed.cache.warnings + disk->repairs;
    all.cache.last_warning = disk->repairs ? disk->last_damage : parsed.cache.last_warning;
    pthread_mutex_lock(&self->lock);
    self->sink.load_stats = all;
    pthread_mutex_unlock(&self->lock);
    sf_load_stats_free(&parsed);
    SF_TRY(result);
    if (all.total.rejected > disk->spec->max_bad_lines) {
        sf_load_stats_blame(&all, disk->spec->max_bad_lines, error);
        return SF_DATA;
    }
    SF_TRY(sf_parser_check_total(disk->spec->schema, &disk->spec->format_spec, &all.total, error));
    return sf_load_stats_refuse_empty(&all, error);
}

void sf_disk_fill_free(sf_disk_fill *self)
{
    sf_load_stats_free(&self->sink.load_stats);
}
