#include "cache/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/socket.h"
#include "cache/misread.h"
#include "runtime/atomic_file.h"
#include "runtime/sigbus.h"

#define CHECK_BYTES (8 * SF_MIB) /* in one turn of a worker */

struct sf_cache_handle {
    sf_cache_params params;
    const char *source;
    sf_cache_file_key key;
    uint64_t depends_stamp;

    sf_cache_file_reader reader; /* its `index` is set on a hit, and then it owns its `fd` */
    sf_mapped_file *map;         /* NULL if not mapped, or once the sink has taken it over */
    const char *mapped;          /* the map's base, or NULL */
    size_t checked, next;        /* blocks */
    bool is_checked;
    uint64_t *largest; /* by id field, over the blocks that have been checked */

    sf_atomic_file output;
    sf_cache_file_writer writer; /* its lock guards these too: */
    bool has_failed;
    sf_error warning;
};

/* ---- Keys ---- */

static uint64_t stamp_of(const struct stat *status, uint64_t before)
{
    int64_t inputs[] = {status->st_size,        status->st_mtim.tv_sec,  status->st_mtim.tv_nsec,
                        status->st_ctim.tv_sec, status->st_ctim.tv_nsec, (int64_t)status->st_ino};
    return XXH64(inputs, sizeof inputs, before);
}

static uint64_t with_version(uint64_t stamp, const sf_file *file)
{
    return file->version ? XXH64(file->version, strlen(file->version), stamp) : stamp;
}

static uint64_t stamp_of_depends(const sf_files *depends)
{
    uint64_t stamp = 0;
    for (size_t i = 0; depends && i < depends->list.count; i++) {
        struct stat status = {0};
        stat(depends->list.at[i].path, &status);
        sf_file_await_next_tick(&status);
        stamp = with_version(stamp_of(&status, stamp), &depends->list.at[i]);
    }
    return stamp;
}

/* A stored format: the key names the cache file. */
static sf_cache_file_key key_of(const sf_cache_handle *self, uint64_t identity, const sf_file *file,
                                const struct stat *status)
{
    uint64_t seed = self->params.is_sampled ? file->place + 1 : 0;
    seed = XXH64(&identity, sizeof identity, seed);
    XXH128_hash_t name = XXH3_128bits_withSeed(self->source, strlen(self->source), seed);
    uint64_t stamp = status ? stamp_of(status, self->depends_stamp) : self->depends_stamp;
    return (sf_cache_file_key){.name = {name.high64, name.low64},
                               .stamp = with_version(stamp, file)};
}

static const char *path_of(const sf_cache_handle *self, const char *suffix,
                           char path[SF_CACHE_PATH_BYTES])
{
    return sf_cache_path(self->params.dir->folder, self->key.name, suffix, path);
}

/* ---- Writing ---- */

static void give_up(sf_cache_handle *self, sf_error *why)
{
    sf_error_within(why, "%s is not cached in %s", self->source, self->params.dir->folder);
    pthread_mutex_lock(&self->writer.lock);
    if (!self->has_failed)
        self->warning = *why;
    self->has_failed = true;
    pthread_mutex_unlock(&self->writer.lock);
}

static void make_folder(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, ACCESSPERMS);
    }
    mkdir(path, S_IRWXU);
}

static sf_result open_part(sf_cache_handle *self, const char *path)
{
    char part[SF_CACHE_PATH_BYTES];
    sf_atomic_file_options options = {.part = path_of(self, SF_PART_SUFFIX, part),
                                      .mode = S_IRUSR | S_IWUSR};
    return sf_atomic_file_open(&self->output, path, options, &self->writer.fd);
}

