/* As in fuzz_cache.c, the input damages a good file: an entry's index or, if the first byte is odd,
 * a journal. A window that is read through the index must be made of sound blocks. */
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "disk/window.h"
#include "stream/journal.h"
#include "support.h"

static void damage(int fd, const uint8_t *data, size_t size,
                   void (*forge)(char *file, size_t bytes))
{
    _Alignas(uint64_t) char file[4096];
    size_t bytes = (size_t)pread(fd, file, sizeof file, 0);
    for (size_t i = 1; i + 2 < size; i += 3)
        file[(data[i] | (size_t)data[i + 1] << 8) % bytes] = (char)data[i + 2];
    if (size % 2)
        forge(file, bytes);
    CHECK(pwrite(fd, file, bytes, 0) == (ssize_t)bytes);
}

/* ---- An index ---- */

static void forge_index(char *file, size_t bytes)
{
    sf_index_header *header = (sf_index_header *)file;
    if (header->summary_at <= bytes)
        header->summary_checksum =
            XXH3_64bits(file + header->summary_at, bytes - header->summary_at);
    header->checksum = XXH3_64bits(header, offsetof(sf_index_header, checksum));
}

static char *window_memory;

static sf_result allocate(sf_window_read *read, size_t bytes, char **memory, sf_error *error)
{
    *memory = window_memory = bytes < SF_MIB ? aligned_alloc(SF_CACHE_LINE, bytes) : NULL;
    return *memory ? SF_OK : SF_LIMIT;
}

static bool read_window(const sf_disk *disk, uint8_t split)
{
    sf_slice_order order = {.slicing = {2, 1, 1}, .shuffle = true};
    sf_window_read read = {.rows = {disk, split, NULL},
                           .layout = disk->layout,
                           .is_numbered = true,
                           .pool = disk->pool,
                           .lanes = 1,
                           .allocate = allocate};
    uint64_t members = sf_disk_rows_before(&read.rows, disk->total.pages);
    if (!members)
        return false;
    CHECK(sf_slice_order_cut(&order, (sf_slice){0, members}, NULL, 0));
    read.plan = sf_slice_order_window(&order, 0, 0);
    sf_error error;
    bool is_read = true;
    for (const sf_phase *phase = sf_window_read_phases; is_read && phase->work; phase++)
        for (size_t item = 0; is_read && item < (phase->count ? phase->count(&read) : 1); item++)
            is_read = phase->work(&read, 0, item, &error) == SF_OK;
    for (size_t i = 0; is_read && i < read.blocks.count; i++) {
        const sf_block *block = read.blocks.index.refs[i].block;
        CHECK(sf_block_validate(block, block->bytes, disk->spec->schema, &error) == SF_OK);
    }
    sf_window_read_finish(&read);
    sf_blocks_free(&read.blocks);
    free(window_memory);
    window_memory = NULL;
    free(order.parts);
    return is_read;
}

static bool try_index(const uint8_t *data, size_t size)
{
    static const char text[] = "1 id 1 7 0\n1 other 1 99999999999 3 1 2 3\n1 a 1 8 1 5\n1 b 1 9 0";
    sf_schema schema = schema_from((5 | 2 << 3) << 1);
    sf_parse_stats stats = {0};
    sf_error error;
    sf_block *block = parse_block(&schema, text, strlen(text), &(sf_format_spec){0}, &stats);
    sf_index_spec spec = {1, &schema, 1};
    sf_index_writer writer;
    sf_bytes scratch = {0};
    sf_indexed_block added = {.block = block, .labels = (const uint8_t[]){0, SF_NO_SPLIT, 0, 0}};
    CHECK(sf_index_writer_open(&writer, file_of("", 0).fd, spec, 1, &error) == SF_OK);
    CHECK(sf_index_writer_add(&writer, &added, &scratch, &error) == SF_OK);
    CHECK(sf_index_writer_seal(&writer, &error) == SF_OK);
    damage(writer.fd, data, size, forge_index);

    sf_files list = {.list = {.at = &(sf_file){.path = "source"}, .count = 1}};
    sf_disk disk = {.list = &list,
                    .spec = &(sf_load_spec){.schema = &schema},
                    .splits = &(sf_splits){.count = 1},
                    .dir.folder = "/nonexistent",
                    .files = calloc(2, sizeof(sf_disk_file))};
    disk.files->entry.reader.fd = file_of(block, block->bytes).fd;
    bool is_sound = sf_index_open(&disk.files->index, writer.fd, spec, NULL, &error) == SF_OK;
    disk.files[1] = (sf_disk_file){.first_block = 1,
                                   .first_page = is_sound ? disk.files->index.summary->pages : 0};
    is_sound = is_sound && sf_disk_assemble(&disk, &error) == SF_OK &&
               read_window(&disk, SF_NO_SPLIT) && read_window(&disk, 0);
    close(disk.files->entry.reader.fd);
    sf_disk_free(&disk);
    sf_index_writer_close(&writer);
    free(scratch.at);
    free(block);
    sf_parse_stats_free(&stats);
    sf_schema_free(&schema);
    return is_sound;
}

/* ---- A journal ---- */

static void forge_journal(char *file, size_t bytes)
{
    sf_journal_header *header = (sf_journal_header *)file;
    sf_journal_record *record = (sf_journal_record *)(header + 1);
    header->checksum = XXH3_64bits(header, offsetof(sf_journal_header, checksum));
    record->checksum = XXH3_64bits_withSeed(
        &record->bytes, bytes - sizeof *header - sizeof record->checksum, sizeof *header);
}

static sf_result visit(void *context, const sf_file *file, sf_error *error)
{
    *(size_t *)context += strlen(file->path) + (file->remote ? strlen(file->version) : 0);
    return SF_OK;
}

static bool try_journal(const uint8_t *data, size_t size)
{
    memory_file file = file_of("", 0);
    sf_journal journal;
    sf_error error;
    size_t bytes = 0;
    CHECK(sf_journal_open(&journal, file.path, "/", &error) == SF_OK);
    CHECK(sf_journal_read(&journal, visit, &bytes, &error) == SF_OK);
    CHECK(
        sf_journal_add(&journal, &(sf_file){.path = "s3://b/k", .version = "v1", .remote = true}));
    CHECK(sf_journal_commit(&journal, &error) == SF_OK);
    damage(file.fd, data, size, forge_journal);
    bool is_sound = sf_journal_read(&journal, visit, &bytes, &error) == SF_OK;
    CHECK(!is_sound || size % 2 || bytes == strlen("s3://b/kv1"));
    sf_journal_close(&journal);
    close(file.fd);
    return is_sound;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CHECK((size && data[0] % 2 ? try_journal : try_index)(data, size) || size > 3);
    return 0;
}
