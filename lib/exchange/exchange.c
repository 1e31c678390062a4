#include "exchange/exchange.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#define XXH_DEBUGLEVEL 1 /* without its assertions, clang-tidy finds paths that cannot be taken */
#include <xxhash.h>

#include "pack/gather.h"

#define ROUND_BYTES (8 * SF_MIB) /* of the source's blocks */

enum {
    MAX_SLICES = 32,
    ROUTING_BYTES = 2 * sizeof(uint64_t), /* of `routed`, for each record */
};

/* One slice's records for one host: a block, or nothing. */
typedef struct {
    size_t start, bytes; /* in the slice's `blocks` */
    uint64_t offset;     /* in the messages; before those are placed, in `routed` */
    sf_traffic traffic;
} partition;

typedef struct sf_exchange_slice {
    sf_slice records;
    sf_bytes blocks;
    partition *partitions;   /* by host */
    SF_VEC(uint64_t) routed; /* each record's host, and then the records by host */
    sf_tracker tracker;
} slice;

typedef struct sf_received_block {
    const char *from;
    uint32_t bytes, host;
    sf_block *block;
    uint64_t checksum;
} received_block;

sf_result sf_exchange_init(sf_exchange *self, const sf_exchange_params *params, sf_error *error)
{
    *self = (sf_exchange){.params = *params};
    bool made = (self->peers = calloc(self->params.hosts, sizeof(sf_exchange_peer))) &&
                (self->slices = calloc(MAX_SLICES, sizeof(slice)));
    for (slice *each = self->slices; made && each < self->slices + MAX_SLICES; each++) {
        each->tracker = sf_tracker_of(sf_memory_pass_pool(params->target), SF_BUFFERS);
        each->blocks.growth_hook = each->routed.growth_hook = &each->tracker.growth_hook;
        made = (each->partitions = calloc(self->params.hosts, sizeof(partition)));
    }
    return made ? SF_OK : sf_fail_memory(error);
}

void sf_exchange_free(sf_exchange *self)
{
    for (size_t i = 0; self->peers && i < self->params.hosts; i++)
        free(self->peers[i].blocks.at);
    for (size_t i = 0; self->slices && i < MAX_SLICES; i++) {
        free(self->slices[i].blocks.at);
        free(self->slices[i].partitions);
        free(self->slices[i].routed.at);
        sf_tracker_clear(&self->slices[i].tracker);
    }
    free(self->peers);
    free(self->slices);
    free(self->received_blocks.at);
    *self = (sf_exchange){0};
}

/* ---- Sending ---- */

/* With many hosts, slices grow so that their blocks are not tiny. */
void sf_exchange_choose_slices(sf_exchange *self)
{
    uint64_t wanted =
        sf_min(sf_max(ROUND_BYTES / MAX_SLICES, self->params.hosts * 32 * SF_KIB), 4 * SF_MIB);
    for (self->slice_count = 0; self->slice_count < ROUND_BYTES / wanted; self->slice_count++) {
        uint64_t first = self->next_record;
        for (uint64_t bytes = 0; bytes < wanted && sf_exchange_has_more(self);) {
            const sf_block_ref *ref = sf_blocks_find(self->params.source->index, self->next_record);
            uint64_t each = sf_ceil_div(ref->block->bytes, ref->block->records) + ROUTING_BYTES;
            uint64_t count =
                sf_min(sf_ceil_div(wanted - bytes, each), ref[1].first - self->next_record);
            bytes += count * each;
            self->next_record += count;
        }
        self->slices[self->slice_count].records = (sf_slice){first, self->next_record};
    }
}

static uint64_t host_of(const sf_exchange *self, uint64_t record)
{
    uint64_t number = self->params.first_index + record;
    if (self->params.route != SF_ROUTE_RANDOM) {
        const sf_block_ref *ref = sf_blocks_find(self->params.source->index, record);
        sf_span key =
            sf_record_span(ref->block, sf_block_ref_record(ref, record), self->params.field);
        if (self->params.route == SF_ROUTE_INS_ID)
            return XXH64(key.at, key.length, self->params.seed) % self->params.hosts;
        number = key.length ? sf_span_id(key, 0) : 0;
    }
    return XXH64(&number, sizeof number, self->params.seed) % self->params.hosts;
}

/* A counting sort by host. Leaves each partition's `offset` at the end of its records. */
static bool route(const sf_exchange *self, slice *part)
{
    size_t count = part->records.stop - part->records.first;
    if (!sf_vec_reserve(&part->routed, 2 * count + 1))
        return false;
    uint64_t *routed = part->routed.at, offset = count;
    memset(part->partitions, 0, self->params.hosts * sizeof(partition));
    for (size_t i = 0; i < count; i++) {
        routed[i] = host_of(self, part->records.first + i);
        part->partitions[routed[i]].traffic.records++;
    }
    for (partition *each = part->partitions; each < part->partitions + self->params.hosts; each++) {
        each->offset = offset;
        offset += each->traffic.records;
    }
    for (size_t i = 0; i < count; i++)
        routed[part->partitions[routed[i]].offset++] = part->records.first + i;
    return true;
}

/* Records are copied verbatim, so the block has no digest. Its padding is zeroed, or it would leak
 * the heap to another host. */
