#include "exchange/exchange.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#define XXH_DEBUGLEVEL 1 /* without its assertions, clang-tidy finds paths that cannot be taken */
#include <xxhash.h>

#include "pack/gather.h"

#define ROUND_BYTES (8 * SF_MIB) /* of the source's blocks */

enum {
    MOST_SLICES = 32,
    ROUTING_BYTES = 2 * sizeof(uint64_t), /* of `routed`, for each record */
};

/* One slice's part of a parcel: a block, or nothing. */
typedef struct {
    size_t start, bytes; /* in the slice's `blocks` */
    uint64_t place;      /* among the parcels; before that, in `routed` */
    sf_traffic traffic;
} portion;

typedef struct sf_trade_slice {
    sf_slice records;
    sf_bytes blocks;
    portion *portions;       /* by host */
    SF_VEC(uint64_t) routed; /* each record's host, and then the records by host */
    sf_meter meter;
} slice;

typedef struct sf_arrival {
    const char *from;
    uint32_t bytes, host;
    sf_block *block;
    uint64_t checksum;
} arrival;

sf_result sf_trade_start(sf_trade *self, sf_error *error)
{
    bool made = (self->partners = calloc(self->hosts, sizeof(sf_partner))) &&
                (self->slices = calloc(MOST_SLICES, sizeof(slice)));
    for (slice *each = self->slices; made && each < self->slices + MOST_SLICES; each++) {
        each->meter = sf_meter_of(self->target->shards->pool, SF_BUFFERS);
        each->blocks.payer = each->routed.payer = &each->meter.payer;
        made = (each->portions = calloc(self->hosts, sizeof(portion)));
    }
    return made ? SF_OK : sf_fail_memory(error);
}

void sf_trade_free(sf_trade *self)
{
    for (size_t i = 0; self->partners && i < self->hosts; i++)
        free(self->partners[i].blocks.at);
    for (size_t i = 0; self->slices && i < MOST_SLICES; i++) {
        free(self->slices[i].blocks.at);
        free(self->slices[i].portions);
        free(self->slices[i].routed.at);
        sf_meter_clear(&self->slices[i].meter);
    }
    free(self->partners);
    free(self->slices);
    free(self->arrivals.at);
    *self = (sf_trade){0};
}

/* ---- Out ---- */

/* With many hosts, slices grow so that their blocks are not tiny. */
void sf_trade_choose_slices(sf_trade *self)
{
    uint64_t wanted =
        sf_min(sf_max(ROUND_BYTES / MOST_SLICES, self->hosts * 32 * SF_KIB), 4 * SF_MIB);
    for (self->slice_count = 0; self->slice_count < ROUND_BYTES / wanted; self->slice_count++) {
        uint64_t first = self->cut;
        for (uint64_t bytes = 0; bytes < wanted && sf_trade_has_more(self);) {
            const sf_block_ref *ref = sf_blocks_find(self->source->index, self->cut);
            uint64_t each = sf_ceil_div(ref->block->bytes, ref->block->records) + ROUTING_BYTES;
            uint64_t count = sf_min(sf_ceil_div(wanted - bytes, each), ref[1].first - self->cut);
            bytes += count * each;
            self->cut += count;
        }
        self->slices[self->slice_count].records = (sf_slice){first, self->cut};
    }
}

static uint64_t host_of(const sf_trade *self, uint64_t record)
{
    uint64_t number = self->first_index + record;
    if (self->route != SF_AT_RANDOM) {
        const sf_block_ref *ref = sf_blocks_find(self->source->index, record);
        sf_span key = sf_record_span(ref->block, sf_block_ref_record(ref, record), self->field);
        if (self->route == SF_BY_TEXT_FIELD)
            return XXH64(key.at, key.length, self->seed) % self->hosts;
        number = key.length ? sf_span_id(key, 0) : 0;
    }
    return XXH64(&number, sizeof number, self->seed) % self->hosts;
}

/* Leaves each portion's `place` at the end of its records. */
static bool route(const sf_trade *self, slice *part)
{
    size_t count = part->records.stop - part->records.first;
    if (!sf_vec_reserve(&part->routed, 2 * count + 1))
        return false;
    uint64_t *routed = part->routed.at, place = count;
    memset(part->portions, 0, self->hosts * sizeof(portion));
    for (size_t i = 0; i < count; i++)
        part->portions[routed[i] = host_of(self, part->records.first + i)].traffic.records++;
    for (portion *each = part->portions; each < part->portions + self->hosts; each++) {
        each->place = place;
        place += each->traffic.records;
    }
    for (size_t i = 0; i < count; i++)
        routed[part->portions[routed[i]].place++] = part->records.first + i;
    return true;
}

