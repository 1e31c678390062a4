#include "cache/cache_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t checksum_of(const sf_entry_header *header)
{
    return XXH3_64bits(header, offsetof(sf_entry_header, checksum));
}

static size_t repairs_bytes(uint64_t version)
{
    return version == 1 ? offsetof(sf_repairs, dropped) : sizeof(sf_repairs);
}

static uint64_t size_of(const sf_entry_index *index, uint64_t version)
{
    return sizeof *index + index->blocks * sizeof(sf_placed_block) +
           index->bad_lines * sizeof(sf_bad_line) + index->repairs * repairs_bytes(version) +
           index->units;
}

/* ---- Reading ---- */

static bool read_at(int fd, void *into, size_t bytes, uint64_t at)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(fd, (char *)into + done, bytes - done, (off_t)(at + done));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

static sf_result read_index(sf_entry_reader *self, const sf_entry_header *header, sf_error *error)
{
    sf_entry_index counts;
    uint64_t bytes = self->bytes - header->index_at;
    if (header->index_at > self->bytes ||
        !read_at(self->fd, &counts, sizeof counts, header->index_at) ||
        counts.blocks > header->index_at / SF_CACHE_LINE || counts.bad_lines > SF_BAD_LINES_KEPT ||
        counts.repairs > SF_MAX_SLOTS || counts.units > bytes ||
        size_of(&counts, self->version) != bytes)
        return sf_fail(error, SF_DATA, "its index is cut off or contradicts itself");
    if (!(self->index = malloc(bytes)))
        return sf_fail_memory(error);
    if (!read_at(self->fd, self->index, bytes, header->index_at) ||
        memcmp(self->index, &counts, sizeof counts) != 0 ||
        XXH3_64bits(self->index, bytes) != header->index_checksum)
        return sf_fail(error, SF_DATA, "its index fails its checksum");
    self->blocks = (const sf_placed_block *)(self->index + 1);
    for (const sf_placed_block *each = self->blocks; each < self->blocks + counts.blocks; each++)
        if (each->at % SF_CACHE_LINE || each->at > self->bytes ||
            each->bytes > sf_min(self->bytes - each->at, UINT32_MAX))
            return sf_fail(error, SF_DATA, "a block is out of place");
    return SF_OK;
}

sf_result sf_entry_open(sf_entry_reader *self, int fd, sf_entry_key key, sf_error *error)
{
    sf_entry_header header;
    struct stat status;
    *self = (sf_entry_reader){.fd = fd};
    if (fstat(fd, &status) != 0)
        return sf_fail_errno(error, "cannot read it");
    if (!read_at(fd, &header, sizeof header, 0) || header.checksum != checksum_of(&header))
        return sf_fail(error, SF_DATA, "its header is cut off or fails its checksum");
    if (header.version == 0 || header.version > SF_ENTRY_VERSION ||
        memcmp(&header.key, &key, sizeof key) != 0)
        return SF_NOT_FOUND;
    self->bytes = (uint64_t)status.st_size;
    self->version = header.version;
    return read_index(self, &header, error);
}

sf_result sf_entry_read_block(const sf_entry_reader *self, size_t nth, void *into, sf_error *error)
{
    if (!read_at(self->fd, into, self->blocks[nth].bytes, self->blocks[nth].at))
        return sf_fail(error, SF_DATA, "a block is cut off or cannot be read");
    return SF_OK;
}

sf_result sf_entry_check_block(const sf_entry_reader *self, size_t nth, const void *block,
                               const sf_schema *schema, sf_error *error)
{
    sf_placed_block placed = self->blocks[nth];
    if (XXH3_64bits(block, placed.bytes) != placed.checksum)
        return sf_fail(error, SF_DATA, "a block fails its checksum");
    SF_TRY(sf_block_validate(block, placed.bytes, schema, error));
    if (((const sf_block *)block)->records == 0)
        return sf_fail(error, SF_DATA, "a block is empty");
    return SF_OK;
}

static const char *stored_repairs(const sf_entry_reader *self, size_t field)
{
    const sf_bad_line *bad = (const sf_bad_line *)(self->blocks + self->index->blocks);
    return (const char *)(bad + self->index->bad_lines) + field * repairs_bytes(self->version);
}

sf_repairs sf_entry_repairs(const sf_entry_reader *self, size_t field)
{
    sf_repairs repairs = {0};
    if (field < self->index->repairs)
        memcpy(&repairs, stored_repairs(self, field), repairs_bytes(self->version));
    return repairs;
}

