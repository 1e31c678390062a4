/* reader_options.def as data, for code that fills an sf_reader_options by name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    SF_OPTION_BOOL,
    SF_OPTION_U32,
    SF_OPTION_COUNT,
    SF_OPTION_U64,
    SF_OPTION_TEXT,
    SF_OPTION_LIST,
} sf_option_type;

typedef struct {
    const char *name, *flag, *help, *about;
    sf_option_type type;
    bool has_default;    /* other than 0 or NULL */
    size_t offset;       /* of the member */
    size_t count_offset; /* of a list's length */
} sf_option;

enum {
#define OPTION(name, ...) SF_READER_OPTION_##name,
#define LIST_OPTION OPTION
#include "proto/reader_options.def"
    SF_READER_OPTION_COUNT
};

/* Ends with a NULL name. */
extern const sf_option sf_reader_option_table[SF_READER_OPTION_COUNT + 1];
