/* The cache file's format, and the cache folder's eviction. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "block/record.h"
#include "cache/cache_dir.h"
#include "cache/cache_file.h"
#include "support.h"

/* ---- The file ---- */

enum {
    BLOCKS = 3
};

static const sf_cache_file_key key = {.name = {1, 2}, .stamp = 3};

/* A cache file of blocks 1 and 2, which came out of order and after block 0 of a failed attempt. */
typedef struct {
    sf_schema schema;
    sf_arena_list arenas;
    const sf_block *blocks[BLOCKS];
    int fd;
    off_t bytes;
} written;

static const sf_block *block_of_ids(written *file, uint64_t first, uint64_t count)
{
    sf_builder *builder = sf_builder_new(&file->schema, NULL);
    for (uint64_t id = first; id < first + count; id++) {
        sf_reservation reserved;
        sf_span span = {.at = (const char *)&id, .length = 1, .value_bytes = sizeof id};
        ck_assert(sf_builder_reserve(builder, 1, 1, 0, &reserved));
        sf_spans_copy(&span, file->schema.fields, &reserved);
        sf_builder_commit(builder, 1);
    }
    const sf_block *block;
    sf_error error;
    MUST(sf_builder_seal_into(builder, &file->arenas, &block, &error));
    sf_builder_free(builder);
    return block;
}

static void write_file(written *file)
{
    *file = (written){.schema = schema_of("i"),
                      .arenas.pool = sf_pool_new(UINT64_MAX, 0),
                      .fd = memfd_create("cache", MFD_CLOEXEC)};
    sf_cache_file_writer writer = {.fd = file->fd, .lock = PTHREAD_MUTEX_INITIALIZER};
    sf_error error;
    static const uint64_t arrivals[BLOCKS] = {0, 2, 1};
    for (size_t i = 0; i < BLOCKS; i++) {
        uint64_t number = arrivals[i];
        file->blocks[number] = block_of_ids(file, 100 * number, 3 + number);
        MUST(sf_cache_file_put(&writer, number, file->blocks[number], &error));
    }
    sf_parse_stats stats = {.lines = 10, .records = 9};
    ck_assert(sf_parse_stats_reject(&stats, 7, "a bad line"));
    ck_assert(sf_parse_stats_add_values(&stats, 0, (sf_value_stats){.filled = 5}));
    MUST(sf_cache_file_seal(&writer, key, 1, &stats, &error));
    file->bytes = lseek(file->fd, 0, SEEK_END);
    sf_parse_stats_free(&stats);
    free(writer.blocks.at);
}

static void close_file(written *file)
{
    close(file->fd);
    sf_arena_list_free(&file->arenas);
    sf_pool_free(file->arenas.pool);
    sf_schema_free(&file->schema);
}

/* Whatever passes the file's checks must be what was written. */
static sf_result read_back(const written *file, sf_cache_file_key wanted)
{
    sf_cache_file_reader reader;
    sf_error error;
    sf_result result = sf_cache_file_open(&reader, file->fd, wanted, &error);
    for (size_t nth = 0; result == SF_OK && nth < BLOCKS - 1; nth++) {
        _Alignas(SF_CACHE_LINE) char copy[512];
        const sf_block *block = file->blocks[nth + 1];
        ck_assert(reader.index->blocks == BLOCKS - 1 && reader.blocks[nth].bytes == block->bytes);
        result = sf_cache_file_read_block(&reader, nth, copy, &error);
        if (result == SF_OK)
            result = sf_cache_file_check_block(&reader, nth, copy, &file->schema, &error);
        ck_assert(result != SF_OK || memcmp(copy, block, block->bytes) == 0);
    }
    if (result == SF_OK) {
        sf_parse_stats stats = {0};
        ck_assert(sf_cache_file_stats(&reader, &stats));
        ck_assert(stats.lines == 10 && stats.records == 9 && stats.value_stats.at[0].filled == 5);
        ck_assert(stats.bad.count == 1 && stats.bad.at[0].line == 7);
        ck_assert_str_eq(stats.bad.at[0].reason, "a bad line");
        sf_parse_stats_free(&stats);
    }
    free(reader.index);
    return result;
}

START_TEST(a_file_gives_back_its_blocks_in_order_and_only_for_its_key)
{
    written file;
    write_file(&file);
    ck_assert_int_eq(read_back(&file, key), SF_OK);
    sf_cache_file_key others[] = {key, key, key};
    others[0].name[0]++;
    others[1].name[1]++;
    others[2].stamp++;
    for (size_t i = 0; i < 3; i++)
        ck_assert_int_eq(read_back(&file, others[i]), SF_NOT_FOUND);
    close_file(&file);
}
END_TEST

