#include "feature/split.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

void sf_conditions_want(sf_conditions conditions, const sf_schema *schema, bool *wanted)
{
    for (size_t i = 0; i < conditions.count; i++)
        wanted[schema->slots.at[conditions.at[i].operand.slot].field] = true;
}

void sf_split_want(const sf_splits *splits, size_t nth, bool *wanted)
{
    const sf_split *split = &splits->at[nth];
    sf_conditions_want(split->where, splits->schema, wanted);
    if (split->has_fraction && split->by != SF_NO_SLOT)
        wanted[splits->schema->slots.at[split->by].field] = true;
}

void sf_conditions_test(sf_conditions conditions, const sf_schema *schema, const sf_arrays *arrays,
                        uint8_t *restrict holds)
{
    size_t rows = arrays->rows;
    for (size_t i = 0; i < conditions.count; i++) {
        const sf_condition condition = conditions.at[i];
        const sf_array array = arrays->fields.at[schema->slots.at[condition.operand.slot].field];
        bool is_single = !array.offsets.count && array.length == 1;
        for (size_t row = 0; is_single && row < rows; row++)
            holds[row] &= sf_condition_holds(
                &condition, (sf_span){array.values.at + row * array.value_bytes, 1, 0});
        for (size_t row = 0; !is_single && row < rows; row++)
            holds[row] &= sf_condition_holds(&condition, sf_array_row(&array, row));
    }
}

void sf_split_label(const sf_splits *splits, size_t nth, const sf_arrays *arrays, uint64_t first,
                    uint8_t *labels)
{
    const sf_split *split = &splits->at[nth];
    const sf_array *by = split->by == SF_NO_SLOT
                             ? NULL
                             : &arrays->fields.at[splits->schema->slots.at[split->by].field];
    uint8_t takes[SF_ARRAY_ROWS], label = split->last ? SF_CANDIDATE : (uint8_t)nth;
    size_t rows = arrays->rows;
    for (size_t row = 0; row < rows; row++)
        takes[row] = labels[row] == SF_NO_SPLIT;
    sf_conditions_test(split->where, splits->schema, arrays, takes);
    for (size_t row = 0; split->has_fraction && row < rows; row++) {
        uint64_t key = by ? sf_array_key(by, row) : first + row;
        takes[row] &= XXH3_64bits_withSeed(&key, sizeof key, split->seed) >> 1 < split->threshold;
    }
    for (size_t row = 0; row < rows; row++)
        labels[row] = takes[row] ? label : labels[row];
}

void sf_split_keep(const sf_splits *splits, size_t nth, sf_arrays *arrays)
{
    uint8_t labels[SF_ARRAY_ROWS];
    memset(labels, SF_NO_SPLIT, sizeof labels);
    for (size_t i = 0; i <= nth; i++)
        sf_split_label(splits, i, arrays, 0, labels);
    sf_arrays_keep(arrays, labels, (uint8_t)nth);
}
