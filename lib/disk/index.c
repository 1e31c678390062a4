#include "disk/index.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/file_io.h"
#include "block/digest.h"

enum {
    RANGE_BYTES = 1024,
    LABELLED_PAGE = 8192, /* records: finding a split's member reads a page's labels */
    LAYOUTS_TRIED = 16,   /* the latest, for one that a block can share */
};

uint32_t sf_index_checksum(const void *data, size_t bytes, uint64_t at)
{
    return (uint32_t)((sf_checksum(data, bytes) + at * 0x9E3779B97F4A7C15ULL) >> 32);
}

static uint64_t checksum_of(const sf_index_header *header)
{
    return sf_checksum(header, offsetof(sf_index_header, checksum));
}

/* Of a block without records, whether or not it has the one offset. */
static size_t layout_bytes_of(const sf_schema *schema)
{
    sf_block header = {0};
    memcpy(header.fields, schema->fields, sizeof header.fields);
    return sf_round_up(sf_layout_bytes(&header) + sizeof(uint32_t), SF_CACHE_LINE) + SF_BLOCK_SLACK;
}

static uint64_t members_bytes(const sf_index_summary *summary)
{
    return sf_round_up(summary->pages * summary->splits * sizeof(uint32_t), sizeof(uint64_t));
}

static uint64_t size_of(const sf_index_summary *summary, const sf_schema *schema)
{
    return sizeof *summary + summary->pages * sizeof(sf_index_page) + members_bytes(summary) +
           summary->layouts * layout_bytes_of(schema);
}

/* ---- Reading ---- */

static bool is_sound(const sf_index *self, size_t nth)
{
    const sf_index_page *page = &self->pages[nth];
    uint64_t members = 0, splits = self->summary->splits;
    for (size_t split = 0; split < splits; split++)
        members += self->members[nth * splits + split];
    if (page->layout >= self->summary->layouts || !page->records || !page->range_records ||
        members > page->records || (splits && page->records > LABELLED_PAGE) ||
        page->first_row != (nth && page->first_row ? page[-1].first_row + page[-1].records : 0))
        return false;
    const sf_block *layout = sf_index_layout(self, page->layout);
    return layout->varying ? page->records <= page->bytes
                           : (uint64_t)page->records * layout->stride == page->bytes;
}

static sf_result check_contents(const sf_index *self, const sf_schema *schema, sf_error *error)
{
    uint64_t records = 0;
    for (size_t i = 0; i < self->summary->layouts; i++)
        SF_TRY(sf_block_validate(sf_index_layout(self, i), self->layout_bytes, schema, error));
    for (size_t i = 0; i < self->summary->pages; i++) {
        if (!is_sound(self, i))
            return sf_fail(error, SF_DATA, "a page contradicts itself");
        records += self->pages[i].records;
    }
    return records == self->summary->records ? SF_OK
                                             : sf_fail(error, SF_DATA, "its counts disagree");
}

static sf_result read_summary(sf_index *self, int fd, sf_index_spec spec, sf_tracker *tracker,
                              sf_error *error)
{
    sf_index_header header;
    sf_index_summary counts;
    struct stat status;
    if (fstat(fd, &status) != 0)
        return sf_fail_errno(error, "cannot read it");
    if (!sf_read_at(fd, &header, sizeof header, 0) || header.checksum != checksum_of(&header))
        return sf_fail(error, SF_DATA, "its header is cut off or fails its checksum");
    if (header.version != SF_INDEX_VERSION || header.key != spec.key)
        return SF_NOT_FOUND;
    uint64_t bytes = (uint64_t)status.st_size - header.summary_at;
    if (!sf_read_at(fd, &counts, sizeof counts, header.summary_at) ||
        counts.splits != spec.splits || counts.pages > bytes || counts.layouts > counts.pages ||
        size_of(&counts, spec.schema) != bytes)
        return sf_fail(error, SF_DATA, "its summary is cut off or contradicts itself");
    SF_TRY(sf_tracker_add(tracker, bytes, error));
    if (!(self->summary = malloc(bytes)))
        return sf_fail_memory(error);
    if (!sf_read_at(fd, self->summary, bytes, header.summary_at) ||
        memcmp(self->summary, &counts, sizeof counts) != 0 ||
        sf_checksum(self->summary, bytes) != header.summary_checksum)
        return sf_fail(error, SF_DATA, "its summary fails its checksum");
    self->pages = (const sf_index_page *)(self->summary + 1);
    self->members = (const uint32_t *)(self->pages + counts.pages);
    self->layouts = (const char *)self->members + members_bytes(&counts);
    self->layout_bytes = layout_bytes_of(spec.schema);
    return check_contents(self, spec.schema, error);
}