bool sf_entry_tally(const sf_entry_reader *self, sf_tally *tally)
{
    const sf_entry_index *index = self->index;
    sf_bad_line bad[SF_BAD_LINES_KEPT];
    const sf_bad_line *stored = (const sf_bad_line *)(self->blocks + index->blocks);
    for (size_t i = 0; i < index->bad_lines; i++) {
        bad[i] = stored[i];
        bad[i].reason[sizeof bad->reason - 1] = '\0';
    }
    sf_tally all = {.bad = {bad, index->bad_lines},
                    .units = {(uint8_t *)stored_repairs(self, index->repairs), index->units}};
    memcpy(&all, index->counts, offsetof(sf_tally, bad));
    for (size_t field = 0; field < index->repairs; field++)
        if (!sf_tally_repair(tally, field, sf_entry_repairs(self, field)))
            return false;
    return sf_tally_append(tally, &all);
}

/* ---- Writing ---- */

static sf_result write_at(int fd, const void *data, size_t bytes, uint64_t at, sf_error *error)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t put = pwrite(fd, (const char *)data + done, bytes - done, (off_t)(at + done));
        if (put < 0)
            return sf_fail_errno(error, "cannot write");
        done += (size_t)put;
    }
    return SF_OK;
}

sf_result sf_entry_put(sf_entry_writer *self, uint64_t number, const sf_block *block,
                       sf_error *error)
{
    sf_placed_block placed = {number, 0, block->bytes, XXH3_64bits(block, block->bytes)};
    pthread_mutex_lock(&self->lock);
    placed.at = sizeof(sf_entry_header) + self->block_bytes;
    self->block_bytes += sf_round_up(block->bytes, SF_CACHE_LINE);
    bool noted = sf_vec_push(&self->blocks, placed);
    pthread_mutex_unlock(&self->lock);
    return noted ? write_at(self->fd, block, block->bytes, placed.at, error)
                 : sf_fail_memory(error);
}

uint64_t sf_entry_seal_bytes(const sf_entry_writer *self, const sf_tally *tally)
{
    sf_entry_index index = {.blocks = self->blocks.count,
                            .bad_lines = tally->bad.count,
                            .repairs = tally->repairs.count,
                            .units = tally->units.count};
    return sizeof(sf_entry_header) + size_of(&index, SF_ENTRY_VERSION);
}

static int compare_numbers(const void *a, const void *b)
{
    uint64_t one = ((const sf_placed_block *)a)->number,
             other = ((const sf_placed_block *)b)->number;
    return (one > other) - (one < other);
}

sf_result sf_entry_seal(sf_entry_writer *self, sf_entry_key key, uint64_t first,
                        const sf_tally *tally, sf_error *error)
{
    sf_entry_index *index = calloc(1, sf_entry_seal_bytes(self, tally));
    if (!index)
        return sf_fail_memory(error);
    *index = (sf_entry_index){.bad_lines = tally->bad.count,
                              .repairs = tally->repairs.count,
                              .units = tally->units.count};
    memcpy(index->counts, tally, offsetof(sf_tally, bad));
    sf_placed_block *blocks = (sf_placed_block *)(index + 1);
    for (size_t i = 0; i < self->blocks.count; i++)
        if (self->blocks.at[i].number >= first)
            blocks[index->blocks++] = self->blocks.at[i];
    qsort(blocks, index->blocks, sizeof *blocks, compare_numbers);
    sf_bad_line *bad = (sf_bad_line *)(blocks + index->blocks);
    for (size_t i = 0; i < tally->bad.count; i++)
        bad[i] = tally->bad.at[i];
    sf_repairs *repairs = (sf_repairs *)(bad + tally->bad.count);
    for (size_t i = 0; i < tally->repairs.count; i++)
        repairs[i] = tally->repairs.at[i];
    for (size_t i = 0; i < tally->units.count; i++)
        ((uint8_t *)(repairs + tally->repairs.count))[i] = tally->units.at[i];

    size_t bytes = size_of(index, SF_ENTRY_VERSION);
    sf_entry_header header = {SF_ENTRY_MAGIC, SF_ENTRY_VERSION, key,
                              sizeof header + self->block_bytes, XXH3_64bits(index, bytes)};
    header.checksum = checksum_of(&header);
    sf_result result = write_at(self->fd, index, bytes, header.index_at, error);
    free(index);
    return result == SF_OK ? write_at(self->fd, &header, sizeof header, 0, error) : result;
}
