#include "pass/ledger.h"

#include <inttypes.h>
#include <stdlib.h>

bool sf_ledger_open(sf_ledger *ledger, const sf_files *files)
{
    sf_tally *tallies = calloc(files->list.count, sizeof *tallies);
    if (tallies)
        *ledger = (sf_ledger){files, tallies};
    return tallies != NULL;
}

bool sf_ledger_add(sf_ledger *ledger, size_t file, const sf_tally *next)
{
    sf_tally numbers = *next;
    numbers.bad.count = 0;
    return sf_tally_append(&ledger->tallies[file], next) &&
           sf_tally_append(&ledger->total, &numbers);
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
    ledger->cache.warnings += warning != NULL;
    if (warning)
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
    for (size_t i = 0; ledger->tallies && i < ledger->files->list.count; i++)
        sf_tally_free(&ledger->tallies[i]);
    sf_tally_free(&ledger->total);
    free(ledger->tallies);
    *ledger = (sf_ledger){0};
}

void sf_ledger_blame(const sf_ledger *ledger, uint64_t allowed, sf_error *error)
{
    for (size_t i = 0; i < ledger->files->list.count; i++) {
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
