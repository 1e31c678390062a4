/* init is over in a moment and prints only at its end, so it simply exits if memory runs out. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static inline void exit_unless(bool allocated)
{
    if (!allocated) {
        fputs("slotfeedctl: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
}

static inline void *or_exit(void *memory)
{
    exit_unless(memory != NULL);
    return memory;
}

/* Takes over `value`. */
static inline void set_key(json_t *object, const char *name, json_t *value)
{
    exit_unless(json_object_set_new(object, name, value) == 0);
}

/* Takes over `value`. */
static inline void append(json_t *array, json_t *value)
{
    exit_unless(json_array_append_new(array, value) == 0);
}