START_TEST(every_truncation_is_found)
{
    written file;
    write_file(&file);
    for (off_t bytes = file.bytes - 1; bytes >= 0; bytes--) {
        ck_assert_int_eq(ftruncate(file.fd, bytes), 0);
        ck_assert_int_eq(read_back(&file, key), SF_DATA);
    }
    close_file(&file);
}
END_TEST

static void flip(const written *file, off_t at)
{
    uint8_t byte;
    ck_assert_int_eq(pread(file->fd, &byte, 1, at), 1);
    byte ^= (uint8_t)(1 << at % 8);
    ck_assert_int_eq(pwrite(file->fd, &byte, 1, at), 1);
}

START_TEST(a_flip_is_found_in_every_byte_that_is_used)
{
    written file;
    write_file(&file);
    uint64_t unused = sf_round_up(file.blocks[0]->bytes, SF_CACHE_LINE), unnoticed = 0;
    for (size_t i = 1; i < BLOCKS; i++)
        unused += sf_round_up(file.blocks[i]->bytes, SF_CACHE_LINE) - file.blocks[i]->bytes;
    for (off_t at = 0; at < file.bytes; at++) {
        flip(&file, at);
        sf_result result = read_back(&file, key);
        ck_assert(result == SF_OK || result == SF_DATA);
        unnoticed += result == SF_OK;
        flip(&file, at);
    }
    ck_assert_uint_eq(unnoticed, unused);
    close_file(&file);
}
END_TEST

/* ---- The folder ---- */

enum {
    FILE_BYTES = 1000,
    LIMIT = 4 * FILE_BYTES,
    FUTURE = INT32_MAX, /* a time of last use that is after the load began */
};

typedef struct {
    char path[32];
    int fd;
} folder;

typedef struct {
    char text[64];
} file_name;

static file_name name_of(unsigned number, const char *suffix)
{
    file_name name;
    snprintf(name.text, sizeof name.text, "%0*x%s", SF_CACHE_FILE_NAME_DIGITS, number, suffix);
    return name;
}

static folder make_folder(void)
{
    folder self = {.path = "/tmp/slotfeed-cache-XXXXXX"};
    ck_assert_ptr_nonnull(mkdtemp(self.path));
    self.fd = open(self.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return self;
}

static void add_file(const folder *self, file_name name, time_t used)
{
    int fd = openat(self->fd, name.text, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    struct timespec times[] = {{.tv_sec = used}, {.tv_sec = used}};
    ck_assert(ftruncate(fd, FILE_BYTES) == 0 && futimens(fd, times) == 0);
    close(fd);
}

/* True if the file was still there. */
static bool take_file(const folder *self, file_name name)
{
    return unlinkat(self->fd, name.text, 0) == 0;
}

static void remove_empty_folder(const folder *self)
{
    close(self->fd);
    ck_assert_int_eq(rmdir(self->path), 0);
}

START_TEST(the_least_recently_used_files_go_first_and_foreign_ones_never)
{
    static const time_t used[] = {300, 100, 400, 200};
    folder cache = make_folder();
    for (unsigned i = 0; i < 4; i++)
        add_file(&cache, name_of(i, SF_CACHE_FILE_SUFFIX), used[i]);
    add_file(&cache, name_of(9, ".txt"), 1);

    sf_cache_dir dir;
    sf_error error;
    sf_cache_dir_init(&dir, cache.path, LIMIT);
    MUST(sf_cache_dir_reserve(&dir, FILE_BYTES + 1, &error));
    for (unsigned i = 0; i < 4; i++)
        ck_assert_int_eq(take_file(&cache, name_of(i, SF_CACHE_FILE_SUFFIX)), used[i] > 200);
    ck_assert(take_file(&cache, name_of(9, ".txt")));
    remove_empty_folder(&cache);
}
END_TEST

START_TEST(a_load_does_not_evict_what_was_used_since_it_began)
{
    folder cache = make_folder();
    for (unsigned i = 0; i < 3; i++)
        add_file(&cache, name_of(i, SF_CACHE_FILE_SUFFIX), FUTURE);

    sf_cache_dir dir;
    sf_error error;
    sf_cache_dir_init(&dir, cache.path, LIMIT);
    ck_assert_int_eq(sf_cache_dir_reserve(&dir, FILE_BYTES + 1, &error), SF_LIMIT);
    for (unsigned i = 0; i < 3; i++)
        ck_assert(take_file(&cache, name_of(i, SF_CACHE_FILE_SUFFIX)));
    ck_assert_int_eq(sf_cache_dir_reserve(&dir, 1, &error), SF_LIMIT);
    remove_empty_folder(&cache);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_file_gives_back_its_blocks_in_order_and_only_for_its_key);
    tcase_add_test(tests, every_truncation_is_found);
    tcase_add_test(tests, a_flip_is_found_in_every_byte_that_is_used);
    tcase_add_test(tests, the_least_recently_used_files_go_first_and_foreign_ones_never);
    tcase_add_test(tests, a_load_does_not_evict_what_was_used_since_it_began);
}
