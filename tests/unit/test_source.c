#include <isa-l/igzip_lib.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "source/chunk.h"
#include "support.h"

static const char *const names[] = {[SF_PLAIN] = "a", [SF_GZIP] = "a.gz", [SF_ZSTD] = "a.zst"};
static sf_error error;

static void add_bytes(sf_bytes *to, const char *data, size_t bytes)
{
    if (!sf_vec_reserve(to, bytes + 1) || !to->at)
        abort();
    memcpy(to->at + to->count, data, bytes);
    to->count += bytes;
    to->at[to->count] = '\0';
}

/* Lines of 0 to `longest` random letters. */
static sf_bytes make_lines(size_t lines, size_t longest)
{
    sf_bytes text = {0};
    unsigned seed = 1;
    for (size_t line = 0; line < lines; line++) {
        for (size_t left = (size_t)rand_r(&seed) % (longest + 1); left; left--)
            add_bytes(&text, &"abcdefghijklmnopqrstuvwxyz"[rand_r(&seed) % 26], 1);
        add_bytes(&text, "\n", 1);
    }
    return text;
}

static void add_member(sf_bytes *file, sf_codec codec, const char *text, size_t bytes)
{
    size_t room = 2 * bytes + 1024, size = bytes;
    char *packed = malloc(room);
    if (codec == SF_GZIP) {
        static struct isal_zstream stream;
        isal_deflate_stateless_init(&stream);
        stream.gzip_flag = IGZIP_GZIP;
        stream.end_of_stream = 1;
        stream.next_in = (uint8_t *)text;
        stream.avail_in = (uint32_t)bytes;
        stream.next_out = (uint8_t *)packed;
        stream.avail_out = (uint32_t)room;
        ck_assert_int_eq(isal_deflate_stateless(&stream), COMP_OK);
        size = stream.total_out;
    } else if (codec == SF_ZSTD) {
        size = ZSTD_compress(packed, room, text, bytes, 1);
    }
    add_bytes(file, codec == SF_PLAIN ? text : packed, size);
    free(packed);
}

static int file_of(const char *data, size_t bytes)
{
    int fd = memfd_create("source", MFD_CLOEXEC);
    if (pwrite(fd, data, bytes, 0) != (ssize_t)bytes)
        abort();
    return fd;
}

/* Joins the chunks of `file` in `*out`, which the caller frees. SF_END if all went well. */
static sf_result read_chunks(sf_source_spec origin, const sf_bytes *file, size_t chunk_bytes,
                             sf_bytes *out)
{
    sf_source *source;
    sf_chunk_buffer held = {0}, text = {0};
    *out = (sf_bytes){0};
    add_bytes(out, "", 0);
    origin.fd = file_of(file->at, file->count);
    origin.directory = "/";
    sf_result result = sf_source_open(&origin, &source, &error);
    while (result == SF_OK || result == SF_PENDING) {
        sf_chunk chunk;
        result =
            sf_chunk_of_source(source, (sf_framing){0}, chunk_bytes, &held, &text, &chunk, &error);
        if (result == SF_PENDING)
            poll(&(struct pollfd){.fd = source->ready, .events = POLLIN}, 1, -1);
        if ((result != SF_OK && result != SF_END) || !chunk.bytes)
            continue;
        if (chunk.text[chunk.bytes - 1] != '\n')
            ck_abort_msg("a chunk ends inside a line");
        add_bytes(out, chunk.text, chunk.bytes);
    }
    sf_source_close(&source);
    sf_chunk_buffer_free(&held);
    sf_chunk_buffer_free(&text);
    close(origin.fd);
    return result;
}

static void assert_reads_as(sf_source_spec origin, const sf_bytes *file, size_t chunk_bytes,
                            const sf_bytes *text)
{
    sf_bytes got;
    sf_result result = read_chunks(origin, file, chunk_bytes, &got);
    ck_assert_msg(result == SF_END, "%s", error.message);
    ck_assert_msg(strcmp(got.at, text->at) == 0, "chunks of %zu bytes differ", chunk_bytes);
    free(got.at);
}

