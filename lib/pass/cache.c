#include "pass/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/socket.h"
#include "pass/misread.h"

#define PATH_BYTES (PATH_MAX + SF_ENTRY_NAME_DIGITS + sizeof SF_WHOLE_SUFFIX)

struct sf_cached {
    sf_shelf *shelf;
    const sf_recipe *recipe;
    const char *source;
    sf_entry_key key;
    uint64_t depends_stamp;

    sf_entry_reader reader; /* its `index` is set on a hit */
    sf_map map;             /* the reader's, unless it has been taken */
    bool is_checked;
    size_t next;

    sf_entry_writer writer; /* its lock guards these too: */
    bool has_failed;
    sf_error warning;
};

/* ---- Keys ---- */

/* A write in the tick of the last one would leave the times as they are, so that tick is sat out.
 */
static uint64_t stamp_of(const struct stat *status, uint64_t before)
{
    struct timespec now, tick;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    int64_t age = (now.tv_sec - status->st_ctim.tv_sec) * (int64_t)SF_SECOND + now.tv_nsec -
                  status->st_ctim.tv_nsec;
    if (age <= 0 && clock_getres(CLOCK_REALTIME_COARSE, &tick) == 0 && age > -tick.tv_nsec)
        nanosleep(&(struct timespec){0, 2 * tick.tv_nsec}, NULL);
    int64_t facts[] = {status->st_size,        status->st_mtim.tv_sec,  status->st_mtim.tv_nsec,
                       status->st_ctim.tv_sec, status->st_ctim.tv_nsec, (int64_t)status->st_ino};
    return XXH64(facts, sizeof facts, before);
}

static uint64_t stamp_of_depends(const sf_files *depends)
{
    uint64_t stamp = 0;
    for (size_t i = 0; depends && i < depends->list.count; i++) {
        struct stat status = {0};
        stat(depends->list.at[i].path, &status);
        stamp = stamp_of(&status, stamp);
    }
    return stamp;
}

/* A sample depends on the file's place in the list. */
static sf_entry_key key_of(const sf_cached *self, size_t place, const struct stat *status)
{
    const sf_recipe *recipe = self->recipe;
    uint64_t seed = recipe->sample_rate > 0 ? place + 1 : 0;
    seed = XXH64(&recipe->cache.identity, sizeof recipe->cache.identity, seed);
    XXH128_hash_t name = XXH3_128bits_withSeed(self->source, strlen(self->source), seed);
    return (sf_entry_key){{name.high64, name.low64},
                          status ? stamp_of(status, self->depends_stamp) : self->depends_stamp};
}

static const char *path_of(const sf_cached *self, const char *suffix, char path[PATH_BYTES])
{
    snprintf(path, PATH_BYTES, "%s/%016" PRIx64 "%016" PRIx64 "%s", self->shelf->folder,
             self->key.name[0], self->key.name[1], suffix);
    return path;
}

/* ---- Writing ---- */

