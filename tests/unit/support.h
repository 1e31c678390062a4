/* What the unit tests share: schemas, random text, a naive parser, and loads. */
#pragma once

#include <check.h>
#include <semaphore.h>

#include "pass/memory_pass.h"
#include "random.h"

#define MUST(call) ck_assert_msg((call) == SF_OK, "%s: %s", #call, error.message)

/* Each test program defines this. */
void add_tests(TCase *tests);

/* A letter for each slot: i and f are lists, I and F dense of 3, t a prefix, u unused. */
sf_schema schema_of(const char *letters);
sf_schema random_schema(random_state *random);

void append(sf_bytes *text, const char *format, ...) SF_PRINTF(2, 3);
void append_random_float(sf_bytes *text, random_state *random);

/* Its style drifts, so that blocks differ in layout. With `damage`, some lines are bad. */
sf_bytes random_text(const sf_schema *schema, random_state *random, size_t lines, bool damage);

/* Records as plain numbers: for each used slot in line order, its length and then its values. */
typedef SF_VEC(uint64_t) flat_records;
void push(flat_records *flat, uint64_t value);
void assert_same(const flat_records *a, const flat_records *b);

/* The grammar once more, with strtok, strtoull and strtof, and none of the product's code. */
flat_records naive_parse(const sf_schema *schema, const sf_bytes *text, sf_parse_stats *stats);
void flatten_record(const sf_schema *schema, const sf_blocks *blocks, uint64_t record,
                    flat_records *flat);

typedef struct {
    sf_task task;
    sem_t done;
} latch;
sf_task *latch_open(latch *self);

typedef struct {
    sf_workers *workers;
    sf_pool *pool;
    int file;
    sf_files files;
    sf_memory_pass *contents; /* these two only from load_text */
    const sf_blocks *blocks;
} loaded;

/* Puts `text` in a real file; the second also loads it. The spec needs no directory. */
loaded *list_text(const sf_bytes *text, unsigned threads);
loaded *load_text(const sf_bytes *text, sf_load_spec spec, unsigned threads);
void unload(loaded *self);

/* Loads the text, compares that with the naive parser, and returns the fingerprint. */
uint64_t assert_load_is_naive(const sf_bytes *text, sf_load_spec spec, unsigned threads);