/* The text is larger than any of the buffers on its way. */
START_TEST(members_read_as_one_text_by_name_by_magic_and_through_a_command)
{
    sf_codec codec = (sf_codec)_i;
    sf_bytes text = make_lines(8000, 100), file = {0};
    const size_t starts[] = {0, 1, 1, 1000, text.count - 7, text.count};
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i + 1 < SF_COUNT(starts); i++)
        add_member(&file, codec, text.at + starts[i], starts[i + 1] - starts[i]);
    assert_reads_as((sf_source_spec){.path = names[codec]}, &file, 10000, &text);
    assert_reads_as((sf_source_spec){.path = "a"}, &file, SF_CHUNK_BYTES, &text);
    assert_reads_as((sf_source_spec){.path = names[codec], .command = "cat"}, &file, 10000, &text);
    free(text.at);
    free(file.at);
}
END_TEST

START_TEST(an_archive_that_is_cut_anywhere_but_between_members_fails)
{
    sf_codec codec = (sf_codec)_i;
    sf_bytes text = make_lines(6, 20), file = {0}, got;
    add_member(&file, codec, text.at, text.count);
    size_t first = file.count;
    add_member(&file, codec, text.at, text.count);
    while (file.count--) {
        sf_result result = read_chunks((sf_source_spec){.path = names[codec]}, &file, 64, &got);
        ck_assert_int_eq(result, file.count == first ? SF_END : SF_DATA);
        ck_assert(result == SF_END || strstr(error.message, "archive is cut off"));
        free(got.at);
    }
    free(text.at);
    free(file.at);
}
END_TEST

START_TEST(a_failed_command_gives_its_status_and_stderr_and_no_half_line)
{
    sf_bytes text = make_lines(1, 1), got;
    sf_source_spec origin = {.path = "a",
                             .command = "printf 'whole\\nhal'; echo why >&2; exit 3 | cat"};
    ck_assert_int_eq(read_chunks(origin, &text, 6, &got), SF_DATA);
    ck_assert_str_eq(error.message, "the pipe_command exited with status 3; its stderr ends: why");
    ck_assert_str_eq(got.at, "whole\n");
    free(text.at);
    free(got.at);
}
END_TEST

/* With `_i`, the file lacks its last newline. */
START_TEST(chunks_of_any_size_make_up_the_text)
{
    sf_bytes text = make_lines(20, 12);
    add_bytes(&text, "last\n", 5);
    sf_bytes file = {.at = text.at, .count = text.count - (size_t)_i};
    for (size_t bytes = 1; bytes <= text.count + 1; bytes++)
        assert_reads_as((sf_source_spec){.path = "a"}, &file, bytes, &text);
    free(text.at);
}
END_TEST

static void assert_ranges_make_up(const sf_bytes *text, size_t size, size_t step)
{
    int fd = file_of(text->at, size);
    sf_chunk_buffer buffer = {0};
    sf_bytes got = {0};
    add_bytes(&got, "", 0);
    for (size_t start = 0; start < size; start += step) {
        sf_chunk chunk = {0};
        MUST(sf_chunk_of_range(fd, size, start, sf_min(start + step, size), &buffer, &chunk,
                               &error));
        ck_assert(!chunk.bytes || chunk.text[chunk.bytes - 1] == '\n');
        add_bytes(&got, chunk.text, chunk.bytes);
    }
    ck_assert_msg(strcmp(got.at, text->at) == 0, "ranges of %zu bytes differ", step);
    sf_chunk_buffer_free(&buffer);
    free(got.at);
    close(fd);
}

START_TEST(ranges_of_any_size_make_up_the_text)
{
    sf_bytes text = make_lines(20, 12), long_lines = make_lines(6, 100000);
    add_bytes(&text, "last\n", 5);
    for (size_t step = 1; step <= text.count; step++)
        assert_ranges_make_up(&text, text.count - (size_t)_i, step);
    assert_ranges_make_up(&long_lines, long_lines.count - (size_t)_i, 9999);
    free(text.at);
    free(long_lines.at);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, members_read_as_one_text_by_name_by_magic_and_through_a_command,
                        SF_PLAIN, SF_ZSTD + 1);
    tcase_add_loop_test(tests, an_archive_that_is_cut_anywhere_but_between_members_fails, SF_GZIP,
                        SF_ZSTD + 1);
    tcase_add_test(tests, a_failed_command_gives_its_status_and_stderr_and_no_half_line);
    tcase_add_loop_test(tests, chunks_of_any_size_make_up_the_text, 0, 2);
    tcase_add_loop_test(tests, ranges_of_any_size_make_up_the_text, 0, 2);
}
