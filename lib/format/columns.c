#include "format/columns.h"

#include <stdlib.h>

#include "base/text.h"

bool sf_column_name_is_number(const char *name, uint32_t *number)
{
    if (!name[0] || strlen(name) >= 8 || name[strspn(name, SF_DIGITS)])
        return false;
    *number = (uint32_t)strtoul(name, NULL, 10);
    return true;
}

sf_result sf_resolve_named_column(const void *options, sf_mapping *mapping, sf_column_ref ref,
                                  uint32_t *column, sf_error *error)
{
    const char *name = sf_column_ref_is_bare_prefix(ref) ? NULL : ref.name;
    return sf_mapping_add(mapping, name, ref.number, column, error);
}

sf_result sf_resolve_table_column(const void *options, sf_mapping *mapping, sf_column_ref ref,
                                  uint32_t *column, sf_error *error)
{
    bool is_run = ref.is_in_run && sf_column_name_is_number(ref.name, &ref.number);
    SF_TRY(sf_mapping_add(mapping, is_run ? NULL : ref.name, ref.number, column, error));
    if (is_run && ref.slot->used)
        mapping->input_columns.at[*column].is_run = true;
    return SF_OK;
}