static void give_up(sf_cached *self, sf_error *why)
{
    sf_error_within(why, "%s is not cached in %s", self->source, self->shelf->folder);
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

/* If another load is writing this entry, it is left to that. */
static void start_writing(sf_cached *self)
{
    char path[PATH_BYTES];
    const int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW;
    sf_error why;
    unlink(path_of(self, SF_WHOLE_SUFFIX, path));
    int fd = open(path_of(self, SF_PART_SUFFIX, path), flags, S_IRUSR | S_IWUSR);
    if (fd < 0 && errno == ENOENT) {
        make_folder(self->shelf->folder);
        fd = open(path, flags, S_IRUSR | S_IWUSR);
    }
    if (fd < 0) {
        sf_error_set_errno(&why, "cannot create an entry");
        give_up(self, &why);
    } else if (!sf_part_claim(fd, AT_FDCWD, path)) {
        sf_close(&fd);
    } else if (lseek(fd, 0, SEEK_END) > 0 && ftruncate(fd, 0) == 0) {
        sf_error_set(&self->warning, SF_DATA,
                     "the cache entry of %s was half-written, and is rebuilt", self->source);
    }
    self->writer.fd = fd;
}

static bool is_writing(sf_cached *self)
{
    if (!self || self->writer.fd < 0)
        return false;
    pthread_mutex_lock(&self->writer.lock);
    bool has_failed = self->has_failed;
    pthread_mutex_unlock(&self->writer.lock);
    return !has_failed;
}

void sf_cached_put(sf_cached *self, uint64_t number, const sf_block *block)
{
    sf_error why;
    if (block && is_writing(self) &&
        (sf_shelf_reserve(self->shelf, sf_round_up(block->bytes, SF_CACHE_LINE), &why) != SF_OK ||
         sf_entry_put(&self->writer, number, block, &why) != SF_OK))
        give_up(self, &why);
}

/* It becomes read-only, because a pass that has it mapped would see any change. */
static sf_result publish(sf_cached *self, uint64_t first, const sf_tally *tally, sf_error *why)
{
    char part[PATH_BYTES], whole[PATH_BYTES];
    if (stamp_of_depends(self->recipe->cache.depends) != self->depends_stamp)
        return sf_fail(why, SF_DATA, "a file that it depends on changed while it was read");
    SF_TRY(sf_shelf_reserve(self->shelf, sf_entry_seal_bytes(&self->writer, tally), why));
    SF_TRY(sf_entry_seal(&self->writer, self->key, first, tally, why));
    if (rename(path_of(self, SF_PART_SUFFIX, part), path_of(self, SF_WHOLE_SUFFIX, whole)) != 0)
        return sf_fail_errno(why, "cannot rename the entry");
    fchmod(self->writer.fd, S_IRUSR);
    sf_close(&self->writer.fd);
    return SF_OK;
}

bool sf_cached_publish(sf_cached *self, uint64_t first, const sf_tally *tally)
{
    sf_error why;
    if (!is_writing(self))
        return false;
    sf_result result = publish(self, first, tally, &why);
    if (result != SF_OK)
        give_up(self, &why);
    return result == SF_OK;
}

/* ---- Reading ---- */

static void miss(sf_cached *self, sf_result result, const sf_error *why)
{
    sf_map_close(&self->map);
    self->reader = (sf_entry_reader){0};
    if (result != SF_NOT_FOUND)
        sf_error_set(&self->warning, SF_DATA,
                     "the cache entry of %s is damaged, and is rebuilt: %s", self->source,
                     why->message);
    start_writing(self);
}

sf_cached *sf_cached_open(sf_shelf *shelf, const sf_recipe *recipe, const sf_files *files,
                          size_t index, const struct stat *status)
{
    bool is_wanted = shelf->folder && (status ? S_ISREG(status->st_mode) : recipe->cache.remote);
    sf_cached *self = is_wanted ? malloc(sizeof *self) : NULL;
    if (!self)
        return NULL;
    *self = (sf_cached){shelf, recipe, files->list.at[index].path,
                        .depends_stamp = stamp_of_depends(recipe->cache.depends),
                        .writer = {-1, PTHREAD_MUTEX_INITIALIZER}};
    self->key = key_of(self, files->list.at[index].place, status);
    char path[PATH_BYTES];
    sf_error why;
    int fd = open(path_of(self, SF_WHOLE_SUFFIX, path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    sf_result result = fd < 0 ? SF_NOT_FOUND : sf_entry_open(&self->reader, fd, self->key, &why);
    self->map = self->reader.map;
    if (result == SF_OK)
        futimens(fd, NULL);
    else
        miss(self, result, &why);
    sf_close(&fd);
    return self;
}

void sf_cached_close(sf_cached *self)
{
    char path[PATH_BYTES];
    if (!self)
        return;
    if (self->writer.fd >= 0)
        unlink(path_of(self, SF_PART_SUFFIX, path));
    sf_close(&self->writer.fd);
    sf_map_close(&self->map);
    free(self->writer.blocks.at);
    free(self);
}

bool sf_cached_is_hit(const sf_cached *self)
{
    return self && self->reader.index;
}

sf_result sf_cached_read(sf_cached *self, sf_cached_block *out, sf_tally *tally, sf_error *error)
{
    if (!self->is_checked) {
        sf_result result = sf_entry_check(&self->reader, self->recipe->schema, error);
        if (result == SF_OK && sf_entry_may_be_misread(&self->reader, self->recipe))
            result = SF_NOT_FOUND;
        self->is_checked = result == SF_OK;
        out->offer = self->is_checked ? &self->map : NULL;
        if (result != SF_OK && result != SF_PENDING)
            miss(self, result, error);
        if (!self->is_checked || sf_entry_tally(&self->reader, tally))
            return SF_OK;
        sf_tally_free(tally);
        return sf_fail_memory(error);
    }
    if (self->next == self->reader.index->blocks)
        return SF_END;
    *out = (sf_cached_block){sf_entry_block(&self->reader, self->next++), !self->map.base};
    return SF_OK;
}

const sf_error *sf_cached_warning(const sf_cached *self)
{
    return self && self->warning.result != SF_OK ? &self->warning : NULL;
}
