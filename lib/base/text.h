/* Helpers for strings and messages. */
#pragma once

#include "base/core.h"

#define SF_DIGITS "0123456789"

/* Copies any bytes as one line of valid UTF-8: control characters and stray bytes become \n, \t,
 * \r or \xNN, and text that does not fit ends in "...". Escaping twice changes nothing more.
 * `capacity` is at least 8. Returns `out`. */
char *sf_escape(char *out, size_t capacity, const char *text, size_t length);

/* "1.5 GiB" */
typedef struct {
    char text[16];
} sf_size_text;
sf_size_text sf_format_size(uint64_t bytes);

/* The index of `word` in a NULL-terminated list, or -1. */
int sf_word_index(const char *const *words, const char *word);

bool sf_ends_with(const char *text, const char *suffix);
