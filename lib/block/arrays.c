#include "block/arrays.h"

#include <stdlib.h>
#include <string.h>

#include "base/vector_types.h"

enum {
    PREFETCH_DISTANCE = 16,
    TILE = 64, /* rows that are written at once */
};

/* ---- One array ---- */

/* With slack, so that the values are never NULL and vector loops need no tail. */
static bool resize_values(sf_array *array, size_t count)
{
    array->values.count = 0;
    if (count > UINT32_MAX ||
        !sf_vec_reserve(&array->values, count * array->value_bytes + SF_TILE_SLACK))
        return false;
    array->values.count = count * array->value_bytes;
    return true;
}

/* For the caller to fill in, all but the first. */
static uint32_t *start_offsets(sf_array *array, size_t rows, uint32_t value_bytes)
{
    array->offsets.count = 0;
    if (!sf_vec_reserve(&array->offsets, rows + 1))
        return NULL;
    array->rows = rows;
    array->value_bytes = value_bytes;
    array->offsets.count = rows + 1;
    array->offsets.at[0] = 0;
    return array->offsets.at;
}

bool sf_array_shape(sf_array *array, size_t rows, uint32_t length, uint32_t value_bytes)
{
    array->rows = rows;
    array->length = length;
    array->value_bytes = value_bytes;
    array->offsets.count = 0;
    return resize_values(array, rows * length);
}

bool sf_array_shape_like(sf_array *array, const sf_array *model, uint32_t value_bytes)
{
    if (!model->offsets.count)
        return sf_array_shape(array, model->rows, model->length, value_bytes);
    uint32_t *offsets = start_offsets(array, model->rows, value_bytes);
    if (offsets)
        memcpy(offsets, model->offsets.at, model->offsets.count * sizeof *offsets);
    return offsets && resize_values(array, sf_array_count(model));
}

bool sf_array_start_lists(sf_array *array, size_t rows, uint32_t value_bytes)
{
    if (!start_offsets(array, rows, value_bytes))
        return false;
    array->rows = 0;
    array->offsets.count = 1;
    return resize_values(array, 0);
}

bool sf_array_append(sf_array *array, const sf_array *more)
{
    if (!array->rows) {
        array->length = more->length;
        array->value_bytes = more->value_bytes;
    }
    size_t count = sf_array_count(array), added = sf_array_count(more);
    if (count + added > UINT32_MAX ||
        !sf_vec_reserve(&array->values, added * array->value_bytes + SF_TILE_SLACK))
        return false;
    if (array->offsets.count || more->offsets.count || array->length != more->length) {
        if (!sf_vec_reserve(&array->offsets, array->rows + more->rows + 1 - array->offsets.count))
            return false;
        for (size_t row = array->offsets.count; row <= array->rows; row++)
            array->offsets.at[row] = (uint32_t)(row * array->length);
        for (size_t row = 1; row <= more->rows; row++)
            array->offsets.at[array->rows + row] = (uint32_t)(count + sf_array_start(more, row));
        array->offsets.count = array->rows + more->rows + 1;
    }
    memcpy(array->values.at + array->values.count, more->values.at, added * array->value_bytes);
    array->values.count += added * array->value_bytes;
    array->rows += more->rows;
    return true;
}

/* Most lists are short, so this moves a vector at a time, and up to one past either end. */
SF_ALWAYS_INLINE char *copy_list(char *to, const char *from, size_t bytes)
{
    *(sf_u32x8 *)to = *(const sf_u32x8 *)from;
    if (SF_UNLIKELY(bytes > sizeof(sf_u32x8)))
        memcpy(to, from, bytes);
    return to + bytes;
}

SF_ALWAYS_INLINE void take_fixed(const char *from, const uint64_t *places, size_t count,
                                 size_t bytes, char *restrict to)
{
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(from + places[sf_min(i + PREFETCH_DISTANCE, count - 1)] * bytes);
        memcpy(to + i * bytes, from + places[i] * bytes, bytes);
    }
}

