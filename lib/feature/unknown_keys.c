#include "feature/unknown_keys.h"

#include "feature/split.h"

#define AWAY_FROM_IDS 0x9E3779B97F4A7C15ULL

typedef struct __attribute__((packed)) {
    uint64_t key;
    uint32_t row;
    uint16_t field;
} unknown_key;

bool sf_fit_apply_keeping_unknown(const sf_fit_applier *applier, sf_arrays *arrays, uint32_t first,
                                  sf_bytes *appendix)
{
    size_t rows = arrays->rows;
    for (size_t nth = 0; nth < applier->fitted->count; nth++) {
        const sf_fitted_slot *fitted = &applier->fitted->at[nth];
        const sf_slot *slot = sf_fitted_slot_of(applier->fitted, nth);
        sf_array *array = &arrays->fields.at[slot->field];
        bool may_be_user =
            fitted->kind == SF_VOCABULARY && fitted->owner == nth && slot->width == 1;
        bool is_single = !array->offsets.count && array->length == 1;
        uint64_t keys[SF_ARRAY_ROWS];
        if (may_be_user && is_single)
            memcpy(keys, array->values.at, rows * sizeof *keys);
        for (size_t row = 0; may_be_user && !is_single && row < rows; row++)
            keys[row] = sf_array_key(array, row);
        if (!sf_fit_apply_slot(applier, nth, array) || !may_be_user)
            continue;
        if (!sf_vec_reserve(appendix, rows * sizeof(unknown_key)))
            return false;
        unknown_key *end = (unknown_key *)(appendix->at + appendix->count);
        for (uint32_t row = 0; row < rows; row++) {
            *end = (unknown_key){keys[row], first + row, (uint16_t)slot->field};
            end +=
                (is_single ? sf_array_ids(array)[row] : sf_array_key(array, row)) == SF_UNKNOWN_ID;
        }
        appendix->count = (size_t)((char *)end - appendix->at);
    }
    return true;
}

void sf_restore_unknown(const sf_block *block, uint32_t field, uint64_t *ids)
{
    const unknown_key *end = (const unknown_key *)((const char *)block + block->bytes);
    for (const unknown_key *each = (const unknown_key *)sf_block_appendix(block); each < end;
         each++)
        if (each->field == field)
            ids[each->row] = each->key ^ AWAY_FROM_IDS;
}
