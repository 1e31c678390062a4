#include "disk/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/socket.h"
#include "block/digest.h"

enum {
    /* Each file takes two descriptors, and a reload has two passes. */
    DESCRIPTORS_PER_FILE = 5,
    MOST_PARSES = 3, /* of one file: another load may race this one for its entry, and die */
};

static size_t count_files(const sf_disk *self)
{
    return self->list->list.count;
}

static sf_result allocate(sf_disk *self, void *pointer, size_t count, size_t item_bytes,
                          sf_error *error)
{
    SF_TRY(sf_tracker_add(&self->tracker, count * item_bytes, error));
    void *memory = calloc(count + 1, item_bytes);
    memcpy(pointer, &memory, sizeof memory);
    return memory ? SF_OK : sf_fail_memory(error);
}

/* ---- Entries ---- */

static sf_result begin(sf_disk *self, sf_error *error)
{
    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    if (count_files(self) > descriptors.rlim_cur / DESCRIPTORS_PER_FILE)
        return sf_fail(
            error, SF_LIMIT,
            "the mode disk keeps its files open, and %zu need a limit of %zu open files, "
            "where the daemon has %" PRIu64 ": raise `ulimit -Hn`, or LimitNOFILE",
            count_files(self), count_files(self) * DESCRIPTORS_PER_FILE,
            (uint64_t)descriptors.rlim_cur);
    self->tracker = sf_tracker_of(self->pool, SF_FILES);
    sf_cache_dir_init(&self->dir, self->spec->cache.folder, self->spec->cache.limit);
    return allocate(self, &self->files, count_files(self), sizeof *self->files, error);
}

static sf_result open_entry(sf_disk *self, size_t nth, sf_error *error)
{
    const sf_file *listed = &self->list->list.at[nth];
    sf_cache_params params = {
        .spec = &self->spec->cache, .dir = &self->dir, .is_sampled = self->spec->sample_rate > 0};
    struct stat status;
    int fd = -1;
    sf_result result = listed->remote ? SF_OK : sf_files_open(self->list, nth, &fd, &status, error);
    sf_close(&fd);
    SF_TRY(result);
    sf_cache_file_reader *reader = &self->files[nth].entry.reader;
    SF_TRY(sf_cache_entry_open(&params, listed, listed->remote ? NULL : &status,
                               &self->files[nth].entry, error));
    posix_fadvise(reader->fd, 0, 0, POSIX_FADV_RANDOM);
    return sf_tracker_add(&self->tracker, reader->index->blocks * sizeof *reader->blocks, error);
}

static sf_result forget_damaged(sf_disk *self, sf_disk_file *file, sf_error *error)
{
    if (!file->is_damaged)
        return SF_OK;
    if (file->parses >= MOST_PARSES)
        return sf_fail(error, SF_DATA, "its new cache entries are damaged: check the disk of %s",
                       self->dir.folder);
    sf_cache_entry_close(&file->entry);
    sf_index_close(&file->index);
    file->is_damaged = false;
    self->repairs++;
    sf_error_set(&self->last_damage, SF_DATA,
                 "the cache entry of %s is damaged or outdated, and is rebuilt",
                 self->list->list.at[file - self->files].path);
    return SF_OK;
}

sf_result sf_disk_find_entries(sf_disk *self, sf_error *error)
{
    if (!self->files)
        SF_TRY(begin(self, error));
    sf_result outcome = SF_OK;
    self->contents = 0;
    self->is_assembled = false;
    for (size_t i = 0; i < count_files(self); i++) {
        sf_disk_file *file = &self->files[i];
        const sf_cache_file_reader *reader = &file->entry.reader;
        sf_result result = forget_damaged(self, file, error);
        if (result == SF_OK && !reader->index)
            result = open_entry(self, i, error);
        if (result == SF_NOT_FOUND && file->parses >= MOST_PARSES)
            result = sf_fail(error, SF_DATA,
                             "it keeps changing, or other loads keep evicting its entry from %s",
                             self->dir.folder);
        file->is_busy = result == SF_PENDING;
        if (result == SF_NOT_FOUND || result == SF_PENDING) {
            outcome = outcome == SF_NOT_FOUND ? outcome : result;
        } else if (result != SF_OK) {
            sf_error_within(error, "%s", self->list->list.at[i].path);
            return result;
        } else {
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the entry is open
            file[1].first_block = file->first_block + reader->index->blocks;
            self->contents = XXH64(&reader->checksum, sizeof reader->checksum, self->contents);
        }
    }
    return outcome;
}

