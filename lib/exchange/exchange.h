/* One host's side of a global shuffle (an all-to-all). A round at a time, the host partitions its
 * records into a message for each host, and fills a new pass from the messages that it receives. A
 * message is whole blocks, each at a multiple of 64 bytes. Records are gathered straight into their
 * message or, if they stay on this host, into the new pass.
 *
 * The new pass has each host's records in turn, in that host's order, so it does not depend on
 * threads or rounds. A record's destination is a stored format, since checkpoints rest on it. */
#pragma once

#include "exchange/route.h"
#include "pass/memory_pass.h"

/* A record goes to the host that is the XXH64 of its key, modulo `hosts`. The key is its index
 * among all hosts' records (random), the text of `field` (ins_id), or that field's first id, or
 * else 0. */
typedef struct {
    const sf_schema *schema;
    const sf_blocks *source; /* NULL on a host with no records */
    sf_memory_pass *target;  /* already open */
    uint32_t host, hosts;
    sf_route route;
    uint32_t field;
    uint64_t seed;
    uint64_t first_index; /* of this host's first record, among all hosts' */
} sf_exchange_params;

/* The totals sent to one host, or received from it. */
typedef struct {
    uint64_t records, checksum;
} sf_traffic;

typedef struct {
    sf_traffic sent, received;
    SF_VEC(const sf_block *) blocks;
} sf_exchange_peer;

/* One round is under way at a time. */
typedef struct {
    sf_exchange_params params;
    sf_exchange_peer *peers; /* by host */
    uint64_t next_record;    /* of the source, for the next round */
    size_t slice_count;
    struct sf_exchange_slice *slices;
    SF_VEC(struct sf_received_block) received_blocks;
} sf_exchange;

/* Free the exchange even if this fails. All zeros may be freed too. */
sf_result sf_exchange_init(sf_exchange *exchange, const sf_exchange_params *params,
                           sf_error *error);
void sf_exchange_free(sf_exchange *exchange);

/* ---- Sending a round: these in turn. Any thread may partition or write any slice. ---- */

void sf_exchange_choose_slices(sf_exchange *exchange);
sf_result sf_exchange_partition_slice(sf_exchange *exchange, size_t lane, size_t slice,
                                      sf_error *error);

/* Returns the bytes of all messages. */
uint64_t sf_exchange_place_messages(sf_exchange *exchange);

sf_result sf_exchange_write_slice(sf_exchange *exchange, size_t slice, char *messages,
                                  sf_error *error);

/* Writes the size of each host's message, and then whether the source has more to send. */
sf_result sf_exchange_end_round(sf_exchange *exchange, int64_t *sizes, sf_error *error);

static inline bool sf_exchange_has_more(const sf_exchange *exchange)
{
    return exchange->params.source && exchange->next_record < exchange->params.source->records;
}

/* ---- Receiving a round. Another process may write to the messages and sizes meanwhile. ---- */

sf_result sf_exchange_find_blocks(sf_exchange *exchange, const char *messages, uint64_t most_bytes,
                                  const int64_t *sizes, sf_error *error);

/* Copies and validates one of `received_blocks`, in any of the target's lanes. */
sf_result sf_exchange_copy_block(sf_exchange *exchange, size_t lane, size_t received_block,
                                 sf_error *error);
sf_result sf_exchange_keep_blocks(sf_exchange *exchange, sf_error *error);

/* After the last round: adds all received blocks to the target. */
sf_result sf_exchange_deliver(sf_exchange *exchange, sf_error *error);
