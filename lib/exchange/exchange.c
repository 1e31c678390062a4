#include "exchange/exchange.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#define XXH_DEBUGLEVEL 1 /* without its assertions, clang-tidy finds paths that cannot be taken */
#include <xxhash.h>

#include "base/checksum.h"
#include "pack/gather.h"

#define ROUND_BYTES (8 * SF_MIB) /* of the source's blocks */

enum {
    MAX_SLICES = 32,
    ROUTING_BYTES = 2 * sizeof(uint64_t), /* of `routed`, for each record */
};

/* One slice's records for one host: a block, or nothing. */
typedef struct {
    uint32_t records;
    size_t first;    /* in `routed` */
    size_t bytes;    /* of the block */
    uint64_t offset; /* in the messages */
    uint64_t checksum;
} partition;

typedef struct sf_exchange_slice {
    sf_slice records;
    partition *partitions;   /* by host */
    SF_VEC(uint64_t) routed; /* each record's host, and then the records by host */
    const sf_block *kept;    /* this host's partition, in the target */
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
        each->routed.growth_hook = &each->tracker.growth_hook;
        made = (each->partitions = calloc(self->params.hosts, sizeof(partition)));
    }
    return made ? SF_OK : sf_fail_memory(error);
}

void sf_exchange_free(sf_exchange *self)
{
    for (size_t i = 0; self->peers && i < self->params.hosts; i++)
        free(self->peers[i].blocks.at);
    for (size_t i = 0; self->slices && i < MAX_SLICES; i++) {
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

/* A counting sort by host, from the last record back. */
static bool route(const sf_exchange *self, slice *part)
{
    size_t count = part->records.stop - part->records.first, end = count;
    if (!sf_vec_reserve(&part->routed, 2 * count + 1))
        return false;
    uint64_t *routed = part->routed.at;
    memset(part->partitions, 0, self->params.hosts * sizeof(partition));
    for (size_t i = 0; i < count; i++) {
        routed[i] = host_of(self, part->records.first + i);
        part->partitions[routed[i]].records++;
    }
    for (partition *each = part->partitions; each < part->partitions + self->params.hosts; each++)
        each->first = end += each->records;
    for (size_t i = count; i-- > 0;)
        routed[--part->partitions[routed[i]].first] = part->records.first + i;
    return true;
}

static void select_partition(const sf_exchange *self, const slice *part, const partition *own,
                             sf_pack_task *task)
{
    task->selection = (sf_selection){.blocks = self->params.source,
                                     .count = own->records,
                                     .real = own->records,
                                     .list = part->routed.at + own->first};
    task->records.count = 0;
}

static sf_result keep_own(const sf_exchange *self, size_t lane, slice *part,
                          const sf_pack_task *task, sf_error *error)
{
    sf_sink *sink = sf_memory_pass_sink(self->params.target);
    void *block;
    SF_TRY(sink->allocate(sink, lane, part->partitions[self->params.host].bytes, &block, error));
    sf_gather(task, block);
    part->kept = block;
    return SF_OK;
}

sf_result sf_exchange_partition_slice(sf_exchange *self, size_t lane, size_t number,
                                      sf_error *error)
{
    slice *part = &self->slices[number];
    sf_pack_task task = {0};
    sf_result result = route(self, part) ? SF_OK : sf_fail_memory(error);
    for (uint32_t host = 0; result == SF_OK && host < self->params.hosts; host++) {
        partition *each = &part->partitions[host];
        if (!each->records)
            continue;
        select_partition(self, part, each, &task);
        result = sf_gather_bytes(&task, &each->bytes, error);
        if (result == SF_OK && host == self->params.host)
            result = keep_own(self, lane, part, &task, error);
    }
    sf_pack_task_free(&task);
    return sf_tracker_explain(&part->tracker, result, error);
}

static uint64_t message_bytes(const sf_exchange *self, const slice *part, uint32_t host)
{
    return host == self->params.host ? 0 : sf_round_up(part->partitions[host].bytes, SF_CACHE_LINE);
}

uint64_t sf_exchange_place_messages(sf_exchange *self)
{
    uint64_t end = 0;
    for (uint32_t host = 0; host < self->params.hosts; host++) {
        for (slice *part = self->slices; part < self->slices + self->slice_count; part++) {
            part->partitions[host].offset = end;
            end += message_bytes(self, part, host);
        }
    }
    return end;
}

sf_result sf_exchange_write_slice(sf_exchange *self, size_t number, char *messages, sf_error *error)
{
    slice *part = &self->slices[number];
    sf_pack_task task = {0};
    sf_result result = SF_OK;
    for (uint32_t host = 0; host < self->params.hosts; host++) {
        partition *each = &part->partitions[host];
        if (!message_bytes(self, part, host))
            continue;
        select_partition(self, part, each, &task);
        if ((result = sf_pack_task_locate(&task, error)) != SF_OK)
            break;
        sf_gather(&task, (sf_block *)(messages + each->offset));
        each->checksum = sf_checksum(messages + each->offset, each->bytes);
    }
    sf_pack_task_free(&task);
    return result;
}

sf_result sf_exchange_end_round(sf_exchange *self, int64_t *sizes, sf_error *error)
{
    const slice *end = self->slices + self->slice_count;
    for (uint32_t host = 0; host < self->params.hosts; host++) {
        uint64_t bytes = 0;
        for (const slice *part = self->slices; part < end; part++) {
            bytes += message_bytes(self, part, host);
            self->peers[host].sent.records += part->partitions[host].records;
            self->peers[host].sent.checksum += part->partitions[host].checksum;
        }
        sizes[host] = (int64_t)bytes;
    }
    sizes[self->params.hosts] = sf_exchange_has_more(self);
    sf_exchange_peer *own = &self->peers[self->params.host];
    for (const slice *part = self->slices; part < end; part++) {
        uint32_t records = part->partitions[self->params.host].records;
        if (records && !sf_vec_push(&own->blocks, part->kept))
            return sf_fail_memory(error);
        own->received.records += records;
    }
    return SF_OK;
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
    each->checksum = sf_checksum(copy, each->bytes);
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