sf_result sf_disk_fail_damaged(const sf_disk *self, sf_disk_file *file, const char *what,
                               sf_error *error)
{
    char path[SF_CACHE_PATH_BYTES];
    const char *folder = self->dir.folder;
    file->is_damaged = true;
    if (file->index.summary)
        sf_cache_remove(file->index.fd,
                        sf_cache_path(folder, file->index_name, SF_INDEX_SUFFIX, path));
    sf_cache_remove(file->entry.reader.fd,
                    sf_cache_path(folder, file->entry.key.name, SF_CACHE_FILE_SUFFIX, path));
    return sf_fail(error, SF_DATA,
                   "%s: its cache entry %s, or the index of that, is damaged: %s; load the dataset "
                   "again, which rebuilds them",
                   self->list->list.at[file - self->files].path, path, what);
}

/* ---- Indexes ---- */

bool sf_splits_need_all_records(const sf_splits *splits)
{
    bool has_last = false;
    for (size_t i = 0; i < splits->count; i++)
        has_last |= splits->at[i].last > 0;
    return has_last;
}

/* A stored format. Labels may depend on where the file starts, or on all other files. */
static sf_index_spec name_index(const sf_disk *self, sf_disk_file *file, uint64_t first)
{
    const sf_splits *splits = self->splits;
    bool goes_by_number = false;
    for (size_t i = 0; i < splits->count; i++)
        goes_by_number |= splits->at[i].has_fraction && splits->at[i].by == SF_NO_SLOT;
    uint64_t terms[] = {file->entry.key.name[0], file->entry.key.name[1], self->splits_digest,
                        goes_by_number ? first : 0,
                        sf_splits_need_all_records(splits) ? self->contents : 0};
    XXH128_hash_t name = XXH3_128bits(terms, sizeof terms);
    file->index_name[0] = name.high64;
    file->index_name[1] = name.low64;
    return (sf_index_spec){.key = XXH64(terms, sizeof terms, file->entry.reader.checksum),
                           .schema = self->spec->schema,
                           .splits = splits->count};
}

