/* Makes blocks for every format and step. Records are drafted at full width in memory that is
 * reused, and so stays in cache; sealing picks the tightest layout and writes each byte of the
 * block once. One thread owns a builder. */
#pragma once

#include "pool/block.h"
#include "pool/pool.h"

/* A draft may write this many values past its last: vector stores need no tail loop. */
#define SF_DRAFT_SLACK 16

/* Where the next record goes. Within a kind, values lie in field order. */
typedef struct {
    uint32_t *lengths; /* by field */
    uint64_t *ids;
    float *floats;
    char *text;
} sf_draft;

typedef struct sf_builder sf_builder;

sf_builder *sf_builder_new(const sf_schema *schema);
void sf_builder_free(sf_builder *builder);

/* Makes room for a record of at most `numbers` ids, as many floats, and `text_bytes`. A draft that
 * is not committed leaves no trace. False if memory ran out. */
bool sf_builder_draft(sf_builder *builder, size_t numbers, size_t text_bytes, sf_draft *draft);

/* Keeps the draft, given the sum of its lengths for each kind. */
void sf_builder_commit(sf_builder *builder, const uint32_t totals[SF_KINDS]);

/* Turns the records into a block, or NULL if there are none, and starts afresh. */
sf_result sf_builder_seal(sf_builder *builder, sf_shard *shard, const sf_block **block,
                          sf_error *error);
