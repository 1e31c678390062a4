#include "daemon/cmd/ctl/init/partitions.h"

#include "format/csv/partition.h"

void add_partitions(table *rows, const file_sample *file, size_t first)
{
    for (const char *at = file->below, *slash; (slash = strchr(at, '/')); at = slash + 1) {
        const char *equals = find((sf_line){at, slash}, '=');
        if (!equals)
            continue;
        sf_line name = table_keep(rows, (sf_line){at, equals}), text;
        *sf_percent_decode(name, (char *)name.start) = '\0';
        size_t known = rows->columns.count;
        column *to = table_find_or_add(rows, span_of(name.start));
        to->is_partition |= rows->columns.count > known;
        if (!to->is_partition || !sf_partition_find(file->path, to->name, &text))
            continue;
        text = table_keep(rows, text);
        char *end = sf_percent_decode(text, (char *)text.start);
        for (size_t row = first; row < rows->rows; row++)
            exit_unless(sf_vec_push(&to->cells, ((cell){{text.start, end}, row})));
    }
}
