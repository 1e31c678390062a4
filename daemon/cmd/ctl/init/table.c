#include "daemon/cmd/ctl/init/table.h"

column *table_add(table *self, sf_line name)
{
    column added = {.name = or_exit(strndup(name.start, length_of(name))), .number = -1};
    exit_unless(sf_vec_push(&self->columns, added));
    return &self->columns.at[self->columns.count - 1];
}

column *table_find_or_add(table *self, sf_line name)
{
    self->index_of = self->index_of ? self->index_of : or_exit(json_object());
    const json_t *known = json_object_getn(self->index_of, name.start, length_of(name));
    if (known)
        return &self->columns.at[json_integer_value(known)];
    json_t *index = json_integer((json_int_t)self->columns.count);
    exit_unless(json_object_setn_new_nocheck(self->index_of, name.start, length_of(name), index) ==
                0);
    return table_add(self, name);
}

column *table_numbered(table *self, const char *stem, size_t number)
{
    char name[32];
    snprintf(name, sizeof name, "%s%zu", stem, number);
    return table_find_or_add(self, span_of(name));
}

void table_put(table *self, column *to, sf_line text)
{
    exit_unless(sf_vec_push(&to->cells, ((cell){text, self->rows})));
}

sf_line table_keep(table *self, sf_line text)
{
    char *copy = memcpy(or_exit(calloc(length_of(text) + 1, 1)), text.start, length_of(text));
    exit_unless(sf_vec_push(&self->kept, copy));
    return (sf_line){copy, copy + length_of(text)};
}

static int compare_columns(const void *a, const void *b)
{
    const char *one = ((const column *)a)->name, *other = ((const column *)b)->name;
    int numbers_last =
        consists_of(span_of(one), SF_DIGITS) - consists_of(span_of(other), SF_DIGITS);
    return numbers_last ? numbers_last : strverscmp(one, other);
}

void table_sort(table *self)
{
    if (self->columns.count)
        qsort(self->columns.at, self->columns.count, sizeof(column), compare_columns);
    json_object_clear(self->index_of);
}

void table_free(table *self)
{
    for (size_t i = 0; i < self->columns.count; i++) {
        free(self->columns.at[i].name);
        free(self->columns.at[i].cells.at);
    }
    free(self->columns.at);
    json_decref(self->index_of);
    sf_strings_free(&self->kept);
}
