#include <inttypes.h>

#include "daemon/cmd/ctl/init/detect.h"
#include "daemon/cmd/ctl/init/slots.h"
#include "format/tfrecord/example.h"
#include "format/tfrecord/record.h"

/* The writer chose each feature's type, so bytes are text even if they are all digits. */
static void add_values(table *rows, column *to, sf_line feature)
{
    sf_cell *cells = or_exit(calloc(length_of(feature) + 1, sizeof *cells));
    const char *text = feature.start - 1;
    sf_cell_type type = SF_TOKENS;
    size_t count = 0;
    if (!sf_feature_decode(feature, text, &type, cells, &count))
        count = 0;
    for (const sf_cell *each = cells; each < cells + count; each++) {
        char digits[32];
        if (type == SF_TOKENS) {
            table_put(rows, to, (sf_line){text + each->token.before + 1, text + each->token.after});
            to->type = DECLARED_TEXT;
            continue;
        }
        if (type == SF_REALS)
            snprintf(digits, sizeof digits, "%.9g", each->real);
        else
            snprintf(digits, sizeof digits, "%" PRId64, (int64_t)each->whole);
        table_put(rows, to, table_keep(rows, span_of(digits)));
        to->type =
            (declared_type)sf_max(to->type, type == SF_REALS ? DECLARED_FLOATS : DECLARED_IDS);
    }
    free(cells);
}

static void add_example(table *rows, sf_line data)
{
    sf_example example = {.rest = data};
    for (sf_named_feature feature; sf_example_next(&example, &feature);) {
        column *to = table_find_or_add(rows, feature.name);
        to->is_list |= feature.is_list;
        if (!feature.is_list)
            add_values(rows, to, feature.value);
        for (sf_line step; feature.is_list && sf_feature_list_next(&feature.value, &step);) {
            size_t before = to->cells.count;
            add_values(rows, to, step);
            if (to->cells.count == before)
                table_put(rows, to, span_of(""));
        }
    }
    rows->rows++;
}

sf_result detect_tfrecord(const sample *from, guess *out, sf_error *error)
{
    if (!from->format || sample_needs_arrow(from))
        return SF_END;
    table rows = {.is_literal = true, .is_sparse = true};
    for (size_t i = 0; i < from->files.count; i++) {
        sf_line rest = from->files.at[i].text;
        for (sf_line data; sf_tfrecord_data(rest.start, rest.end, &data);
             rest.start = data.end + SF_TFRECORD_TRAILER)
            if (sf_tfrecord_data_is_sound(data))
                add_example(&rows, data);
    }
    table_sort(&rows);
    set_key(out->dataset, "format", json_string(from->format));
    sf_result result = rows.columns.count
                           ? add_slots(&rows, out, error)
                           : sf_fail(error, SF_DATA, "its TFRecords hold no tf.Example");
    table_free(&rows);
    return result;
}
