/* A dynamic array of any type. All zeros is an empty array. */
#pragma once

#include "base/core.h"

/* Called before an array grows, and may refuse; see memory/tracker.h. */
typedef struct sf_growth_hook {
    bool (*charge)(struct sf_growth_hook *growth_hook, size_t bytes);
} sf_growth_hook;

#define SF_VEC(type)                                                                               \
    struct {                                                                                       \
        type *at; /* NOLINT(bugprone-macro-parentheses) */                                         \
        size_t count, capacity;                                                                    \
        sf_growth_hook *growth_hook; /* or NULL */                                                 \
    }

typedef SF_VEC(char) sf_bytes;

/* Makes room for `more` items after the last. On false nothing has changed. */
#define sf_vec_reserve(vec, more)                                                                  \
    (SF_LIKELY((vec)->count + (more) <= (vec)->capacity) ||                                        \
     sf_vec_grow(&(vec)->at, &(vec)->capacity, (vec)->count + (more),                              \
                 sizeof(__typeof__(*(vec)->at)), (vec)->growth_hook))

#define sf_vec_push(vec, item) (sf_vec_reserve(vec, 1) && ((vec)->at[(vec)->count++] = (item), 1))

bool sf_vec_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_bytes,
                 sf_growth_hook *growth_hook);

/* An array that owns its strings. */
typedef SF_VEC(char *) sf_strings;

/* Adds a copy. False if memory ran out. */
bool sf_strings_add(sf_strings *strings, const char *text);
bool sf_strings_have(const sf_strings *strings, const char *text, size_t bytes);
void sf_strings_free(sf_strings *strings);