/* If another load is writing the same cache file, this one writes nothing. */
static void start_writing(sf_cache_handle *self)
{
    char path[SF_CACHE_PATH_BYTES];
    unlink(path_of(self, SF_CACHE_FILE_SUFFIX, path));
    sf_result result = open_part(self, path);
    if (result == SF_SYSTEM && errno == ENOENT) {
        make_folder(self->params.dir->folder);
        result = open_part(self, path);
    }
    if (result == SF_SYSTEM) {
        sf_error why;
        sf_error_set_errno(&why, "cannot create an entry");
        give_up(self, &why);
    } else if (result == SF_OK && self->output.found_orphan) {
        sf_error_set(&self->warning, SF_DATA,
                     "the cache entry of %s was half-written, and is rebuilt", self->source);
    }
}

static bool is_writing(sf_cache_handle *self)
{
    if (!self || self->writer.fd < 0)
        return false;
    pthread_mutex_lock(&self->writer.lock);
    bool has_failed = self->has_failed;
    pthread_mutex_unlock(&self->writer.lock);
    return !has_failed;
}

void sf_cache_handle_put(sf_cache_handle *self, uint64_t number, const sf_block *block)
{
    sf_error why;
    if (!block || !is_writing(self))
        return;
    uint64_t bytes = sf_round_up(block->bytes, SF_CACHE_LINE);
    if (sf_cache_dir_reserve(self->params.dir, bytes, &why) != SF_OK ||
        sf_cache_file_put(&self->writer, number, block, &why) != SF_OK)
        give_up(self, &why);
}

static sf_result publish(sf_cache_handle *self, uint64_t first, const sf_parse_stats *stats,
                         sf_error *why)
{
    if (stamp_of_depends(self->params.spec->depends) != self->depends_stamp)
        return sf_fail(why, SF_DATA, "a file that it depends on changed while it was read");
    SF_TRY(sf_cache_dir_reserve(self->params.dir, sf_cache_file_seal_bytes(&self->writer, stats),
                                why));
    SF_TRY(sf_cache_file_seal(&self->writer, self->key, first, stats, why));
    if (!sf_atomic_file_commit(&self->output))
        return sf_fail_errno(why, "cannot rename the entry");
    fchmod(self->writer.fd, S_IRUSR);
    sf_close(&self->writer.fd);
    return SF_OK;
}

bool sf_cache_handle_publish(sf_cache_handle *self, uint64_t first, const sf_parse_stats *stats)
{
    sf_error why;
    if (!is_writing(self))
        return false;
    sf_result result = publish(self, first, stats, &why);
    if (result != SF_OK)
        give_up(self, &why);
    return result == SF_OK;
}

/* ---- Reading ---- */

static void close_file(sf_cache_handle *self)
{
    sf_mapped_file_close(self->map);
    sf_close(&self->reader.fd);
    free(self->reader.index);
    free(self->largest);
    self->reader.index = NULL;
    self->largest = NULL;
    self->map = NULL;
    self->mapped = NULL;
}

/* A cache file is rebuilt only if the fault is its own, not this process's lack of resources. */
static void miss(sf_cache_handle *self, sf_result result, const sf_error *why)
{
    close_file(self);
    if (result == SF_SYSTEM) {
        sf_error_set(&self->warning, SF_SYSTEM, "the cache entry of %s is kept, but not used: %s",
                     self->source, why->message);
        return;
    }
    if (result != SF_NOT_FOUND)
        sf_error_set(&self->warning, SF_DATA,
                     "the cache entry of %s is damaged, and is rebuilt: %s", self->source,
                     why->message);
    start_writing(self);
}

