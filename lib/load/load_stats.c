#include "load/load_stats.h"

#include <inttypes.h>
#include <stdlib.h>

static sf_result charge(sf_load_stats *load_stats, uint64_t bytes, sf_error *error)
{
    SF_TRY(sf_pool_charge(load_stats->pool, SF_FILES, bytes, error));
    load_stats->charged += bytes;
    return SF_OK;
}

sf_result sf_load_stats_open(sf_load_stats *load_stats, const sf_files *files, size_t extra_bytes,
                             sf_pool *pool, sf_error *error)
{
    *load_stats = (sf_load_stats){.pool = pool};
    SF_TRY(charge(load_stats, files->list.count * (sizeof(sf_parse_stats) + extra_bytes), error));
    if (!(load_stats->file_stats = calloc(files->list.count, sizeof(sf_parse_stats))))
        return sf_fail_memory(error);
    load_stats->files = files;
    return SF_OK;
}

sf_result sf_load_stats_add(sf_load_stats *load_stats, size_t file, const sf_parse_stats *next,
                            sf_error *error)
{
    sf_parse_stats numbers = *next, *stats = &load_stats->file_stats[file];
    size_t kept = stats->bad.capacity;
    numbers.bad.count = 0;
    if (!sf_parse_stats_append(stats, next) || !sf_parse_stats_append(&load_stats->total, &numbers))
        return sf_fail_memory(error);
    if (stats->bad.capacity == kept)
        return SF_OK;
    return charge(load_stats, (stats->bad.capacity - kept) * sizeof(sf_bad_line), error);
}

/* Only the total keeps repairs and units: there may be a million files. */
void sf_load_stats_close_file(sf_load_stats *load_stats, size_t file, bool was_cached,
                              bool is_now_cached, const sf_error *warning)
{
    sf_parse_stats *stats = &load_stats->file_stats[file];
    free(stats->value_stats.at);
    stats->value_stats = (__typeof__(stats->value_stats)){0};
    free(stats->units.at);
    stats->units = (__typeof__(stats->units)){0};
    load_stats->files_read++;
    load_stats->cache.hits += was_cached;
    load_stats->cache.written += is_now_cached;
    load_stats->cache.warnings += warning->result != SF_OK;
    if (warning->result != SF_OK)
        load_stats->cache.last_warning = *warning;
}

void sf_load_stats_discard(sf_load_stats *load_stats, size_t file)
{
    sf_parse_stats *discarded = &load_stats->file_stats[file];
    sf_parse_stats_subtract(&load_stats->total, discarded);
    sf_parse_stats_free(discarded);
}

void sf_load_stats_free(sf_load_stats *load_stats)
{
    for (size_t i = 0; i < load_stats->files_opened; i++)
        sf_parse_stats_free(&load_stats->file_stats[i]);
    sf_parse_stats_free(&load_stats->total);
    free(load_stats->file_stats);
    sf_pool_refund(load_stats->pool, SF_FILES, load_stats->charged);
    *load_stats = (sf_load_stats){0};
}

void sf_load_stats_blame(const sf_load_stats *load_stats, uint64_t allowed, sf_error *error)
{
    for (size_t i = 0; i < load_stats->files_opened; i++) {
        if (load_stats->file_stats[i].bad.count == 0)
            continue;
        const sf_bad_line *bad = load_stats->file_stats[i].bad.at;
        sf_error_set(error, SF_DATA, "%s:%" PRIu64 ": %s", load_stats->files->list.at[i].path,
                     bad->line, bad->reason);
        break;
    }
    if (allowed)
        sf_error_within(error, "more than max_bad_lines (%" PRIu64 ") lines are bad; the first",
                        allowed);
}

sf_result sf_load_stats_refuse_empty(const sf_load_stats *load_stats, sf_error *error)
{
    const sf_parse_stats *total = &load_stats->total;
    if (total->records)
        return SF_OK;
    if (total->rejected) {
        sf_load_stats_blame(load_stats, 0, error);
        sf_error_within(error, "no records: %" PRIu64 " lines are bad; the first", total->rejected);
        return SF_DATA;
    }
    if (total->sampled_out || total->no_ids)
        return sf_fail(error, SF_DATA,
                       "no records: %" PRIu64 " were sampled out, and %" PRIu64 " had no ids",
                       total->sampled_out, total->no_ids);
    return sf_fail(error, SF_DATA, "no records: %s%s gave %" PRIu64 " blank lines and %s",
                   load_stats->files->list.at[0].path,
                   load_stats->files->list.count > 1 ? " and the other files" : "", total->blank,
                   total->headers ? "a header" : "nothing else");
}