static sf_result open_index(sf_disk *self, sf_disk_file *file, sf_index_spec spec, sf_error *error)
{
    char path[SF_CACHE_PATH_BYTES];
    sf_cache_path(self->dir.folder, file->index_name, SF_INDEX_SUFFIX, path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return errno == ENOENT ? SF_NOT_FOUND : sf_fail_errno(error, "cannot open %s", path);
    if (!sf_cache_pin(fd)) {
        sf_close(&fd);
        return sf_fail(error, SF_PENDING, "another load has %s", path);
    }
    sf_result result = sf_index_open(&file->index, fd, spec, &self->tracker, error);
    if (result != SF_DATA)
        return result;
    self->repairs++;
    sf_error_set(&self->last_damage, SF_DATA, "the index of %s is damaged, and is rebuilt: %s",
                 self->list->list.at[file - self->files].path, error->message);
    unlink(path);
    return SF_NOT_FOUND;
}

sf_result sf_disk_find_indexes(sf_disk *self, size_t *next, sf_index_spec *spec, sf_error *error)
{
    for (; *next < count_files(self); ++*next) {
        sf_disk_file *file = &self->files[*next];
        *spec = name_index(self, file, file->first_record);
        if (file->index_key != spec->key)
            sf_index_close(&file->index);
        file->index_key = spec->key;
        if (!file->index.summary)
            SF_TRY(open_index(self, file, *spec, error));
        file[1].first_record = file->first_record + file->index.summary->records;
        file[1].first_page = file->first_page + file->index.summary->pages;
    }
    return SF_OK;
}

/* ---- All files together ---- */

static sf_result add_file(sf_disk *self, sf_disk_file *file, sf_error *error)
{
    const sf_index *index = &file->index;
    size_t splits = self->splits->count, pitch = self->total.pages + 1;
    uint64_t block = file->first_block;
    for (size_t i = 0, page = file->first_page; i < index->summary->pages; i++, page++) {
        self->pages[page] = (sf_disk_page){&index->pages[i], file};
        if (!index->pages[i].first_row && block++ < file[1].first_block)
            self->block_pages[block - 1] = page;
        for (size_t set = 0; set <= splits; set++)
            self->before[set * pitch + page + 1] =
                self->before[set * pitch + page] +
                (set < splits ? index->members[i * splits + set] : index->pages[i].records);
    }
    if (block != file[1].first_block)
        return sf_disk_fail_damaged(self, file, "they have different blocks", error);
    for (size_t i = 0; i < index->summary->layouts; i++) {
        if (!self->total.layouts++)
            memcpy(self->layout, sf_index_layout(index, i), sf_layout_bytes(self->layout));
        sf_layout_widen(self->layout, sf_index_layout(index, i));
    }
    self->total.records += index->summary->records;
    self->total.digest =
        sf_digest_join(self->total.digest, index->summary->digest, index->summary->records);
    self->total.ids += index->summary->ids;
    self->total.other_bytes += index->summary->other_bytes;
    self->bytes += file->entry.reader.bytes + (uint64_t)lseek(index->fd, 0, SEEK_END);
    return SF_OK;
}

static void disassemble(sf_disk *self)
{
    free(self->layout);
    free(self->pages);
    free(self->block_pages);
    free(self->before);
    self->layout = NULL;
    self->pages = NULL;
    self->block_pages = self->before = NULL;
}

sf_result sf_disk_assemble(sf_disk *self, sf_error *error)
{
    const sf_disk_file *end = &self->files[count_files(self)];
    disassemble(self);
    self->total = (sf_index_summary){.pages = end->first_page, .splits = self->splits->count};
    self->bytes = 0;
    if (!(self->layout = sf_layout_new(self->spec->schema->fields)))
        return sf_fail_memory(error);
    SF_TRY(allocate(self, &self->pages, end->first_page, sizeof *self->pages, error));
    SF_TRY(allocate(self, &self->block_pages, end->first_block, sizeof(uint64_t), error));
    SF_TRY(allocate(self, &self->before, (end->first_page + 1) * (self->splits->count + 1),
                    sizeof(uint64_t), error));
    for (sf_disk_file *file = self->files; file < end; file++)
        SF_TRY(add_file(self, file, error));
    self->block_pages[end->first_block] = end->first_page;
    sf_layout_settle(self->layout);
    self->is_assembled = true;
    return SF_OK;
}

void sf_disk_free(sf_disk *self)
{
    for (size_t i = 0; self->files && i < count_files(self); i++) {
        sf_cache_entry_close(&self->files[i].entry);
        sf_index_close(&self->files[i].index);
    }
    disassemble(self);
    free(self->files);
    sf_tracker_clear(&self->tracker);
    self->files = NULL;
    self->is_assembled = false;
}

/* ---- Whole blocks ---- */

static sf_disk_file *file_of_block(const sf_disk *self, size_t block)
{
    sf_disk_file *file = self->files;
    for (size_t left = count_files(self); left > 1; left -= left / 2)
        file += file[left / 2].first_block <= block ? left / 2 : 0;
    return file;
}

/* `labels` has room for a byte for each record. */
static sf_result label_block(const sf_disk *self, size_t nth, sf_listed_block *listed,
                             uint8_t *labels, sf_error *error)
{
    const uint64_t *before = sf_disk_before(self, self->splits->count);
    uint64_t first = self->block_pages[nth], stop = self->block_pages[nth + 1];
    sf_disk_file *file = self->pages[first].file;
    listed->first = before[first];
    listed->labels = self->splits->count ? labels : NULL;
    if (before[stop] - before[first] != listed->block->records)
        return sf_disk_fail_damaged(self, file, "they have different blocks", error);
    for (uint64_t page = first; listed->labels && page < stop; page++)
        if (!sf_index_read_labels(&file->index, self->pages[page].stored,
                                  labels + before[page] - before[first]))
            return sf_disk_fail_damaged(self, file, "some labels fail their checksum", error);
    return SF_OK;
}

static sf_result read_block(const sf_disk *self, size_t nth, sf_bytes *block, sf_bytes *labels,
                            sf_listed_block *listed, sf_error *error)
{
    sf_disk_file *file = file_of_block(self, nth);
    const sf_cache_file_reader *reader = &file->entry.reader;
    size_t own = nth - file->first_block;
    if (!sf_vec_reserve(block, sf_max(reader->blocks[own].bytes, 1)))
        return sf_fail_memory(error);
    sf_error why;
    sf_result result = sf_cache_file_read_block(reader, own, block->at, &why);
    if (result == SF_OK)
        result = sf_cache_file_check_block(reader, own, block->at, self->spec->schema, &why);
    if (result != SF_OK)
        return result == SF_DATA ? sf_disk_fail_damaged(self, file, why.message, error)
                                 : (*error = why).result;
    listed->block = (const sf_block *)block->at;
    if (!self->is_assembled)
        return SF_OK;
    return sf_vec_reserve(labels, self->splits->count ? listed->block->records : 1)
               ? label_block(self, nth, listed, (uint8_t *)labels->at, error)
               : sf_fail_memory(error);
}

static sf_result visit(const sf_block_list *list, size_t nth, sf_block_visitor *visitor,
                       void *context, sf_error *error)
{
    const sf_disk *self = list->of;
    sf_tracker tracker = sf_tracker_of(self->pool, SF_BUFFERS);
    sf_bytes block = {.growth_hook = &tracker.growth_hook}, labels = block;
    sf_listed_block listed = {0};
    sf_result result = read_block(self, nth, &block, &labels, &listed, error);
    result = sf_tracker_explain(&tracker, result, error);
    if (result == SF_OK)
        result = visitor(context, &listed, error);
    free(block.at);
    free(labels.at);
    sf_tracker_clear(&tracker);
    return result;
}

sf_block_list sf_disk_blocks(const sf_disk *self)
{
    return (sf_block_list){.visit = visit,
                           .count = self->files[count_files(self)].first_block,
                           .records = self->total.records,
                           .of = self};
}