static sf_result open_file(sf_cache_handle *self, sf_error *error)
{
    char path[SF_CACHE_PATH_BYTES];
    int fd = open(path_of(self, SF_CACHE_FILE_SUFFIX, path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0)
        return sf_cache_file_open(&self->reader, fd, self->key, error);
    bool lacks_resources = errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EAGAIN;
    return lacks_resources ? sf_fail_errno(error, "cannot open it") : SF_NOT_FOUND;
}

static sf_result find_file(sf_cache_handle *self, const sf_file *file, const struct stat *status,
                           sf_error *error)
{
    const sf_cache_spec *spec = self->params.spec;
    sf_cache_file_key own = self->key = key_of(self, spec->identity, file, status);
    sf_result result = open_file(self, error);
    if (result != SF_NOT_FOUND || spec->former_identity == spec->identity)
        return result;
    close_file(self);
    self->key = key_of(self, spec->former_identity, file, status);
    result = open_file(self, error);
    if (result == SF_NOT_FOUND)
        self->key = own;
    return result;
}

static bool can_cache(const sf_cache_params *params, const sf_file *file, const struct stat *status)
{
    bool shows_changes = status ? S_ISREG(status->st_mode)
                                : file->version && sf_object_version_is_strong(file->version);
    return params->dir->folder && (shows_changes || (!status && params->spec->remote));
}

static sf_cache_handle handle_of(const sf_cache_params *params, const sf_file *file)
{
    return (sf_cache_handle){.params = *params,
                             .source = file->path,
                             .depends_stamp = stamp_of_depends(params->spec->depends),
                             .reader.fd = -1,
                             .writer = {.fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER}};
}

sf_cache_handle *sf_cache_handle_new(const sf_cache_params *params, const sf_file *file,
                                     const struct stat *status)
{
    sf_cache_handle *self = can_cache(params, file, status) ? malloc(sizeof *self) : NULL;
    if (!self)
        return NULL;
    *self = handle_of(params, file);
    sf_error why;
    sf_result result = find_file(self, file, status, &why);
    if (result != SF_OK) {
        miss(self, result, &why);
        return self;
    }
    self->map = params->maps ? sf_mapped_file_open(params->maps, self->reader.fd) : NULL;
    if (self->map && self->map->bytes == self->reader.bytes)
        self->mapped = self->map->base;
    futimens(self->reader.fd, NULL); /* for the folder's LRU order */
    return self;
}

void sf_cache_handle_close(sf_cache_handle *self)
{
    if (!self)
        return;
    sf_atomic_file_discard(&self->output);
    sf_close(&self->writer.fd);
    close_file(self);
    free(self->writer.blocks.at);
    free(self);
}

bool sf_cache_handle_is_hit(const sf_cache_handle *self)
{
    return self && self->reader.index;
}

static sf_result read_and_check(const sf_cache_handle *self, size_t nth, void *into,
                                sf_error *error)
{
    SF_TRY(sf_cache_file_read_block(&self->reader, nth, into, error));
    return sf_cache_file_check_block(&self->reader, nth, into, self->params.schema, error);
}

static void raise_largest(const sf_cache_handle *self, const sf_block *block)
{
    for (uint32_t field = 0; field < block->fields[SF_IDS]; field++)
        self->largest[field] = sf_max(self->largest[field], sf_block_largest(block)[field]);
}

/* Faults map many pages each, and cost less than MADV_POPULATE_READ, which walks every page. */
static sf_result check_mapped(void *context, sf_error *error)
{
    const sf_cache_handle *self = context;
    const char *block = self->mapped + self->reader.blocks[self->checked].at;
    SF_TRY(
        sf_cache_file_check_block(&self->reader, self->checked, block, self->params.schema, error));
    raise_largest(self, (const sf_block *)block);
    return SF_OK;
}

static sf_result check_copied(const sf_cache_handle *self, sf_chunk_buffer *scratch,
                              sf_error *error)
{
    char *block;
    SF_TRY(
        sf_chunk_buffer_reserve(scratch, self->reader.blocks[self->checked].bytes, &block, error));
    SF_TRY(read_and_check(self, self->checked, block, error));
    raise_largest(self, (const sf_block *)block);
    return SF_OK;
}

/* SF_PENDING until all is checked, and SF_NOT_FOUND if the file had better be parsed again. */
static sf_result check_some(sf_cache_handle *self, sf_chunk_buffer *scratch, sf_error *error)
{
    size_t fields = self->params.schema->field_count;
    if (!self->largest && !(self->largest = calloc(fields, sizeof *self->largest)))
        return sf_fail_memory(error);
    for (uint64_t done = 0; self->checked < self->reader.index->blocks; self->checked++) {
        if (done >= CHECK_BYTES)
            return SF_PENDING;
        SF_TRY(self->mapped ? sf_sigbus_guard(check_mapped, self, error)
                            : check_copied(self, scratch, error));
        done += self->reader.blocks[self->checked].bytes;
    }
    return sf_cache_file_may_be_misread(&self->reader, self->largest, self->params.schema,
                                        self->params.format_spec)
               ? SF_NOT_FOUND
               : SF_OK;
}

static sf_result check_turn(sf_cache_handle *self, sf_chunk_buffer *scratch, sf_cache_block *out,
                            sf_parse_stats *stats, sf_error *error)
{
    sf_result result = check_some(self, scratch, error);
    if (result == SF_LIMIT)
        return result;
    if (result != SF_OK && result != SF_PENDING)
        miss(self, result, error);
    if (result != SF_OK)
        return SF_OK;
    self->is_checked = true;
    out->offer = self->mapped ? &self->map : NULL;
    if (sf_cache_file_stats(&self->reader, stats))
        return SF_OK;
    sf_parse_stats_free(stats);
    return sf_fail_memory(error);
}

sf_result sf_cache_handle_read(sf_cache_handle *self, sf_chunk_buffer *scratch, sf_cache_block *out,
                               sf_parse_stats *stats, sf_error *error)
{
    if (!self->is_checked)
        return check_turn(self, scratch, out, stats, error);
    if (self->next == self->reader.index->blocks)
        return SF_END;
    sf_placed_block placed = self->reader.blocks[self->next];
    *out = (sf_cache_block){.nth = self->next++, .bytes = (uint32_t)placed.bytes};
    if (self->mapped && !self->map)
        out->mapped = (const sf_block *)(self->mapped + placed.at);
    return SF_OK;
}

sf_result sf_cache_handle_copy(const sf_cache_handle *self, size_t nth, void *into, sf_error *error)
{
    sf_result result = read_and_check(self, nth, into, error);
    if (result == SF_DATA)
        sf_error_within(error, "its cache entry was changed during the load; load it again");
    return result;
}

sf_error sf_cache_handle_warning(const sf_cache_handle *self)
{
    return self ? self->warning : (sf_error){.result = SF_OK};
}

sf_result sf_cache_handle_check(sf_cache_handle *self, sf_error *error)
{
    if (!self || !self->params.spec->is_required)
        return SF_OK;
    pthread_mutex_lock(&self->writer.lock);
    sf_result result = self->has_failed ? (*error = self->warning).result : SF_OK;
    pthread_mutex_unlock(&self->writer.lock);
    return result;
}

/* ---- Pinned entries ---- */

sf_result sf_cache_entry_open(const sf_cache_params *params, const sf_file *file,
                              const struct stat *status, sf_cache_entry *entry, sf_error *error)
{
    if (!can_cache(params, file, status))
        return sf_fail(
            error, SF_INVALID,
            "a change to it would not show, so it is cached only with \"cache_remote\": true");
    sf_cache_handle self = handle_of(params, file);
    char part[SF_CACHE_PATH_BYTES];
    sf_result result = find_file(&self, file, status, error);
    if (result == SF_OK && sf_cache_pin(self.reader.fd)) {
        *entry = (sf_cache_entry){self.key, self.reader};
        return SF_OK;
    }
    close_file(&self);
    if (result == SF_SYSTEM)
        return result;
    return result == SF_OK || sf_cache_is_locked(AT_FDCWD, path_of(&self, SF_PART_SUFFIX, part))
               ? SF_PENDING
               : SF_NOT_FOUND;
}

void sf_cache_entry_close(sf_cache_entry *entry)
{
    if (entry->reader.index)
        close(entry->reader.fd);
    free(entry->reader.index);
    entry->reader.index = NULL;
}
