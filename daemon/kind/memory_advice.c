#include "daemon/kind/memory_advice.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "daemon/pass/pass_internal.h"

#define GROUPING_BYTES 40 /* for each record */

/* Keys are not known until they are counted, so every id is taken to be new. */
static const step_cost keys_cost = {.purpose = "its keys", .growth = 24};

/* Of the files, by bytes or, where they are remote, by count. 0 if it is not known. */
static double fraction_parsed(const sf_files *files, const sf_load_stats *stats)
{
    if (stats->files_read == files->list.count)
        return 1;
    if (stats->parsed_bytes && stats->parsed_bytes < files->bytes)
        return (double)stats->parsed_bytes / (double)files->bytes;
    return (double)stats->files_read / (double)files->list.count;
}

static bool groups(const sf_load_spec *spec)
{
    return spec->merge_key.kind != SF_BY_NOTHING || spec->group_key.kind != SF_BY_NOTHING;
}

static void write_need(FILE *out, const pass *failed, const sf_load_stats *stats,
                       const step_cost *cost, double fraction)
{
    double records = (double)stats->parsed_records / fraction;
    double bytes = (double)stats->block_bytes / fraction;
    double steps = cost ? bytes * cost->growth : 0;
    if (groups(&failed->load_spec))
        steps += records * GROUPING_BYTES;
    if (failed->load_spec.merge_key.kind != SF_BY_NOTHING)
        steps += bytes;
    fprintf(out, ", which is %.3g%% of its files; all would take about %s", 100 * fraction,
            sf_format_size((uint64_t)bytes).text);
    if (steps > 0)
        fprintf(out, ", and up to %s more for %s", sf_format_size((uint64_t)steps).text,
                cost ? cost->purpose : "grouping them");
}

static bool could_be_on_disk(const pass *failed)
{
    const dataset_config *dataset = failed->dataset;
    const feature_config *features = &dataset->features;
    return dataset_can(dataset, CAN_GROUP) && !failed->frame && !dataset->share.is_on &&
           !groups(&dataset->load_spec) && !features->downsampling.is_on &&
           !features->groups.is_on && !features->side_keys.count;
}

static void write_advice(FILE *out, const pass *failed, const sf_load_stats *stats)
{
    if (stats->lacked_buffers) { /* every mode would parse the same text with the same buffers */
        fputs("; a long line or an archive's window needs those buffers and more: raise "
              "memory_limit",
              out);
    } else if (could_be_on_disk(failed)) {
        const feature_config *features = &failed->dataset->features;
        fputs(": raise memory_limit, or give the dataset a \"cache\" and \"mode\": \"disk\"", out);
        if (!failed->dataset->prepares_keys && !features->histories.count &&
            !features->splits.count)
            fputs(", or \"mode\": \"stream\"", out);
    } else {
        fputs(": raise memory_limit, or load fewer files at a time", out);
    }
}

void memory_advice_append(const pass *failed, const sf_load_stats *stats, const step_cost *cost,
                          sf_error *error)
{
    char text[512] = "";
    FILE *out = stats->files ? fmemopen(text, sizeof text, "w") : NULL;
    if (!out)
        return;
    if (!cost && failed->dataset->prepares_keys)
        cost = &keys_cost;
    double fraction = fraction_parsed(&failed->files, stats);
    fprintf(out, "the load had read %" PRIu64 " records into %s", stats->parsed_records,
            sf_format_size(stats->block_bytes).text);
    if (fraction > 0 && stats->block_bytes)
        write_need(out, failed, stats, cost, fraction);
    write_advice(out, failed, stats);
    fclose(out);
    sf_error_set(error, SF_LIMIT, "%s; %s", error->message, text);
}