SF_ALWAYS_INLINE bool take_lengths(const sf_array *from, const sf_array *places, sf_array *lengths)
{
    if (!sf_array_shape_like(lengths, places, sizeof(uint64_t)))
        return false;
    for (size_t i = 0, count = sf_array_count(places); i < count; i++)
        sf_array_ids(lengths)[i] = sf_array_row(from, sf_array_ids(places)[i]).length;
    return true;
}

SF_TARGET_CLONES bool sf_array_take(const sf_array *from, const sf_array *places, sf_array *out,
                                    sf_array *lengths)
{
    const uint64_t *rows = sf_array_ids(places);
    const uint32_t *starts = from->offsets.count ? from->offsets.at : NULL;
    size_t count = sf_array_count(places), total = 0;
    if (lengths && !take_lengths(from, places, lengths))
        return false;
    if (!starts && !places->offsets.count) {
        if ((uint64_t)places->length * from->length > UINT32_MAX ||
            !sf_array_shape(out, places->rows, places->length * from->length, from->value_bytes))
            return false;
    } else {
        uint32_t *offsets = start_offsets(out, places->rows, from->value_bytes);
        for (size_t row = 0, i = 0; offsets && row < places->rows; row++) {
            for (size_t end = sf_array_start(places, row + 1); starts && i < end; i++)
                total += starts[rows[i] + 1] - starts[rows[i]];
            total = starts ? total : sf_array_start(places, row + 1) * from->length;
            offsets[row + 1] = (uint32_t)total;
        }
        if (!offsets || !resize_values(out, total))
            return false;
    }

    const char *values = from->values.at;
    size_t width = from->value_bytes, bytes = from->length * width;
    char *to = out->values.at;
    if (starts)
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(values +
                               starts[rows[sf_min(i + PREFETCH_DISTANCE, count - 1)]] * width);
            to = copy_list(to, values + starts[rows[i]] * width,
                           (starts[rows[i] + 1] - starts[rows[i]]) * width);
        }
    else if (bytes == 8)
        take_fixed(values, rows, count, 8, to);
    else if (bytes == 4)
        take_fixed(values, rows, count, 4, to);
    else
        take_fixed(values, rows, count, bytes, to);
    return true;
}

/* ---- From records ---- */

/* Where a field lies in each record: `at`, and after a field that varies, the record's shift. */
typedef struct {
    const sf_block *layout;
    const char *const *records;
    size_t rows, at;
    const size_t *shifts; /* or NULL */
} field_place;

SF_ALWAYS_INLINE void read_values(field_place place, size_t in, size_t out, sf_array *array)
{
    char *restrict to = array->values.at;
    bool is_single = !array->offsets.count && array->length == 1 && !place.shifts;
    for (size_t row = 0; is_single && row < place.rows; row++) {
        uint64_t value = 0;
        memcpy(&value, place.records[row] + place.at, in);
        memcpy(to + row * out, &value, out);
    }
    for (size_t row = 0; !is_single && row < place.rows; row++) {
        const char *from = place.records[row] + place.at + (place.shifts ? place.shifts[row] : 0);
        size_t length = sf_array_row(array, row).length;
        if (in == out)
            copy_list(to, from, length * out);
        for (size_t i = 0; in != out && i < length; i += 4)
            *(sf_u64x4 *)(to + i * out) = SF_WIDEN(*(const sf_u32x4 *)(from + i * in));
        to += length * out;
    }
}

SF_TARGET_CLONES static bool read_field(field_place place, uint32_t field, sf_array *array)
{
    const sf_block *layout = place.layout;
    int32_t code = sf_block_codes(layout)[field];
    uint32_t in = sf_block_value_bytes(layout, field),
             out = field < layout->fields[SF_IDS] ? 8 : in;
    if (code >= 0 && !sf_array_shape(array, place.rows, (uint32_t)code, out))
        return false;
    if (code < 0) {
        uint32_t *offsets = start_offsets(array, place.rows, out);
        size_t total = 0;
        for (size_t row = 0; offsets && row < place.rows; row++) {
            total += sf_stored_length(place.records[row], (uint32_t)~code, layout->length_bytes);
            offsets[row + 1] = (uint32_t)total;
        }
        if (!offsets || !resize_values(array, total))
            return false;
    }
    if (code == 0)
        return true;
    if (in == 8)
        read_values(place, 8, 8, array);
    else if (out == 8)
        read_values(place, 4, 8, array);
    else if (in == 4)
        read_values(place, 4, 4, array);
    else
        read_values(place, 1, 1, array);
    return true;
}

