#include "feature/side_table.h"

#include "transform/tokens.h"

#define PREFETCH_DISTANCE 16

sf_result sf_side_index_build(sf_side_index *index, const sf_array *keys, uint64_t repeated[2],
                              sf_error *error)
{
    const uint64_t *ids = sf_array_ids(keys);
    size_t rows = keys->rows - 1, count = sf_array_count(keys);
    SF_TRY(sf_key_table_reserve(index, rows + 1, error));
    for (size_t row = 0; row < rows; row++) {
        repeated[0] = repeated[1] = row;
        if (sf_array_row(keys, row).length != 1 || ids[row] == SF_NO_TOKEN)
            return sf_fail(error, SF_DATA, "a record must have exactly one key");
        sf_key_table_prefetch(index, ids[sf_min(row + PREFETCH_DISTANCE, count - 1)]);
        uint64_t earlier = sf_key_table_add(index, ids[row], row + 1);
        if (earlier) {
            repeated[0] = earlier - 1;
            return sf_fail(error, SF_DATA, "a key is a duplicate");
        }
    }
    return SF_OK;
}

bool sf_side_index_find(const sf_side_index *index, const sf_array *keys, sf_array *rows,
                        uint64_t *misses)
{
    if (!sf_array_shape_like(rows, keys, sizeof(uint64_t)))
        return false;
    *misses = sf_key_table_look_up(index, sf_array_ids(keys), sf_array_count(keys), UINT64_MAX,
                                   index->count, sf_array_ids(rows));
    return true;
}

sf_slot sf_joined_slot(const sf_slot *on, const sf_slot *side)
{
    sf_slot joined = {.kind = side->kind, .used = true, .gathered = true, .width = 1};
    uint64_t width = (uint64_t)on->width * side->width;
    if (!on->dense && sf_slot_is_fixed(side))
        joined.place_width = (uint32_t)sf_min(sf_max(on->place_width, 1) * side->width, UINT32_MAX);
    if (!sf_slot_is_fixed(on) || !sf_slot_is_fixed(side) || width > SF_MAX_DENSE_WIDTH ||
        on->rank + side->rank > SF_COUNT(joined.shape))
        return joined;
    joined.dense = true;
    joined.width = (uint32_t)width;
    for (uint32_t i = 0; on->width > 1 && i < on->rank; i++)
        joined.shape[joined.rank++] = on->shape[i];
    for (uint32_t i = 0; (on->width == 1 || side->width > 1) && i < side->rank; i++)
        joined.shape[joined.rank++] = side->shape[i];
    return joined;
}
