#include "cache/cache_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/checksum.h"
#include "base/file_io.h"

static uint64_t checksum_of(const sf_cache_file_header *header)
{
    return sf_checksum(header, offsetof(sf_cache_file_header, checksum));
}

static size_t value_stats_bytes(uint64_t version)
{
    return version == 1 ? offsetof(sf_value_stats, dropped) : sizeof(sf_value_stats);
}

static uint64_t size_of(const sf_cache_file_index *index, uint64_t version)
{
    return sizeof *index + index->blocks * sizeof(sf_placed_block) +
           index->bad_lines * sizeof(sf_bad_line) +
           index->value_stats * value_stats_bytes(version) + index->units;
}

/* ---- Reading ---- */

static sf_result read_index(sf_cache_file_reader *self, const sf_cache_file_header *header,
                            sf_error *error)
{
    sf_cache_file_index counts;
    uint64_t bytes = self->bytes - header->index_at;
    if (header->index_at > self->bytes ||
        !sf_read_at(self->fd, &counts, sizeof counts, header->index_at) ||
        counts.blocks > header->index_at / SF_CACHE_LINE || counts.bad_lines > SF_BAD_LINES_KEPT ||
        counts.value_stats > SF_MAX_SLOTS || counts.units > bytes ||
        size_of(&counts, self->version) != bytes)
        return sf_fail(error, SF_DATA, "its index is cut off or contradicts itself");
    if (!(self->index = malloc(bytes)))
        return sf_fail_memory(error);
    if (!sf_read_at(self->fd, self->index, bytes, header->index_at) ||
        memcmp(self->index, &counts, sizeof counts) != 0 ||
        sf_checksum(self->index, bytes) != header->index_checksum)
        return sf_fail(error, SF_DATA, "its index fails its checksum");
    self->blocks = (const sf_placed_block *)(self->index + 1);
    for (const sf_placed_block *each = self->blocks; each < self->blocks + counts.blocks; each++)
        if (each->at % SF_CACHE_LINE || each->at > self->bytes ||
            each->bytes > sf_min(self->bytes - each->at, UINT32_MAX))
            return sf_fail(error, SF_DATA, "a block is out of place");
    return SF_OK;
}

sf_result sf_cache_file_open(sf_cache_file_reader *self, int fd, sf_cache_file_key key,
                             sf_error *error)
{
    sf_cache_file_header header;
    struct stat status;
    *self = (sf_cache_file_reader){.fd = fd};
    if (fstat(fd, &status) != 0)
        return sf_fail_errno(error, "cannot read it");
    if (!sf_read_at(fd, &header, sizeof header, 0) || header.checksum != checksum_of(&header))
        return sf_fail(error, SF_DATA, "its header is cut off or fails its checksum");
    if (header.version == 0 || header.version > SF_CACHE_FILE_VERSION ||
        memcmp(&header.key, &key, sizeof key) != 0)
        return SF_NOT_FOUND;
    self->bytes = (uint64_t)status.st_size;
    self->version = header.version;
    self->checksum = header.index_checksum;
    return read_index(self, &header, error);
}

sf_result sf_cache_file_read_block(const sf_cache_file_reader *self, size_t nth, void *into,
                                   sf_error *error)
{
    if (!sf_read_at(self->fd, into, self->blocks[nth].bytes, self->blocks[nth].at))
        return sf_fail(error, SF_DATA, "a block is cut off or cannot be read");
    return SF_OK;
}

sf_result sf_cache_file_check_block(const sf_cache_file_reader *self, size_t nth, const void *block,
                                    const sf_schema *schema, sf_error *error)
{
    sf_placed_block placed = self->blocks[nth];
    if (sf_checksum(block, placed.bytes) != placed.checksum)
        return sf_fail(error, SF_DATA, "a block fails its checksum");
    SF_TRY(sf_block_validate(block, placed.bytes, schema, error));
    if (((const sf_block *)block)->records == 0)
        return sf_fail(error, SF_DATA, "a block is empty");
    return SF_OK;
}

static const char *stored_value_stats(const sf_cache_file_reader *self, size_t field)
{
    const sf_bad_line *bad = (const sf_bad_line *)(self->blocks + self->index->blocks);
    return (const char *)(bad + self->index->bad_lines) + field * value_stats_bytes(self->version);
}

sf_value_stats sf_cache_file_value_stats(const sf_cache_file_reader *self, size_t field)
{
    sf_value_stats value_stats = {0};
    if (field < self->index->value_stats)
        memcpy(&value_stats, stored_value_stats(self, field), value_stats_bytes(self->version));
    return value_stats;
}

