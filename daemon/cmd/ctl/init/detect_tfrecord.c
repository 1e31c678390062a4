#include <stdlib.h>
#include <string.h>

#include "daemon/cmd/ctl/init/detect.h"
#include "daemon/cmd/ctl/init/slots.h"
#include "format/tfrecord/example.h"
#include "format/tfrecord/record.h"

/* Bytes count as strings even if they are all digits: the writer chose their type. */
static void add_values(column_stats *column, sf_line feature)
{
    sf_cell *cells = or_exit(calloc((size_t)(feature.end - feature.start) + 1, sizeof *cells));
    sf_cell_type type = SF_TOKENS;
    size_t count;
    if (sf_feature_decode(feature, feature.start - 1, &type, cells, &count) && count) {
        column_widen(column, type == SF_TOKENS ? STRINGS : type == SF_REALS ? FLOATS : INTEGERS);
        column->in_this_row += (uint32_t)count;
        for (size_t i = 0; type == SF_SIGNED && i < count; i++)
            column->has_non_flag |= cells[i].whole > 1;
    }
    free(cells);
}

static void add_example(sample_stats *stats, sf_line data)
{
    sf_example example = {.rest = data};
    for (sf_named_feature feature; sf_example_next(&example, &feature);) {
        column_stats *column = sample_stats_column(stats, feature.name, -1);
        if (column && !feature.is_list)
            add_values(column, feature.value);
        for (sf_line step;
             column && feature.is_list && sf_feature_list_next(&feature.value, &step);)
            add_values(column, step);
    }
    sample_stats_end_row(stats);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(((const column_stats *)a)->name, ((const column_stats *)b)->name);
}

void detect_tfrecord(sf_chunk sample, json_t *dataset)
{
    sample_stats stats = {.has_no_order = true};
    const char *at = sample.text, *end = at + sample.bytes;
    for (sf_line data; sf_tfrecord_data(at, end, &data); at = data.end + SF_TFRECORD_TRAILER)
        if (sf_tfrecord_data_is_sound(data))
            add_example(&stats, data);
    if (stats.columns.count)
        qsort(stats.columns.at, stats.columns.count, sizeof *stats.columns.at, compare_names);
    set_key(dataset, "format", json_string("tfrecord"));
    add_slots(&stats, dataset);
    sample_stats_free(&stats);
}
