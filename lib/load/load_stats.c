#include "load/load_stats.h"

#include <inttypes.h>
#include <stdlib.h>

static sf_result charge(sf_ledger *ledger, uint64_t bytes, sf_error *error)
{
    SF_TRY(sf_pool_charge(ledger->pool, SF_FILES, bytes, error));
    ledger->charged += bytes;
    return SF_OK;
}

sf_result sf_ledger_open(sf_ledger *ledger, const sf_files *files, size_t extra_bytes,
                         sf_pool *pool, sf_error *error)
{
    *ledger = (sf_ledger){.pool = pool};
    SF_TRY(charge(ledger, files->list.count * (sizeof(sf_tally) + extra_bytes), error));
    if (!(ledger->tallies = calloc(files->list.count, sizeof(sf_tally))))
        return sf_fail_memory(error);
    ledger->files = files;
    return SF_OK;
}

sf_result sf_ledger_add(sf_ledger *ledger, size_t file, const sf_tally *next, sf_error *error)
{
    sf_tally numbers = *next, *tally = &ledger->tallies[file];
    size_t kept = tally->bad.capacity;
    numbers.bad.count = 0;
    if (!sf_tally_append(tally, next) || !sf_tally_append(&ledger->total, &numbers))
        return sf_fail_memory(error);
    if (tally->bad.capacity == kept)
        return SF_OK;
    return charge(ledger, (tally->bad.capacity - kept) * sizeof(sf_bad_line), error);
}

/* Only the total keeps repairs and units: there may be a million files. */
void sf_ledger_close_file(sf_ledger *ledger, size_t file, bool was_cached, bool is_now_cached,
                          const sf_error *warning)
{
    sf_tally *tally = &ledger->tallies[file];
    free(tally->repairs.at);
    tally->repairs = (__typeof__(tally->repairs)){0};
    free(tally->units.at);
    tally->units = (__typeof__(tally->units)){0};
    ledger->files_read++;
    ledger->cache.hits += was_cached;
    ledger->cache.written += is_now_cached;
    ledger->cache.warnings += warning->result != SF_OK;
    if (warning->result != SF_OK)
        ledger->cache.last_warning = *warning;
}

void sf_ledger_strike(sf_ledger *ledger, size_t file)
{
    sf_tally *struck = &ledger->tallies[file];
    sf_tally_subtract(&ledger->total, struck);
    sf_tally_free(struck);
}

void sf_ledger_free(sf_ledger *ledger)
{
    for (size_t i = 0; i < ledger->files_opened; i++)
        sf_tally_free(&ledger->tallies[i]);
    sf_tally_free(&ledger->total);
    free(ledger->tallies);
    sf_pool_refund(ledger->pool, SF_FILES, ledger->charged);
    *ledger = (sf_ledger){0};
}

void sf_ledger_blame(const sf_ledger *ledger, uint64_t allowed, sf_error *error)
{
    for (size_t i = 0; i < ledger->files_opened; i++) {
        if (ledger->tallies[i].bad.count == 0)
            continue;
        const sf_bad_line *bad = ledger->tallies[i].bad.at;
        sf_error_set(error, SF_DATA, "%s:%" PRIu64 ": %s", ledger->files->list.at[i].path,
                     bad->line, bad->reason);
        break;
    }
    if (allowed)
        sf_error_within(error, "more than max_bad_lines (%" PRIu64 ") lines are bad; the first",
                        allowed);
}

sf_result sf_ledger_refuse_empty(const sf_ledger *ledger, sf_error *error)
{
    const sf_tally *total = &ledger->total;
    if (total->records)
        return SF_OK;
    if (total->rejected) {
        sf_ledger_blame(ledger, 0, error);
        sf_error_within(error, "no records: %" PRIu64 " lines are bad; the first", total->rejected);
        return SF_DATA;
    }
    if (total->sampled_out || total->no_ids)
        return sf_fail(error, SF_DATA,
                       "no records: %" PRIu64 " were sampled out, and %" PRIu64 " had no ids",
                       total->sampled_out, total->no_ids);
    return sf_fail(error, SF_DATA, "no records: %s%s gave %" PRIu64 " blank lines and %s",
                   ledger->files->list.at[0].path,
                   ledger->files->list.count > 1 ? " and the other files" : "", total->blank,
                   total->headers ? "a header" : "nothing else");
}
