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
} sf_partner;

/* Set the first part, and start it. One round is under way at a time. */
typedef struct {
    const sf_schema *schema;
    const sf_blocks *source; /* or NULL */
    sf_pass *target;         /* which is open */
    uint32_t hosts;
    sf_route route;
    uint32_t field;
    uint64_t seed, first_index;

    sf_partner *partners;
    uint64_t cut; /* records so far */
    size_t slice_count;
    struct sf_trade_slice *slices;
    SF_VEC(struct sf_arrival) arrivals;
} sf_trade;

sf_result sf_trade_start(sf_trade *trade, sf_error *error);
void sf_trade_free(sf_trade *trade);

/* ---- A round out: these in turn. Slices are cut and written on any threads. ---- */

void sf_trade_choose_slices(sf_trade *trade);
sf_result sf_trade_cut_slice(sf_trade *trade, size_t slice, sf_error *error);

/* Gives the bytes of all parcels. */
uint64_t sf_trade_place_parcels(sf_trade *trade);

/* The first slice also writes each parcel's size. */
void sf_trade_write_slice(const sf_trade *trade, size_t slice, char *parcels, int64_t *sizes);

static inline bool sf_trade_has_more(const sf_trade *trade)
{
    return trade->source && trade->cut < trade->source->records;
}

/* ---- A round in. Another process may write to the parcels and their sizes meanwhile. ---- */

sf_result sf_trade_find_blocks(sf_trade *trade, const char *parcels, uint64_t most_bytes,
                               const int64_t *sizes, sf_error *error);

/* For each of `arrivals`, on any threads. `lane` is below the target's count of them. */
sf_result sf_trade_copy_block(sf_trade *trade, size_t lane, size_t arrival, sf_error *error);
sf_result sf_trade_keep_blocks(sf_trade *trade, sf_error *error);

/* After the last round: puts all that came into the target's sink. */
sf_result sf_trade_deliver(sf_trade *trade, sf_error *error);