/* `shifts` has room for each row's, and is needed only past a field that varies. */
static void step_over(field_place *place, uint32_t field, size_t *shifts)
{
    const sf_block *layout = place->layout;
    int32_t code = sf_block_codes(layout)[field];
    size_t bytes = sf_block_value_bytes(layout, field);
    if (code >= 0) {
        place->at += (size_t)code * bytes;
        return;
    }
    for (size_t row = 0; row < place->rows; row++)
        shifts[row] =
            (place->shifts ? shifts[row] : 0) +
            sf_stored_length(place->records[row], (uint32_t)~code, layout->length_bytes) * bytes;
    place->shifts = shifts;
}

bool sf_array_read(sf_array *array, const sf_block *layout, const char *const *records, size_t rows,
                   uint32_t field)
{
    /* The shifts borrow the room behind the offsets. */
    size_t offsets = sf_round_up(rows + 1, 2);
    array->offsets.count = 0;
    if (!sf_vec_reserve(&array->offsets, offsets + 2 * rows))
        return false;
    field_place place = {
        .layout = layout, .records = records, .rows = rows, .at = layout->values_at};
    for (uint32_t before = 0; before < field; before++)
        step_over(&place, before, (size_t *)(array->offsets.at + offsets));
    return read_field(place, field, array);
}

bool sf_arrays_read_block(sf_arrays *arrays, const sf_block *block, uint32_t first, uint64_t stop,
                          const bool *wanted)
{
    uint32_t fields = sf_block_fields(block), needed = fields;
    size_t rows = arrays->rows = sf_min(sf_min(stop, block->records) - first, SF_ARRAY_ROWS);
    if (!sf_arrays_extend(arrays, fields) || !sf_vec_reserve(&arrays->records, rows) ||
        !sf_vec_reserve(&arrays->cursors, rows))
        return false;
    while (wanted && needed && !wanted[needed - 1])
        needed--;
    for (uint32_t row = 0; needed && row < rows; row++)
        arrays->records.at[row] = sf_block_record(block, first + row);
    field_place place = {
        .layout = block, .records = arrays->records.at, .rows = rows, .at = block->values_at};
    for (uint32_t field = 0; field < fields; field++) {
        sf_array *array = &arrays->fields.at[field];
        uint32_t bytes = field < block->fields[SF_IDS] ? 8 : sf_block_value_bytes(block, field);
        if (!wanted || wanted[field] ? !read_field(place, field, array)
                                     : !sf_array_shape(array, rows, 0, bytes))
            return false;
        if (field + 1 < needed)
            step_over(&place, field, arrays->cursors.at);
    }
    return true;
}

bool sf_arrays_read(sf_arrays *arrays, const sf_blocks *blocks, uint64_t first, uint64_t stop,
                    const bool *wanted)
{
    const sf_block_ref *ref = sf_blocks_find(blocks->index, first);
    return sf_arrays_read_block(arrays, ref->block, (uint32_t)(first - ref->first),
                                stop - ref->first, wanted);
}

/* ---- All arrays ---- */

bool sf_arrays_extend(sf_arrays *arrays, size_t count)
{
    sf_growth_hook *growth_hook = arrays->fields.growth_hook;
    sf_array empty = {.offsets.growth_hook = growth_hook, .values.growth_hook = growth_hook};
    while (arrays->fields.count < count)
        if (!sf_vec_push(&arrays->fields, empty))
            return false;
    return true;
}

