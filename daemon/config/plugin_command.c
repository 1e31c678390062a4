#include "daemon/config/plugin_command.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    LIBRARY_WORD = 2,
    OPTIONS_WORD = 3,
    NUMBERS_IN_SLOT = 4
};

bool plugin_command(const char *directory, const char *library, const char *options,
                    const sf_schema *schema, sf_strings *words)
{
    char program[32], text[2 * PATH_MAX];
    snprintf(program, sizeof program, "/proc/%d/exe", (int)getpid());
    snprintf(text, sizeof text, "%s%s%s", library[0] == '/' ? "" : directory,
             library[0] == '/' ? "" : "/", library);
    bool made = sf_strings_add(words, program) && sf_strings_add(words, PLUGIN_FLAG) &&
                sf_strings_add(words, text) && sf_strings_add(words, options);
    for (const sf_slot *slot = schema->slots.at;
         made && slot < schema->slots.at + schema->slots.count; slot++) {
        snprintf(text, sizeof text, "%u %d %d %u %s", slot->kind, slot->used, slot->non_finite,
                 sf_slot_is_fixed(slot) ? slot->width : 0, slot->name);
        made = sf_strings_add(words, text);
    }
    if (!made || !sf_vec_reserve(words, 1))
        return false;
    words->at[words->count] = NULL;
    return true;
}

const char *plugin_library(const sf_strings *words)
{
    return words->at[LIBRARY_WORD];
}

uint64_t plugin_digest_of(const sf_strings *words)
{
    const char *name = basename(words->at[LIBRARY_WORD]), *options = words->at[OPTIONS_WORD];
    return XXH64(options, strlen(options), XXH64(name, strlen(name), 0));
}

sf_result plugin_schema(char *const *words, sf_schema *schema, sf_error *error)
{
    for (; *words; words++) {
        uint32_t numbers[NUMBERS_IN_SLOT];
        char *at = *words;
        for (size_t i = 0; i < NUMBERS_IN_SLOT; i++)
            numbers[i] = (uint32_t)strtoul(at, &at, 10);
        sf_slot slot = {.kind = (sf_kind)(numbers[0] % SF_KINDS),
                        .used = numbers[1],
                        .non_finite = numbers[2],
                        .dense = numbers[3],
                        .rank = numbers[3] > 0,
                        .shape = {numbers[3]}};
        SF_TRY(sf_schema_add(schema, at + (*at == ' '), slot, error));
    }
    return sf_schema_finish(schema, error);
}
