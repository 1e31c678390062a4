/* A reader's options as the daemon sees them: the Open message, without protobuf. The members come
 * from reader_options.def, and sf_reader_options in slotfeed.h says what each means. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The C type for each word of the table's `type` column. */
typedef bool sf_option_BOOL;
typedef uint32_t sf_option_U32, sf_option_COUNT;
typedef uint64_t sf_option_U64;
typedef const char *sf_option_TEXT;

/* SF_IF_SENT_##wire(code) keeps the code unless the option is LOCAL. */
#define SF_IF_SENT_REQUIRED(...) __VA_ARGS__
#define SF_IF_SENT_OPTIONAL(...) __VA_ARGS__
#define SF_IF_SENT_LOCAL(...)

typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): in the table's order
#define OPTION(name, type, fallback, wire, ...) SF_IF_SENT_##wire(sf_option_##type name;)
#define LIST_OPTION(name, ...)                                                                     \
    char **name;                                                                                   \
    size_t n_##name;
#include "proto/reader_options.def"

    bool has_device; /* batches go to a GPU's memory */
    struct {
        size_t len;
        const uint8_t *data;
    } device; /* the GPU's UUID, whose length nobody has checked yet */
    uint32_t device_sharing;
} reader_params;
