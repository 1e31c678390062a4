/* Where every format puts its records. The writer samples them, runs the dataset's stages on them,
 * counts them, and gives them to the block builder. One thread owns a writer. */
#pragma once

#include "transform/stage.h"

/* Bernoulli sampling with a counter-based generator (Philox), so that whether a record is kept
 * depends only on the key and the record's position in its file. */
typedef struct {
    double rate; /* 0 keeps all, as 1 does */
    uint64_t key;
    uint64_t position; /* of the next record; blank lines have none */
} sf_sample;

typedef SF_VEC(sf_stage *) sf_stages;

typedef struct {
    const sf_stages *stages;
    const sf_schema *input_schema, *output_schema; /* before the stages, and after */
    sf_growth_hook *growth_hook;                   /* for all of a parser's memory, or NULL */
    bool omits_texts;           /* of tokens: nothing will be fitted on its blocks */
    sf_span *spans;             /* scratch, by field */
    sf_builder *scratch;        /* with stages: its reservations hold the first one's input */
    sf_stage_buffer buffers[2]; /* the later stages' inputs, in turn */

    /* For one run of a parser. */
    sf_builder *builder;
    size_t block_bytes; /* at which the builder is full */
    sf_parse_stats *stats;
    sf_sample sample;
    bool is_full;
    const char *rest; /* where the format stopped because the builder is full, or NULL */
    uint32_t skip;    /* records already taken from the frame at the chunk's start, or at `rest` */
} sf_record_writer;

/* The schema of the records that a format writes. */
const sf_schema *sf_stages_input_schema(const sf_stages *stages, const sf_schema *schema);

/* All are borrowed. False if memory ran out; free the writer either way. */
bool sf_record_writer_init(sf_record_writer *writer, const sf_schema *schema,
                           const sf_stages *stages, sf_growth_hook *growth_hook);
void sf_record_writer_free(sf_record_writer *writer);

/* A little text can make many values, so a format asks this between lines, groups or records, and
 * returns if it is true. The chunk goes on from `at` in another block. */
static inline bool sf_record_writer_stops_at(sf_record_writer *writer, const char *at)
{
    if (SF_UNLIKELY(writer->is_full))
        writer->rest = at;
    return writer->is_full;
}

/* How many records, up to `most`, a format may write between two such questions. */
size_t sf_record_writer_group(const sf_record_writer *writer, size_t most);

/* Whether the next record is in the sample. Ask once for each record, before parsing it. A record
 * that is not wanted has been counted. */
bool sf_record_writer_sample(sf_record_writer *writer);
static inline bool sf_record_writer_wants(sf_record_writer *writer)
{
    return SF_LIKELY(writer->sample.rate == 0) || sf_record_writer_sample(writer);
}

/* These give false if memory ran out. */

/* As sf_builder_reserve, for records of the input schema. */
bool sf_record_writer_reserve(sf_record_writer *writer, size_t records, size_t numbers,
                              size_t text_bytes, sf_reservation *reserved);

/* Writes and counts the reservation's first `records`, which came from those `lines`. */
bool sf_record_writer_keep(sf_record_writer *writer, const sf_reservation *reserved, size_t records,
                           const uint64_t *lines);

/* Writes and counts records that come as columns. Only for a writer without stages. */
bool sf_record_writer_keep_tile(sf_record_writer *writer, sf_tile *tile);

/* Writes and counts the one record in `spans`. */
bool sf_record_writer_keep_spans(sf_record_writer *writer, uint64_t line);

/* Checks a dense slot's length and that floats are finite, for values that came as numbers. The
 * text parsers check the same as they go. */
sf_result sf_check_span(const sf_slot *slot, sf_span span, sf_error *why);