sf_result sf_index_open(sf_index *self, int fd, sf_index_spec spec, sf_tracker *tracker,
                        sf_error *error)
{
    *self = (sf_index){.fd = fd};
    sf_result result = read_summary(self, fd, spec, tracker, error);
    if (result != SF_OK && !self->summary)
        close(fd);
    if (result != SF_OK)
        sf_index_close(self);
    return result;
}

void sf_index_close(sf_index *self)
{
    if (self->summary)
        close(self->fd);
    free(self->summary);
    *self = (sf_index){0};
}

bool sf_index_read_labels(const sf_index *self, const sf_index_page *page, uint8_t *labels)
{
    return sf_read_at(self->fd, labels, page->records, page->labels_at) &&
           sf_index_checksum(labels, page->records, page->records_at) == page->labels_checksum;
}

/* ---- Writing ---- */

uint64_t sf_index_count_pages(uint64_t records, size_t splits)
{
    return splits ? sf_ceil_div(records, LABELLED_PAGE) : 1;
}

sf_result sf_index_writer_open(sf_index_writer *self, int fd, sf_index_spec spec, uint64_t pages,
                               sf_error *error)
{
    *self = (sf_index_writer){.fd = fd,
                              .spec = spec,
                              .pages = calloc(pages + 1, sizeof *self->pages),
                              .members = calloc(pages * spec.splits + 1, sizeof *self->members),
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .summary = {.pages = pages, .splits = spec.splits},
                              .end = sizeof(sf_index_header)};
    return self->pages && self->members ? SF_OK : sf_fail_memory(error);
}

void sf_index_writer_close(sf_index_writer *self)
{
    free(self->pages);
    free(self->members);
    free(self->layouts.at);
    *self = (sf_index_writer){0};
}

/* Under the lock. UINT32_MAX if memory ran out. */
static uint32_t add_layout(sf_index_writer *self, const sf_block *block)
{
    size_t bytes = layout_bytes_of(self->spec.schema), count = self->summary.layouts;
    for (size_t i = count - sf_min(count, LAYOUTS_TRIED); i < count; i++) {
        sf_block *known = (sf_block *)(self->layouts.at + i * bytes);
        if (!sf_layout_equal(known, block))
            continue;
        sf_layout_widen(known, block);
        return (uint32_t)i;
    }
    if (!sf_vec_reserve(&self->layouts, bytes))
        return UINT32_MAX;
    sf_block *layout = memset(self->layouts.at + self->layouts.count, 0, bytes);
    memcpy(layout, block, sf_layout_bytes(block));
    layout->digest = layout->records = 0;
    layout->bytes = (uint32_t)bytes;
    sf_layout_settle(layout);
    self->layouts.count += bytes;
    return (uint32_t)self->summary.layouts++;
}

static void count_values(const sf_block *block, sf_index_summary *sum)
{
    for (uint32_t field = 0; field < sf_block_fields(block); field++) {
        int32_t code = sf_block_codes(block)[field];
        uint64_t values = code < 0 ? 0 : (uint64_t)code * block->records;
        for (uint32_t row = 0; code < 0 && row < block->records; row++)
            values +=
                sf_stored_length(sf_block_record(block, row), (uint32_t)~code, block->length_bytes);
        if (field < block->fields[SF_IDS])
            sum->ids += values;
        else
            sum->other_bytes += values * sf_block_value_bytes(block, field);
    }
}

