/* An export: all that serving needs, in one file of numbered sections. A stored format,
 * little-endian:
 *
 *     sf_export_header
 *     sf_export_extent[sections]
 *     each section, padded to 8 bytes
 *
 * daemon/config/exported.h says what the first section holds. The second is a fit's image, or
 * empty. Then each array of the side tables has two: its uint32 offsets, if any, and its values. */
#pragma once

#include "block/arrays.h"

#define SF_EXPORT_MAGIC 0x58454653U /* "SFEX" */
#define SF_EXPORT_VERSION 1

enum {
    SF_EXPORT_DEFINITION,
    SF_EXPORT_FIT,
    SF_EXPORT_ARRAYS,
};

typedef struct {
    uint32_t magic, version;
    uint64_t checksum; /* XXH3 of all that follows it */
    uint64_t bytes;
    uint64_t sections;
} sf_export_header;

typedef struct {
    uint64_t at, bytes;
} sf_export_extent;

typedef struct {
    const void *at;
    size_t bytes;
} sf_export_section;

typedef SF_VEC(sf_export_section) sf_export_sections;

/* Borrows the array. False if memory ran out. */
bool sf_export_add_array(sf_export_sections *sections, const sf_array *array);

/* Returns the image's size, and writes it unless `image`, which is zeroed, is NULL. */
size_t sf_export_write(const sf_export_sections *sections, void *image);

uint64_t sf_export_checksum(const sf_export_header *header);

/* The image is aligned to 8, and need not be trusted. The functions below take one that passed. */
sf_result sf_export_check(const void *image, size_t bytes, sf_error *error);

sf_export_section sf_export_section_at(const void *image, uint64_t number);

/* Makes `array` a view, never to be freed or grown, of the one whose sections start at `first`.
 * False unless that has `rows` rows of the slot's type and shape. */
bool sf_export_view_array(const void *image, uint64_t first, uint64_t rows, const sf_slot *slot,
                          sf_array *array);