static sf_result gather(const sf_exchange *self, slice *part, partition *own, sf_pack_task *task,
                        sf_error *error)
{
    uint32_t count = (uint32_t)own->traffic.records;
    size_t most;
    task->selection = (sf_selection){.blocks = self->params.source,
                                     .count = count,
                                     .real = count,
                                     .list = part->routed.at + own->offset - count};
    task->records.count = 0;
    SF_TRY(sf_gather_bytes(task, &most, error));
    if (!sf_vec_reserve(&part->blocks, most + SF_CACHE_LINE))
        return sf_fail_memory(error);
    own->start = part->blocks.count;
    char *start = part->blocks.at + own->start;
    memset(start, 0,
           sf_layout_bytes(self->params.source->layout) + (count + 1) * sizeof(uint32_t) +
               SF_CACHE_LINE);
    sf_gather(task, (sf_block *)start);
    size_t bytes = ((sf_block *)start)->bytes;
    own->bytes = sf_round_up(bytes, SF_CACHE_LINE);
    part->blocks.count += own->bytes;
    memset(start + bytes - SF_BLOCK_SLACK, 0, own->bytes - bytes + SF_BLOCK_SLACK);
    own->traffic.checksum = XXH3_64bits(start, bytes);
    return SF_OK;
}

sf_result sf_exchange_partition_slice(sf_exchange *self, size_t number, sf_error *error)
{
    slice *part = &self->slices[number];
    sf_pack_task task = {0};
    sf_result result = route(self, part) ? SF_OK : sf_fail_memory(error);
    part->blocks.count = 0;
    for (uint32_t host = 0; result == SF_OK && host < self->params.hosts; host++)
        if (part->partitions[host].traffic.records)
            result = gather(self, part, &part->partitions[host], &task, error);
    sf_pack_task_free(&task);
    return sf_tracker_explain(&part->tracker, result, error);
}

uint64_t sf_exchange_place_messages(sf_exchange *self)
{
    uint64_t end = 0;
    for (uint32_t host = 0; host < self->params.hosts; host++) {
        for (size_t i = 0; i < self->slice_count; i++) {
            partition *each = &self->slices[i].partitions[host];
            each->offset = end;
            end += each->bytes;
            self->peers[host].sent.records += each->traffic.records;
            self->peers[host].sent.checksum += each->traffic.checksum;
        }
    }
    return end;
}

void sf_exchange_write_slice(const sf_exchange *self, size_t number, char *messages, int64_t *sizes)
{
    const slice *part = &self->slices[number];
    for (uint32_t host = 0; host < self->params.hosts; host++) {
        const partition *own = &part->partitions[host];
        const partition *last = &self->slices[self->slice_count - 1].partitions[host];
        if (own->bytes)
            memcpy(messages + own->offset, part->blocks.at + own->start, own->bytes);
        if (number == 0)
            sizes[host] = (int64_t)(last->offset + last->bytes - own->offset);
    }
}

/* ---- Receiving ---- */

static sf_result refuse_message(uint32_t host, sf_error *error)
{
    return sf_fail(error, SF_DATA, "a message from host %u is not whole blocks", host);
}

sf_result sf_exchange_find_blocks(sf_exchange *self, const char *messages, uint64_t most_bytes,
                                  const int64_t *sizes, sf_error *error)
{
    self->received_blocks.count = 0;
    uint64_t at = 0;
    for (uint32_t host = 0; host < self->params.hosts; host++) {
        uint64_t size = (uint64_t)sizes[host];
        if (size > most_bytes - at || size % SF_CACHE_LINE)
            return refuse_message(host, error);
        for (uint64_t end = at + size; at < end;) {
            uint32_t bytes = ((const volatile sf_block *)(messages + at))->bytes;
            if (bytes < sizeof(sf_block) || bytes > end - at)
                return refuse_message(host, error);
            received_block found = {.from = messages + at, .bytes = bytes, .host = host};
            if (!sf_vec_push(&self->received_blocks, found))
                return sf_fail_memory(error);
            at += sf_round_up(bytes, SF_CACHE_LINE);
        }
    }
    return SF_OK;
}

sf_result sf_exchange_copy_block(sf_exchange *self, size_t lane, size_t number, sf_error *error)
{
    received_block *each = &self->received_blocks.at[number];
    sf_sink *sink = sf_memory_pass_sink(self->params.target);
    void *copy;
    SF_TRY(sink->allocate(sink, lane, each->bytes, &copy, error));
    each->block = memcpy(copy, each->from, each->bytes);
    each->checksum = XXH3_64bits(copy, each->bytes);
    SF_TRY(sf_block_validate(copy, each->bytes, self->params.schema, error));
    return each->block->records ? SF_OK : refuse_message(each->host, error);
}

sf_result sf_exchange_keep_blocks(sf_exchange *self, sf_error *error)
{
    for (size_t i = 0; i < self->received_blocks.count; i++) {
        const received_block *each = &self->received_blocks.at[i];
        sf_exchange_peer *from = &self->peers[each->host];
        if (!sf_vec_push(&from->blocks, each->block))
            return sf_fail_memory(error);
        from->received.records += each->block->records;
        from->received.checksum += each->checksum;
    }
    return SF_OK;
}

sf_result sf_exchange_deliver(sf_exchange *self, sf_error *error)
{
    for (const sf_exchange_peer *from = self->peers; from < self->peers + self->params.hosts;
         from++)
        for (size_t i = 0; i < from->blocks.count; i++)
            if (!sf_memory_pass_append(self->params.target, from->blocks.at[i]))
                return sf_fail_memory(error);
    return SF_OK;
}