/* Appends the page's ranges to `out`, and leaves its places in the index relative to that. */
static bool describe_page(const sf_indexed_block *added, uint32_t first, uint32_t records,
                          sf_index_page *page, sf_bytes *out)
{
    const sf_block *block = added->block;
    const char *start = sf_block_record(block, first);
    uint32_t bytes = (uint32_t)(sf_block_record(block, first + records) - start);
    uint64_t each = sf_max(sf_min((uint64_t)RANGE_BYTES * records / sf_max(bytes, 1), records), 1);
    *page = (sf_index_page){.records_at = added->at + (uint64_t)(start - (const char *)block),
                            .offsets_at = added->at + block->offsets_at + first * sizeof(uint32_t),
                            .ranges_at = out->count,
                            .labels_at = first,
                            .bytes = bytes,
                            .records = records,
                            .range_records = (uint32_t)each,
                            .first_row = first};
    if (added->labels)
        page->labels_checksum = sf_index_checksum(added->labels + first, records, page->records_at);
    size_t count = sf_ceil_div(records, each);
    if (!sf_vec_reserve(out, (count + 1) * sizeof(sf_index_range)))
        return false;
    sf_index_range *ranges = (sf_index_range *)(out->at + out->count);
    out->count += (count + 1) * sizeof *ranges;
    ranges[0] = (sf_index_range){0};
    for (size_t i = 1; i <= count; i++) {
        uint32_t at = ranges[i - 1].end, stop = (uint32_t)sf_min(i * each, records);
        uint32_t end = (uint32_t)(sf_block_record(block, first + stop) - start);
        ranges[i] =
            (sf_index_range){end, sf_index_checksum(start + at, end - at, page->records_at + at)};
    }
    return true;
}

sf_result sf_index_writer_add(sf_index_writer *self, const sf_indexed_block *added,
                              sf_bytes *scratch, sf_error *error)
{
    const sf_block *block = added->block;
    size_t splits = self->spec.splits, count = sf_index_count_pages(block->records, splits);
    size_t label_bytes = splits ? sf_round_up(block->records, sizeof(sf_index_range)) : 0;
    uint32_t each = splits ? LABELLED_PAGE : block->records;
    sf_index_page *pages = self->pages + added->first_page;
    scratch->count = 0;
    if (!sf_vec_reserve(scratch, label_bytes + 1))
        return sf_fail_memory(error);
    memset(scratch->at, 0, scratch->count = label_bytes);
    for (uint32_t row = 0; splits && row < block->records; row++) {
        uint8_t label = (uint8_t)(scratch->at[row] = (char)added->labels[row]);
        if (label < splits)
            self->members[(added->first_page + row / LABELLED_PAGE) * splits + label]++;
    }
    for (uint32_t i = 0; i < count; i++)
        if (!describe_page(added, i * each, (uint32_t)sf_min(each, block->records - i * each),
                           &pages[i], scratch))
            return sf_fail_memory(error);
    sf_index_summary own = {0};
    count_values(block, &own);

    pthread_mutex_lock(&self->lock);
    uint64_t at = self->end;
    uint32_t layout = add_layout(self, block);
    self->end += scratch->count;
    self->summary.records += block->records;
    self->summary.digest += sf_digest_join(block->digest, 0, added->records_after);
    self->summary.ids += own.ids;
    self->summary.other_bytes += own.other_bytes;
    pthread_mutex_unlock(&self->lock);

    for (size_t i = 0; i < count; i++) {
        pages[i].ranges_at += at;
        pages[i].labels_at += at;
        pages[i].layout = layout;
    }
    return layout == UINT32_MAX ? sf_fail_memory(error)
                                : sf_write_at(self->fd, scratch->at, scratch->count, at, error);
}

uint64_t sf_index_writer_bytes(const sf_index_writer *self)
{
    return self->end + size_of(&self->summary, self->spec.schema);
}

sf_result sf_index_writer_seal(sf_index_writer *self, sf_error *error)
{
    const sf_index_summary *summary = &self->summary;
    size_t bytes = size_of(summary, self->spec.schema);
    char *all = malloc(bytes), *at = all;
    if (!all)
        return sf_fail_memory(error);
    at = mempcpy(at, summary, sizeof *summary);
    at = mempcpy(at, self->pages, summary->pages * sizeof *self->pages);
    at = mempcpy(at, self->members, members_bytes(summary));
    if (self->layouts.count)
        memcpy(at, self->layouts.at, self->layouts.count);
    sf_index_header header = {.magic = SF_INDEX_MAGIC,
                              .version = SF_INDEX_VERSION,
                              .key = self->spec.key,
                              .summary_at = self->end,
                              .summary_checksum = sf_checksum(all, bytes)};
    header.checksum = checksum_of(&header);
    sf_result result = sf_write_at(self->fd, all, bytes, self->end, error);
    free(all);
    return result == SF_OK ? sf_write_at(self->fd, &header, sizeof header, 0, error) : result;
}
