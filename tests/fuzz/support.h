/* What the fuzz targets share. */
#pragma once

#include <stdlib.h>

#include "format/parser.h"

#define CHECK(condition) ((condition) ? (void)0 : abort())

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Three bits of `choice` for each of up to five slots. */
sf_schema schema_from(uint16_t choice);

/* The caller frees the stats, and the block, which is NULL if no line is good. */
sf_block *parse_block(const sf_schema *schema, const void *text, size_t bytes,
                      const sf_format_spec *format_spec, sf_parse_stats *stats);

/* The vector parser and the portable one must make the same block, and count every line. */
void check_both_parsers(const sf_schema *schema, sf_format_spec format_spec, const void *text,
                        size_t bytes);

/* The same for the dataset of a config that the first byte chooses. `*kept` is NULL at first. */
struct config;
void check_dataset(const char *json, struct config **kept, const uint8_t *data, size_t size);

typedef struct {
    int fd;
    char path[32];
} memory_file;
memory_file file_of(const void *data, size_t size);