bool sf_cache_file_stats(const sf_cache_file_reader *self, sf_parse_stats *stats)
{
    const sf_cache_file_index *index = self->index;
    sf_bad_line bad[SF_BAD_LINES_KEPT];
    const sf_bad_line *stored = (const sf_bad_line *)(self->blocks + index->blocks);
    for (size_t i = 0; i < index->bad_lines; i++) {
        bad[i] = stored[i];
        bad[i].reason[sizeof bad->reason - 1] = '\0';
    }
    sf_parse_stats all = {.bad = {.at = bad, .count = index->bad_lines},
                          .units = {.at = (uint8_t *)stored_value_stats(self, index->value_stats),
                                    .count = index->units}};
    memcpy(&all, index->counts, offsetof(sf_parse_stats, bad));
    for (size_t field = 0; field < index->value_stats; field++)
        if (!sf_parse_stats_add_values(stats, field, sf_cache_file_value_stats(self, field)))
            return false;
    return sf_parse_stats_append(stats, &all);
}

/* ---- Writing ---- */

sf_result sf_cache_file_put(sf_cache_file_writer *self, uint64_t number, const sf_block *block,
                            sf_error *error)
{
    sf_placed_block placed = {
        .number = number, .bytes = block->bytes, .checksum = sf_checksum(block, block->bytes)};
    pthread_mutex_lock(&self->lock);
    placed.at = sizeof(sf_cache_file_header) + self->block_bytes;
    self->block_bytes += sf_round_up(block->bytes, SF_CACHE_LINE);
    bool listed = sf_vec_push(&self->blocks, placed);
    pthread_mutex_unlock(&self->lock);
    return listed ? sf_write_at(self->fd, block, block->bytes, placed.at, error)
                  : sf_fail_memory(error);
}

uint64_t sf_cache_file_seal_bytes(const sf_cache_file_writer *self, const sf_parse_stats *stats)
{
    sf_cache_file_index index = {.blocks = self->blocks.count,
                                 .bad_lines = stats->bad.count,
                                 .value_stats = stats->value_stats.count,
                                 .units = stats->units.count};
    return sizeof(sf_cache_file_header) + size_of(&index, SF_CACHE_FILE_VERSION);
}

static int compare_numbers(const void *a, const void *b)
{
    uint64_t one = ((const sf_placed_block *)a)->number,
             other = ((const sf_placed_block *)b)->number;
    return (one > other) - (one < other);
}

sf_result sf_cache_file_seal(sf_cache_file_writer *self, sf_cache_file_key key, uint64_t first,
                             const sf_parse_stats *stats, sf_error *error)
{
    sf_cache_file_index *index = calloc(1, sf_cache_file_seal_bytes(self, stats));
    if (!index)
        return sf_fail_memory(error);
    *index = (sf_cache_file_index){.bad_lines = stats->bad.count,
                                   .value_stats = stats->value_stats.count,
                                   .units = stats->units.count};
    memcpy(index->counts, stats, offsetof(sf_parse_stats, bad));
    sf_placed_block *blocks = (sf_placed_block *)(index + 1);
    for (size_t i = 0; i < self->blocks.count; i++)
        if (self->blocks.at[i].number >= first)
            blocks[index->blocks++] = self->blocks.at[i];
    qsort(blocks, index->blocks, sizeof *blocks, compare_numbers);
    sf_bad_line *bad = (sf_bad_line *)(blocks + index->blocks);
    for (size_t i = 0; i < stats->bad.count; i++)
        bad[i] = stats->bad.at[i];
    sf_value_stats *value_stats = (sf_value_stats *)(bad + stats->bad.count);
    for (size_t i = 0; i < stats->value_stats.count; i++)
        value_stats[i] = stats->value_stats.at[i];
    for (size_t i = 0; i < stats->units.count; i++)
        ((uint8_t *)(value_stats + stats->value_stats.count))[i] = stats->units.at[i];

    size_t bytes = size_of(index, SF_CACHE_FILE_VERSION);
    sf_cache_file_header header = {.magic = SF_CACHE_FILE_MAGIC,
                                   .version = SF_CACHE_FILE_VERSION,
                                   .key = key,
                                   .index_at = sizeof header + self->block_bytes,
                                   .index_checksum = sf_checksum(index, bytes)};
    header.checksum = checksum_of(&header);
    sf_result result = sf_write_at(self->fd, index, bytes, header.index_at, error);
    free(index);
    return result == SF_OK ? sf_write_at(self->fd, &header, sizeof header, 0, error) : result;
}
