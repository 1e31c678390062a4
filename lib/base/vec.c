#include "base/vec.h"

#include <stdlib.h>
#include <string.h>

/* Growth is geometric, and slower once realloc moves pages instead of bytes. */
bool sf_vec_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_bytes,
                 sf_growth_hook *growth_hook)
{
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    size_t step = *capacity * item_bytes < SF_MIB ? *capacity : *capacity / 8;
    size_t grown = sf_max(needed, *capacity + step);
    if (growth_hook && !growth_hook->charge(growth_hook, (grown - *capacity) * item_bytes))
        return false;
    items = reallocarray(items, grown, item_bytes);
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = grown;
    return true;
}

bool sf_strings_add(sf_strings *strings, const char *text)
{
    if (!sf_vec_reserve(strings, 1) || !(strings->at[strings->count] = strdup(text)))
        return false;
    strings->count++;
    return true;
}

bool sf_strings_have(const sf_strings *strings, const char *text, size_t bytes)
{
    for (size_t i = 0; i < strings->count; i++)
        if (strlen(strings->at[i]) == bytes && memcmp(strings->at[i], text, bytes) == 0)
            return true;
    return false;
}

void sf_strings_free(sf_strings *strings)
{
    while (strings->count)
        free(strings->at[--strings->count]);
    free(strings->at);
    *strings = (sf_strings){0};
}
