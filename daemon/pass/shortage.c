#include "daemon/pass/shortage.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

/* What the steps after reading take at their peak. Keys and a graph's nodes are not known until
 * they are counted, so every id is taken to be new. */
enum {
    GROUPING_BYTES = 40, /* for each record */
    KEYS_GROWTH = 24,    /* for each byte of records */
    GRAPH_GROWTH = 16,
};

/* Of the files, by bytes or, where they are remote, by count. 0 if it is not known. */
static double share_parsed(const pass *failed, const sf_load_stats *load_stats)
{
    size_t files = failed->files.list.count;
    if (load_stats->files_read == files)
        return 1;
    if (load_stats->parsed_bytes && load_stats->parsed_bytes < failed->files.bytes)
        return (double)load_stats->parsed_bytes / (double)failed->files.bytes;
    return (double)load_stats->files_read / (double)files;
}

static double bytes_of_steps(const pass *failed, double records, double bytes)
{
    const sf_load_spec *load_spec = &failed->load_spec;
    bool merges = load_spec->merge_key.kind != SF_BY_NOTHING;
    bool groups = merges || load_spec->group_key.kind != SF_BY_NOTHING;
    return (groups ? records * GROUPING_BYTES : 0) + (merges ? bytes : 0) +
           (failed->dataset->prepares_keys ? bytes * KEYS_GROWTH : 0) +
           (failed->dataset->graph ? bytes * GRAPH_GROWTH : 0);
}

static void write_need(FILE *out, const pass *failed, const sf_load_stats *load_stats, double share)
{
    double bytes = (double)load_stats->block_bytes / share;
    double steps = bytes_of_steps(failed, (double)load_stats->parsed_records / share, bytes);
    fprintf(out, ", which is %.3g%% of its files; all would take about %s", 100 * share,
            sf_format_size((uint64_t)bytes).text);
    if (steps > 0)
        fprintf(out, ", and up to %s more for %s", sf_format_size((uint64_t)steps).text,
                failed->dataset->graph           ? "the graph"
                : failed->dataset->prepares_keys ? "its keys"
                                                 : "grouping them");
}

/* A stream would parse the same text with the same buffers. */
static void write_advice(FILE *out, const pass *failed, const sf_load_stats *load_stats)
{
    const dataset_config *dataset = failed->dataset;
    bool could_stream = !dataset->graph && !dataset->share.is_on &&
                        dataset->load_spec.merge_key.kind == SF_BY_NOTHING &&
                        dataset->load_spec.group_key.kind == SF_BY_NOTHING;
    if (load_stats->lacked_buffers)
        fputs(
            "; a long line or an archive's window needs those buffers and more: raise memory_limit",
            out);
    else if (could_stream)
        fprintf(out, ": raise memory_limit, or set the dataset's \"mode\": \"stream\"%s",
                dataset->prepares_keys ? ", which has no pass keys" : "");
    else
        fputs(": raise memory_limit, or load fewer files at a time", out);
}

void shortage_explain(const pass *failed, sf_error *error)
{
    const sf_load_stats *load_stats = &failed->contents.sink.load_stats;
    char text[512] = "";
    FILE *out =
        sf_pool_refused(error) && load_stats->files ? fmemopen(text, sizeof text, "w") : NULL;
    if (!out)
        return;
    double share = share_parsed(failed, load_stats);
    fprintf(out, "the load had read %" PRIu64 " records into %s", load_stats->parsed_records,
            sf_format_size(load_stats->block_bytes).text);
    if (share > 0 && load_stats->block_bytes)
        write_need(out, failed, load_stats, share);
    write_advice(out, failed, load_stats);
    fclose(out);
    sf_error_set(error, SF_LIMIT, "%s; %s", error->message, text);
}
