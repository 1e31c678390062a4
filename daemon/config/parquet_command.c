#include "daemon/config/parquet_command.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

extern const char parquet_reader_text[];

bool parquet_command(const char *python, const sf_input_column *columns, size_t count,
                     sf_strings *words)
{
    python = python ? python : getenv("SLOTFEED_PYTHON");
    bool made = sf_strings_add(words, python && python[0] ? python : "python3") &&
                sf_strings_add(words, "-c") && sf_strings_add(words, parquet_reader_text);
    for (const sf_input_column *column = columns; made && count--; column++) {
        char word[1024];
        if (column->name)
            snprintf(word, sizeof word, "=%s", column->name);
        else
            snprintf(word, sizeof word, "%c%" PRIu32, column->is_run ? '~' : '#', column->number);
        made = sf_strings_add(words, word);
    }
    if (!made || !sf_vec_reserve(words, 1))
        return false;
    words->at[words->count] = NULL;
    return true;
}
