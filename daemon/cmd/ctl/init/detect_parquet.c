#include <string.h>

#include "daemon/cmd/ctl/init/detect.h"
#include "daemon/cmd/ctl/init/slots.h"

/* No values are read: each column gets the statistics that lead to the slot for its type. */
void detect_parquet(const json_t *columns, json_t *dataset)
{
    sample_stats stats = {.is_tabular = true, .rows = 1};
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const char *name = "", *type = NULL;
        int is_list = 0;
        json_unpack(json_array_get(columns, i), "{ss sb ss}", "name", &name, "list", &is_list,
                    "type", &type);
        if (!type || !name[0])
            continue;
        column_stats *column =
            sample_stats_column(&stats, (sf_line){name, name + strlen(name)}, -1);
        column->from = column->from < 0 ? -1 : (int64_t)i;
        column->type = type[0] == 't' ? STRINGS : type[0] == 'r' ? FLOATS : INTEGERS;
        column->rows = column->shortest = 1;
        column->longest = 1 + (uint32_t)is_list;
        column->has_large = is_list;
        column->has_non_flag = stats.columns.count == 1 && strcasestr(name, "id");
    }
    set_key(dataset, "format", json_string("parquet"));
    add_slots(&stats, dataset);
    sample_stats_free(&stats);
}
