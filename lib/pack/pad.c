#include "pack/pad.h"

#include <stdio.h>

#include "pack/gathered.h"

/* A slot of the records is gathered first, and that then takes its place. */
static sf_result find_list(sf_columns *columns, const sf_schema *schema, const char *name,
                           sf_slot **list, sf_error *error)
{
    const sf_slot *own = sf_schema_find(schema, name);
    if (!(*list = sf_columns_find_gathered(columns, name)) && own && sf_slot_is_served(own)) {
        uint32_t array;
        SF_TRY(sf_columns_add_field_array(columns, own->field, &array, error));
        SF_TRY(sf_columns_add_gathered(columns, name, own, array, error));
        *list = sf_columns_find_gathered(columns, name);
    }
    if (!*list)
        return sf_fail(error, SF_NOT_FOUND, "pad: the reader has no column '%s'", name);
    if ((*list)->dense || (*list)->kind == SF_TEXT)
        return sf_fail(error, SF_INVALID, "pad: '%s' is not a list of numbers", name);
    return SF_OK;
}

sf_result sf_columns_pad(sf_columns *columns, const sf_schema *schema, const char *name,
                         uint32_t length, sf_pad_side side, sf_error *error)
{
    sf_slot *list;
    SF_TRY(find_list(columns, schema, name, &list, error));
    list->place_width = (uint32_t)sf_max(list->place_width, 1);
    if ((uint64_t)length * list->place_width > SF_MAX_DENSE_WIDTH)
        return sf_fail(error, SF_LIMIT, "pad: a row of '%s' holds at most %d values", name,
                       SF_MAX_DENSE_WIDTH);
    list->dense = true;
    list->pad_side = side;
    list->rank = list->place_width > 1 ? 2 : 1;
    list->shape[0] = length;
    list->shape[1] = list->place_width;
    list->width = length * list->place_width;

    sf_slot mask = *list;
    char mask_name[2 * SF_MAX_NAME];
    snprintf(mask_name, sizeof mask_name, "%s" SF_MASK_SUFFIX, name);
    if (sf_schema_find(schema, mask_name) || sf_columns_find_gathered(columns, mask_name))
        return sf_fail(error, SF_INVALID, "pad makes the column '%s', and there is one already",
                       mask_name);
    mask.is_mask = true;
    mask.rank = 1;
    mask.width = length;
    return sf_columns_add_gathered(columns, mask_name, &mask, list->field, error);
}

static void fill_mask(const sf_array *array, const sf_slot *slot, char *to)
{
    size_t width = slot->width;
    memset(to, true, array->rows * width);
    for (size_t row = 0; row < array->rows; row++, to += width) {
        uint32_t values = (uint32_t)(sf_array_start(array, row + 1) - sf_array_start(array, row));
        size_t places = values / slot->place_width;
        if (places < width)
            memset(slot->pad_side == SF_PAD_LEFT ? to : to + places, false, width - places);
    }
}

SF_TARGET_CLONES sf_result sf_padded_fill(const sf_array *given, const sf_slot *slot,
                                          const sf_column *column, char *data, sf_error *error)
{
    const sf_array array = *given;
    size_t bytes = sf_column_value_bytes(column), width = slot->width;
    uint32_t type = column->type;
    bool is_left = slot->pad_side == SF_PAD_LEFT;
    uint64_t bits = 0;
    char *to = data + column->values_at;
    if (slot->is_mask) {
        fill_mask(&array, slot, to);
        return SF_OK;
    }
    for (size_t row = 0; row < array.rows; row++, to += width * bytes) {
        sf_span all = sf_gathered_row(&array, row);
        size_t kept = sf_min(all.length, width), gap = (width - kept) * bytes;
        sf_span last = {all.at + (all.length - kept) * all.value_bytes, (uint32_t)kept,
                        all.value_bytes};
        if (gap)
            memset(is_left ? to : to + kept * bytes, 0, gap);
        bits |= sf_gathered_write(last, type, is_left ? to + gap : to);
    }
    return sf_gathered_check_narrow(column, bits, error);
}