/* Records are copied as they lie, so the block has no digest. Its gaps must not leak the heap. */
static sf_result gather(const sf_trade *self, slice *part, portion *own, sf_job *job,
                        sf_error *error)
{
    uint32_t count = (uint32_t)own->traffic.records;
    size_t most;
    job->selection =
        (sf_selection){self->source, count, count, part->routed.at + own->place - count};
    job->records.count = 0;
    SF_TRY(sf_gather_bytes(job, &most, error));
    if (!sf_vec_reserve(&part->blocks, most + SF_CACHE_LINE))
        return sf_fail_memory(error);
    char *start = part->blocks.at + (own->start = part->blocks.count);
    memset(start, 0,
           sf_layout_bytes(self->source->layout) + (count + 1) * sizeof(uint32_t) + SF_CACHE_LINE);
    sf_gather(job, (sf_block *)start);
    size_t bytes = ((sf_block *)start)->bytes;
    part->blocks.count += own->bytes = sf_round_up(bytes, SF_CACHE_LINE);
    memset(start + bytes - SF_BLOCK_SLACK, 0, own->bytes - bytes + SF_BLOCK_SLACK);
    own->traffic.checksum = XXH3_64bits(start, bytes);
    return SF_OK;
}

sf_result sf_trade_cut_slice(sf_trade *self, size_t number, sf_error *error)
{
    slice *part = &self->slices[number];
    sf_job job = {0};
    sf_result result = route(self, part) ? SF_OK : sf_fail_memory(error);
    part->blocks.count = 0;
    for (uint32_t host = 0; result == SF_OK && host < self->hosts; host++)
        if (part->portions[host].traffic.records)
            result = gather(self, part, &part->portions[host], &job, error);
    sf_job_free(&job);
    return sf_meter_explain(&part->meter, result, error);
}

uint64_t sf_trade_place_parcels(sf_trade *self)
{
    uint64_t end = 0;
    for (uint32_t host = 0; host < self->hosts; host++) {
        for (size_t i = 0; i < self->slice_count; i++) {
            portion *each = &self->slices[i].portions[host];
            each->place = end;
            end += each->bytes;
            self->partners[host].sent.records += each->traffic.records;
            self->partners[host].sent.checksum += each->traffic.checksum;
        }
    }
    return end;
}

void sf_trade_write_slice(const sf_trade *self, size_t number, char *parcels, int64_t *sizes)
{
    const slice *part = &self->slices[number];
    for (uint32_t host = 0; host < self->hosts; host++) {
        const portion *own = &part->portions[host];
        const portion *last = &self->slices[self->slice_count - 1].portions[host];
        if (own->bytes)
            memcpy(parcels + own->place, part->blocks.at + own->start, own->bytes);
        if (number == 0)
            sizes[host] = (int64_t)(last->place + last->bytes - own->place);
    }
}

/* ---- In ---- */

static sf_result refuse_parcel(uint32_t host, sf_error *error)
{
    return sf_fail(error, SF_DATA, "a parcel from host %u is not whole blocks", host);
}

sf_result sf_trade_find_blocks(sf_trade *self, const char *parcels, uint64_t most_bytes,
                               const int64_t *sizes, sf_error *error)
{
    self->arrivals.count = 0;
    uint64_t at = 0;
    for (uint32_t host = 0; host < self->hosts; host++) {
        uint64_t size = (uint64_t)sizes[host];
        if (size > most_bytes - at || size % SF_CACHE_LINE)
            return refuse_parcel(host, error);
        for (uint64_t end = at + size; at < end;) {
            uint32_t bytes = ((const volatile sf_block *)(parcels + at))->bytes;
            if (bytes < sizeof(sf_block) || bytes > end - at)
                return refuse_parcel(host, error);
            if (!sf_vec_push(&self->arrivals, ((arrival){parcels + at, bytes, host})))
                return sf_fail_memory(error);
            at += sf_round_up(bytes, SF_CACHE_LINE);
        }
    }
    return SF_OK;
}

sf_result sf_trade_copy_block(sf_trade *self, size_t lane, size_t number, sf_error *error)
{
    arrival *each = &self->arrivals.at[number];
    sf_sink *sink = &self->target->sink;
    void *copy;
    SF_TRY(sink->allocate(sink, lane, each->bytes, &copy, error));
    each->block = memcpy(copy, each->from, each->bytes);
    each->checksum = XXH3_64bits(copy, each->bytes);
    SF_TRY(sf_block_validate(copy, each->bytes, self->schema, error));
    return each->block->records ? SF_OK : refuse_parcel(each->host, error);
}

sf_result sf_trade_keep_blocks(sf_trade *self, sf_error *error)
{
    for (size_t i = 0; i < self->arrivals.count; i++) {
        const arrival *each = &self->arrivals.at[i];
        sf_partner *from = &self->partners[each->host];
        if (!sf_vec_push(&from->blocks, each->block))
            return sf_fail_memory(error);
        from->received.records += each->block->records;
        from->received.checksum += each->checksum;
    }
    return SF_OK;
}

sf_result sf_trade_deliver(sf_trade *self, sf_error *error)
{
    sf_sink *sink = &self->target->sink;
    for (const sf_partner *from = self->partners; from < self->partners + self->hosts; from++) {
        for (size_t i = 0; i < from->blocks.count; i++)
            if (!sink->take(sink, from->blocks.at[i]))
                return sf_fail_memory(error);
        sink->ledger.total.records += from->received.records;
    }
    return SF_OK;
}
