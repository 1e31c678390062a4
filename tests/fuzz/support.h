/* What the fuzz targets share. */
#pragma once

#include <stdlib.h>

#include "format/parser.h"

#define CHECK(condition) ((condition) ? (void)0 : abort())

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Three bits of `choice` for each of up to five slots. */
sf_schema schema_from(uint16_t choice);

/* The caller frees the block, which is NULL if no line is good, and the tally's bad lines. */
sf_block *parse_block(const sf_schema *schema, const void *text, size_t bytes,
                      const sf_grammar *grammar, sf_tally *tally);

typedef struct {
    int fd;
    char path[32];
} memory_file;
memory_file file_of(const void *data, size_t size);
