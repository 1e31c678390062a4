#include "load/load_stats.h"

#include <inttypes.h>
#include <stdlib.h>

static sf_result charge(sf_load_stats *self, uint64_t bytes, sf_error *error)
{
    SF_TRY(sf_pool_charge(self->pool, SF_FILES, bytes, error));
    self->charged += bytes;
    return SF_OK;
}

sf_result sf_load_stats_open(sf_load_stats *self, const sf_files *files, size_t extra_bytes,
                             sf_pool *pool, sf_error *error)
{
    *self = (sf_load_stats){.pool = pool};
    SF_TRY(charge(self, files->list.count * (sizeof(sf_parse_stats) + extra_bytes), error));
    if (!(self->file_stats = calloc(files->list.count, sizeof(sf_parse_stats))))
        return sf_fail_memory(error);
    self->files = files;
    return SF_OK;
}

sf_result sf_load_stats_add(sf_load_stats *self, size_t file, const sf_parse_stats *next,
                            sf_error *error)
{
    sf_parse_stats numbers = *next, *stats = &self->file_stats[file];
    size_t kept = stats->bad.capacity;
    numbers.bad.count = 0;
    if (!sf_parse_stats_append(stats, next) || !sf_parse_stats_append(&self->total, &numbers))
        return sf_fail_memory(error);
    if (stats->bad.capacity == kept)
        return SF_OK;
    return charge(self, (stats->bad.capacity - kept) * sizeof(sf_bad_line), error);
}

/* Only the total keeps value statistics and units: there may be a million files. */
void sf_load_stats_close_file(sf_load_stats *self, size_t file, bool was_cached, bool is_now_cached,
                              const sf_error *warning)
{
    sf_parse_stats *stats = &self->file_stats[file];
    free(stats->value_stats.at);
    stats->value_stats = (__typeof__(stats->value_stats)){0};
    free(stats->units.at);
    stats->units = (__typeof__(stats->units)){0};
    self->files_read++;
    self->cache.hits += was_cached;
    self->cache.written += is_now_cached;
    self->cache.warnings += warning->result != SF_OK;
    if (warning->result != SF_OK)
        self->cache.last_warning = *warning;
}

void sf_load_stats_add_incidents(sf_load_stats *sum, const sf_load_stats *later)
{
    sum->retries += later->retries;
    sum->cache.hits += later->cache.hits;
    sum->cache.written += later->cache.written;
    sum->cache.warnings += later->cache.warnings;
    if (later->retries)
        sum->last_retry = later->last_retry;
    if (later->cache.warnings)
        sum->cache.last_warning = later->cache.last_warning;
}

void sf_load_stats_discard(sf_load_stats *self, size_t file)
{
    sf_parse_stats *discarded = &self->file_stats[file];
    sf_parse_stats_subtract(&self->total, discarded);
    sf_parse_stats_free(discarded);
}

void sf_load_stats_free(sf_load_stats *self)
{
    for (size_t i = 0; i < self->files_opened; i++)
        sf_parse_stats_free(&self->file_stats[i]);
    sf_parse_stats_free(&self->total);
    free(self->file_stats);
    sf_pool_refund(self->pool, SF_FILES, self->charged);
    *self = (sf_load_stats){0};
}

void sf_load_stats_blame(const sf_load_stats *self, uint64_t allowed, sf_error *error)
{
    for (size_t i = 0; i < self->files_opened; i++) {
        if (self->file_stats[i].bad.count == 0)
            continue;
        const sf_bad_line *bad = self->file_stats[i].bad.at;
        sf_error_set(error, SF_DATA, "%s:%" PRIu64 ": %s", self->files->list.at[i].path, bad->line,
                     bad->reason);
        break;
    }
    if (allowed)
        sf_error_within(error, "more than max_bad_lines (%" PRIu64 ") lines are bad; the first",
                        allowed);
}

sf_result sf_load_stats_refuse_empty(const sf_load_stats *self, sf_error *error)
{
    const sf_parse_stats *total = &self->total;
    if (total->records)
        return SF_OK;
    if (total->rejected) {
        sf_load_stats_blame(self, 0, error);
        sf_error_within(error, "no records: %" PRIu64 " lines are bad; the first", total->rejected);
        return SF_DATA;
    }
    if (total->filtered)
        return sf_fail(error, SF_DATA, "no records: %" PRIu64 " were filtered out",
                       total->filtered);
    if (total->sampled_out || total->no_ids)
        return sf_fail(error, SF_DATA,
                       "no records: %" PRIu64 " were sampled out, and %" PRIu64 " had no ids",
                       total->sampled_out, total->no_ids);
    return sf_fail(error, SF_DATA, "no records: %s%s gave %" PRIu64 " blank lines and %s",
                   self->files->list.at[0].path,
                   self->files->list.count > 1 ? " and the other files" : "", total->blank,
                   total->headers ? "a header" : "nothing else");
}
