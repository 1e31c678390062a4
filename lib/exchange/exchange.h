/* One host's side of a global shuffle: it cuts its records into a parcel for each host, a round at
 * a time, and fills a new pass with the parcels that it gets. A parcel is whole blocks, each at a
 * multiple of 64 bytes.
 *
 * The new pass has each host's records in turn, in that host's order, so it owes nothing to threads
 * or rounds. Where a record goes is a stored format, since checkpoints rest on it. */
#pragma once

#include "pass/memory_pass.h"

typedef enum {
    SF_AT_RANDOM, /* XXH64 of its index among all hosts' records */
    SF_BY_TEXT_FIELD,
    SF_BY_FIRST_ID, /* of 0, if the field is empty */
} sf_route;

/* Of what went to a host, or came from one. */
typedef struct {
    uint64_t records, checksum;
} sf_traffic;

typedef struct {
    sf_traffic sent, received;
    SF_VEC(const sf_block *) blocks;
} sf_exchange_peer;

/* Set the first part, and start it. One round is under way at a time. */
typedef struct {
    const sf_schema *schema;
    const sf_blocks *source; /* or NULL */
    sf_memory_pass *target;  /* which is open */
    uint32_t hosts;
    sf_route route;
    uint32_t field;
    uint64_t seed, first_index;

    sf_exchange_peer *peers;
    uint64_t cut; /* records so far */
    size_t slice_count;
    struct sf_exchange_slice *slices;
    SF_VEC(struct sf_received_block) received_blocks;
} sf_exchange;

sf_result sf_exchange_start(sf_exchange *exchange, sf_error *error);
void sf_exchange_free(sf_exchange *exchange);

/* ---- A round out: these in turn. Slices are cut and written on any threads. ---- */

void sf_exchange_choose_slices(sf_exchange *exchange);
sf_result sf_exchange_cut_slice(sf_exchange *exchange, size_t slice, sf_error *error);

/* Gives the bytes of all parcels. */
uint64_t sf_exchange_place_messages(sf_exchange *exchange);

/* The first slice also writes each parcel's size. */
void sf_exchange_write_slice(const sf_exchange *exchange, size_t slice, char *messages,
                             int64_t *sizes);

static inline bool sf_exchange_has_more(const sf_exchange *exchange)
{
    return exchange->source && exchange->cut < exchange->source->records;
}

/* ---- A round in. Another process may write to the parcels and their sizes meanwhile. ---- */

sf_result sf_exchange_find_blocks(sf_exchange *exchange, const char *messages, uint64_t most_bytes,
                                  const int64_t *sizes, sf_error *error);

/* For each of `arrivals`, on any threads. `lane` is below the target's count of them. */
sf_result sf_exchange_copy_block(sf_exchange *exchange, size_t lane, size_t received_block,
                                 sf_error *error);
sf_result sf_exchange_keep_blocks(sf_exchange *exchange, sf_error *error);

/* After the last round: puts all that came into the target's sink. */
sf_result sf_exchange_deliver(sf_exchange *exchange, sf_error *error);
