/* Where every format puts its records: into the builder, by way of the rules if there are any. */
#pragma once

#include "transform/paddle_rules.h"

/* Which records are kept. It is a function of the key and of their places in their file. */
typedef struct {
    double rate; /* 0 keeps all, as 1 does */
    uint64_t key;
    uint64_t place; /* of the next; blank lines have none */
} sf_sample;

typedef struct {
    const sf_paddle_rules *rules;
    const sf_schema *input_schema, *output_schema;
    sf_builder *scratch;         /* with rules: only its drafts are used */
    sf_span *spans;              /* scratch, by written field */
    sf_growth_hook *growth_hook; /* for all of a parser's memory, or NULL */
    size_t block_bytes;          /* at which the builder is full */

    /* For one chunk. */
    sf_builder *builder;
    sf_parse_stats *stats;
    sf_sample sample;
    bool is_full;
    const char *rest; /* where the format stopped for that, or NULL */
    uint32_t skip;    /* the records taken so far of a frame that starts the chunk, or `rest` */
} sf_record_writer;

/* A little text can make many values, so a format asks this between lines, groups or records, and
 * returns if it is true. The chunk goes on from `at` in another block. */
static inline bool sf_record_writer_stops_at(sf_record_writer *writer, const char *at)
{
    if (SF_UNLIKELY(writer->is_full))
        writer->rest = at;
    return writer->is_full;
}

/* How many records a format may take between two such questions, of at most `most`. */
size_t sf_record_writer_group(const sf_record_writer *writer, size_t most);

/* Call it once for each record, before parsing it. One that it refuses has been counted. */
bool sf_record_writer_draws(sf_record_writer *writer);
static inline bool sf_record_writer_wants(sf_record_writer *writer)
{
    return SF_LIKELY(writer->sample.rate == 0) || sf_record_writer_draws(writer);
}

/* These give false if memory ran out. */

/* As sf_builder_reserve, for the written slots. */
bool sf_record_writer_reserve(sf_record_writer *writer, size_t records, size_t numbers,
                              size_t text_bytes, sf_reservation *reserved);

/* Takes and counts the draft's first `records`, which came from those `lines`. */
bool sf_record_writer_keep(sf_record_writer *writer, const sf_reservation *reserved, size_t records,
                           const uint64_t *lines);

/* The same for the record in `spans`. */
bool sf_record_writer_keep_spans(sf_record_writer *writer, uint64_t line);
