#include "table/table.h"

#include <Random123/philox.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "source/changes.h"

typedef struct sf_row_table_shard shard;

enum {
    FIRST_CHUNK_BITS = 6
};

sf_row_table *sf_row_table_new(sf_pool *pool, const sf_row_table_spec *spec)
{
    sf_row_table *self = aligned_alloc(SF_CACHE_LINE, sizeof *self + spec->shards * sizeof(shard));
    if (!self)
        return NULL;
    *self = (sf_row_table){.pool = pool,
                           .row_bytes = sizeof(sf_row) + sf_row_floats(spec) * sizeof(float),
                           .by_shards = sf_divisor_of(spec->shards),
                           .growth = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < self->by_shards.value; i++)
        self->shards[i] = (shard){.lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

void sf_row_table_free(sf_row_table *self)
{
    for (size_t i = 0; self && i < SF_COUNT(self->chunks); i++)
        sf_region_free(&self->chunks[i]);
    for (size_t i = 0; self && i < self->by_shards.value; i++)
        sf_region_free(&self->shards[i].index);
    free(self);
}

/* ---- Finding ---- */

typedef struct {
    unsigned chunk;
    size_t offset;
} address;

static address address_of(const sf_row_table *self, uint32_t position)
{
    uint32_t shifted = position + (1U << FIRST_CHUNK_BITS);
    unsigned chunk = 31 - (unsigned)__builtin_clz(shifted);
    return (address){chunk, (shifted - (1U << chunk)) * self->row_bytes};
}

sf_row *sf_row_table_row(const sf_row_table *self, uint32_t position)
{
    address at = address_of(self, position);
    return (sf_row *)((char *)self->chunks[at.chunk].at + at.offset);
}

void sf_row_table_lock(sf_row_table *self, uint64_t key)
{
    pthread_mutex_lock(&self->shards[sf_remainder(key, self->by_shards)].lock);
}

void sf_row_table_unlock(sf_row_table *self, uint64_t key)
{
    pthread_mutex_unlock(&self->shards[sf_remainder(key, self->by_shards)].lock);
}

/* The key's entry, or the empty entry where it belongs. */
static uint32_t *probe(const sf_row_table *self, uint32_t *index, unsigned bits, uint64_t key)
{
    uint64_t at = sf_hash_key(key, bits);
    while (index[at] && sf_row_table_row(self, index[at] - 1)->key != key)
        at = (at + 1) & ((1ULL << bits) - 1);
    return &index[at];
}

int64_t sf_row_table_find(const sf_row_table *self, uint64_t key)
{
    const shard *home = &self->shards[sf_remainder(key, self->by_shards)];
    return home->count ? (int64_t)*probe(self, home->index.at, home->bits, key) - 1 : -1;
}

/* ---- Growing ---- */

sf_result sf_check_height(const sf_row_table_spec *spec, uint64_t key, sf_error *error)
{
    if (!spec->height || key < spec->height)
        return SF_OK;
    return sf_fail(error, SF_INVALID, "the key %" PRIu64 " is not below the height of %" PRIu64,
                   key, spec->height);
}

sf_result sf_check_capacity(const sf_row_table_spec *spec, uint64_t rows, sf_error *error)
{
    if (rows <= spec->capacity)
        return SF_OK;
    return sf_fail(error, SF_LIMIT, "%" PRIu64 " rows would pass the capacity of %" PRIu64, rows,
                   spec->capacity);
}

/* The file's version is checked for each row, since a row that has been added cannot be taken back.
 */
static sf_result read_source(const sf_row_table_spec *spec, uint64_t key, float *values,
                             sf_error *error)
{
    size_t bytes = spec->width * sizeof *values;
    ssize_t got = pread(spec->source, values, bytes, (off_t)(key * bytes));
    if (got < 0)
        return sf_fail_errno(error, "cannot read the source");
    if ((size_t)got < bytes)
        return sf_fail(error, SF_DATA, "the source has been cut short of row %" PRIu64, key);
    sf_result result =
        sf_file_check_unchanged(spec->source, spec->source_path, &spec->source_status, error);
    if (result != SF_DATA)
        return result;
    return sf_fail(error, SF_DATA,
                   "the source %s has changed since it was opened: reload to take new rows from "
                   "it as it is now",
                   spec->source_path);
}

sf_result sf_initial_row(const sf_row_table_spec *spec, uint64_t key, float *values,
                         sf_error *error)
{
    SF_TRY(sf_check_height(spec, key, error));
    for (uint32_t i = 0; i < spec->state_width; i++)
        values[spec->width + i] = spec->init_state;
    if (spec->source >= 0)
        return read_source(spec, key, values, error);
    if (spec->init_range == 0) {
        memset(values, 0, spec->width * sizeof *values);
        return SF_OK;
    }
    for (uint32_t first = 0; first < spec->width; first += 4) {
        philox2x64_ctr_t random = philox2x64_R(10, (philox2x64_ctr_t){{key, first / 4}},
                                               (philox2x64_key_t){{spec->seed}});
        for (uint32_t i = 0; i < sf_min(4, spec->width - first); i++) {
            int32_t steps = (int32_t)(random.v[i / 2] >> 32 * (i % 2) & 0xFFFFFF) - 0x800000;
            values[first + i] = (float)steps * 0x1p-23F * spec->init_range;
        }
    }
    return SF_OK;
}

/* A probe costs a cache miss on another key's row, so the index is kept at most half full. */
static sf_result grow_index(sf_row_table *self, shard *home, sf_error *error)
{
    unsigned bits = sf_bits_for(2 * ((uint64_t)home->count + 1));
    if (bits <= home->bits)
        return SF_OK;
    sf_region larger;
    SF_TRY(sf_region_allocate(&larger, self->pool, SF_TABLES, sizeof(uint32_t) << bits, error));
    sf_region_touch(&larger);
    const uint32_t *old = home->index.at;
    uint32_t *index = larger.at;
    for (size_t i = 0; old && i < 1ULL << home->bits; i++) {
        if (!old[i])
            continue;
        uint64_t at = sf_hash_key(sf_row_table_row(self, old[i] - 1)->key, bits);
        while (index[at])
            at = (at + 1) & ((1ULL << bits) - 1);
        index[at] = old[i];
    }
    self->bytes += larger.charged - home->index.charged;
    sf_region_free(&home->index);
    home->index = larger;
    home->bits = bits;
    return SF_OK;
}

/* Under the growth lock. */
static sf_result append(sf_row_table *self, const sf_row_table_spec *spec, uint64_t key, bool blank,
                        sf_error *error)
{
    SF_TRY(sf_check_height(spec, key, error));
    SF_TRY(sf_check_capacity(spec, (uint64_t)self->rows + 1, error));
    address at = address_of(self, self->rows);
    sf_region *chunk = &self->chunks[at.chunk];
    if (!chunk->at)
        SF_TRY(sf_region_reserve(chunk, self->pool, SF_TABLES, self->row_bytes << at.chunk, error));
    size_t charged = chunk->charged;
    SF_TRY(sf_region_use(chunk, at.offset + self->row_bytes, error));
    if (chunk->charged > charged)
        self->bytes += chunk->charged - charged;
    sf_row *row = sf_row_table_row(self, self->rows);
    *row = (sf_row){.key = key, .decayed_to = self->steps};
    if (!blank)
        return sf_initial_row(spec, key, sf_row_values(row), error);
    memset(sf_row_values(row), 0, self->row_bytes - sizeof *row);
    return SF_OK;
}

sf_result sf_row_table_admit(sf_row_table *self, const sf_row_table_spec *spec, uint64_t key,
                             bool blank, int64_t *position, sf_error *error)
{
    *position = sf_row_table_find(self, key);
    if (*position >= 0)
        return SF_OK;
    shard *home = &self->shards[sf_remainder(key, self->by_shards)];
    SF_TRY(grow_index(self, home, error));
    pthread_mutex_lock(&self->growth);
    sf_result result = append(self, spec, key, blank, error);
    if (result == SF_OK)
        *position = self->rows++;
    pthread_mutex_unlock(&self->growth);
    SF_TRY(result);
    *probe(self, home->index.at, home->bits, key) = (uint32_t)*position + 1;
    home->count++;
    return SF_OK;
}