void sf_arrays_free(sf_arrays *arrays)
{
    for (size_t i = 0; i < arrays->fields.count; i++) {
        free(arrays->fields.at[i].offsets.at);
        free(arrays->fields.at[i].values.at);
    }
    free(arrays->fields.at);
    free(arrays->records.at);
    free(arrays->cursors.at);
    free(arrays->counts.at);
    sf_tile_free(&arrays->tile);
    *arrays = sf_arrays_of(arrays->fields.growth_hook);
}

SF_ALWAYS_INLINE void keep_fixed(sf_array *array, size_t bytes, const uint8_t *labels,
                                 uint8_t wanted)
{
    char *values = array->values.at, *to = values;
    for (size_t row = 0, rows = array->rows; row < rows; row++) {
        memmove(to, values + row * bytes, bytes);
        to += labels[row] == wanted ? bytes : 0;
    }
}

static void keep_varying(sf_array *array, const uint8_t *labels, uint8_t wanted)
{
    uint32_t *offsets = array->offsets.at;
    size_t bytes = array->value_bytes, kept = 0;
    for (size_t row = 0, start = 0, end; row < array->rows; row++, start = end) {
        end = offsets[row + 1];
        if (labels[row] != wanted)
            continue;
        memmove(array->values.at + offsets[kept] * bytes, array->values.at + start * bytes,
                (end - start) * bytes);
        offsets[kept + 1] = offsets[kept] + (uint32_t)(end - start);
        kept++;
    }
    array->offsets.count = kept + 1;
}

void sf_arrays_keep(sf_arrays *arrays, const uint8_t *labels, uint8_t wanted)
{
    size_t kept = 0;
    for (size_t row = 0; row < arrays->rows; row++)
        kept += labels[row] == wanted;
    for (size_t i = 0; kept < arrays->rows && i < arrays->fields.count; i++) {
        sf_array *array = &arrays->fields.at[i];
        size_t bytes = (size_t)array->length * array->value_bytes;
        if (array->offsets.count)
            keep_varying(array, labels, wanted);
        else if (bytes == 8)
            keep_fixed(array, 8, labels, wanted);
        else if (bytes)
            keep_fixed(array, bytes, labels, wanted);
        array->rows = kept;
        array->values.count = sf_array_count(array) * array->value_bytes;
    }
    arrays->rows = kept;
}

/* ---- To records ---- */

/* Adds a field to the tile, whose rows are the arrays' from `first` on. */
SF_ALWAYS_INLINE void add_column(sf_arrays *arrays, sf_kind kind, uint32_t field, size_t first)
{
    const sf_array *array = &arrays->fields.at[field];
    uint32_t *restrict counts = arrays->counts.at + (size_t)field * TILE, length = array->length;
    bool is_fixed = !array->offsets.count, is_single = is_fixed && length == 1;
    if (is_fixed && !length)
        return;
    const uint32_t *offsets = array->offsets.at;
    for (size_t row = 0, rows = arrays->tile.rows; !is_single && row < rows; row++)
        counts[row] = is_fixed ? length : offsets[first + row + 1] - offsets[first + row];
    sf_tile_add(&arrays->tile, kind, field,
                array->values.at + sf_array_start(array, first) * array->value_bytes,
                is_single ? NULL : counts);
}

SF_TARGET_CLONES bool sf_arrays_write(sf_arrays *arrays, const uint32_t fields[SF_KINDS],
                                      sf_builder *builder)
{
    if (!sf_vec_reserve(&arrays->counts, arrays->fields.count * TILE))
        return false;
    for (size_t first = 0; first < arrays->rows; first += TILE) {
        if (!sf_tile_start(&arrays->tile, sf_min(TILE, arrays->rows - first), arrays->fields.count))
            return false;
        uint32_t field = 0;
        for (sf_kind kind = 0; kind < SF_KINDS; kind++)
            for (uint32_t end = field + fields[kind]; field < end; field++)
                add_column(arrays, kind, field, first);
        if (!sf_builder_add_tile(builder, &arrays->tile))
            return false;
    }
    return true;
}
