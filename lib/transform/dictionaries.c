#include "transform/dictionaries.h"

#include <stdlib.h>

#define UNTRIED SIZE_MAX
#define DECLINED (SIZE_MAX - 1)

static bool forget_all(sf_dictionaries *self, const sf_cell_batch *batch)
{
    size_t bindings = batch->mapping->bindings.count;
    self->starts.growth_hook = self->values.growth_hook = batch->writer->growth_hook;
    if (!sf_vec_reserve(&self->starts, bindings))
        return false;
    for (size_t i = 0; i < bindings; i++)
        self->starts.at[i] = UNTRIED;
    self->values.count = 0;
    self->version = batch->dictionary_version;
    return true;
}

static size_t convert_entries(sf_dictionaries *self, const sf_cell_batch *batch,
                              const sf_cell_batch_column *column, const sf_transform *transform)
{
    size_t start = self->values.count;
    sf_cells entries = {.type = SF_TOKENS,
                        .at = column->dictionary.at,
                        .count = column->dictionary.count,
                        .text = batch->text};
    bool has_negative = false;
    if (!sf_vec_reserve(&self->values, entries.count + SF_VECTOR_SLACK) ||
        !sf_transform_all(transform, entries, batch->simd, self->values.at + start,
                          &has_negative) ||
        has_negative)
        return DECLINED;
    self->values.count += entries.count;
    return start;
}

bool sf_dictionaries_convert(sf_dictionaries *self, const sf_cell_batch *batch,
                             const sf_binding *binding, void *values)
{
    const sf_cell_batch_column *column = &batch->columns[binding->input_column];
    const sf_transform *transform = &batch->mapping->transforms.at[binding->transform];
    if (self->version != batch->dictionary_version && !forget_all(self, batch))
        return false;
    size_t *start = &self->starts.at[binding - batch->mapping->bindings.at];
    if (*start == UNTRIED)
        *start = convert_entries(self, batch, column, transform);
    if (*start == DECLINED)
        return false;
    const void *entries = self->values.at + *start;
    const uint32_t *indices = column->indices.at;
    size_t count = column->cells.count;
    if (transform->notation >= SF_FLOAT)
        for (size_t i = 0; i < count; i++)
            ((float *)values)[i] = ((const float *)entries)[indices[i]];
    else
        for (size_t i = 0; i < count; i++)
            ((uint64_t *)values)[i] = ((const uint64_t *)entries)[indices[i]];
    return true;
}

void sf_dictionaries_free(sf_dictionaries *self)
{
    free(self->starts.at);
    free(self->values.at);
}
