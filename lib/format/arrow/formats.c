/* The formats that Arrow's libraries read. This side only cuts files into splits, each of which a
 * decoder turns into frames; see load/decoding.h.
 *
 * Parquet, ORC and IPC files have their index at the end, so the daemon does not read them. It cuts
 * a file into equal parts, and the decoder gives each part its share of the row groups. A file that
 * comes from a command or an archive is first spooled to a temporary file. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/socket.h"
#include "format/arrow/parser.h"
#include "format/columns.h"
#include "format/lines.h"

#define PART_BYTES                                                                                 \
    (2 * SF_MIB) /* small, since a part without a row group costs next to nothing                  \
                  */
#define MOST_PARTS 1024

/* ---- Columnar files ---- */

static sf_result count_parts(sf_format_file *file, uint64_t *count, sf_error *error)
{
    *count = sf_min(file->bytes / PART_BYTES + 1, MOST_PARTS);
    return SF_OK;
}

static sf_result name_part(const sf_format_file *file, uint64_t number, sf_chunk_buffer *text,
                           sf_file_split *split, uint64_t *stored_bytes, sf_error *error)
{
    uint64_t count = file->splits;
    split->part = (sf_file_part){.fd = file->fd, .number = number, .count = count};
    *stored_bytes = file->bytes * (number + 1) / count - file->bytes * number / count;
    return sf_chunk_buffer_reserve(text, 0, &split->chunk.text, error);
}

static size_t any_bytes(const void *context, const char *data, size_t bytes, uint64_t *records)
{
    return bytes;
}

static bool has_magic(const char *head)
{
    return !memcmp(head, "PAR1", 4) || !memcmp(head, "ORC", 3) || !memcmp(head, "ARROW1", 6);
}

static sf_framing anywhere(const sf_format_spec *spec, const sf_schema *input_schema)
{
    return (sf_framing){.whole = any_bytes, .is_binary = true, .is_plain = has_magic};
}

/* The spool has no name, so a crash leaves nothing. */
static sf_result spool(sf_format_file *file, sf_file_split *split, bool is_last, sf_error *error)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && folder[0] ? folder : "/tmp";
    if (!file->state && (file->state = malloc(sizeof(int))))
        *(int *)file->state = -1;
    int *fd = file->state;
    if (!fd)
        return sf_fail_memory(error);
    if (split->is_first) {
        sf_close(fd);
        *fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    }
    for (sf_chunk *left = &split->chunk; *fd < 0 || left->bytes;) {
        ssize_t written = *fd < 0 ? -1 : write(*fd, left->text, left->bytes);
        if (written < 0)
            return sf_fail_errno(error, "cannot copy it to a temporary file in %s", folder);
        *left = (sf_chunk){left->text + written, left->bytes - (size_t)written};
    }
    split->part = (sf_file_part){.fd = *fd, .count = is_last};
    return SF_OK;
}

static void close_spool(sf_format_file *file)
{
    sf_close(file->state);
    free(file->state);
}

/* Nothing of an unused slot is fetched. */
static sf_result resolve_column(const void *options, sf_mapping *mapping, sf_column_ref ref,
                                uint32_t *column, sf_error *error)
{
    *column = SF_NOWHERE;
    return ref.slot->used ? sf_resolve_table_column(options, mapping, ref, column, error) : SF_OK;
}

#define PARSES_FRAMES                                                                              \
    .parser_init = sf_arrow_parser_init, .parser_free = sf_arrow_parser_free,                      \
    .parse = sf_arrow_parse
#define DECODED (SF_FORMAT_DECODED | SF_FORMAT_TYPED | SF_FORMAT_COUNTS_BYTES)
#define COLUMNAR                                                                                   \
    .flags = DECODED | SF_FORMAT_COLUMNAR, .resolve_column = resolve_column,                       \
    .count_splits = count_parts, .read_split = name_part, .framing = anywhere,                     \
    .read_header = spool, .close_file = close_spool, PARSES_FRAMES

const sf_format_ops sf_format_parquet = {.name = "parquet", .stored_id = 8, COLUMNAR};
const sf_format_ops sf_format_arrow = {.name = "arrow", .stored_id = 11, COLUMNAR};
const sf_format_ops sf_format_orc = {.name = "orc", .stored_id = 12, COLUMNAR};

/* ---- JSON Lines, which are split as any text is ---- */

static sf_result resolve_key(const void *options, sf_mapping *mapping, sf_column_ref ref,
                             uint32_t *column, sf_error *error)
{
    if (!ref.name)
        return sf_fail(error, SF_INVALID, "JSON's keys have no numbers: give a name");
    ref.is_in_run = false;
    return resolve_column(options, mapping, ref, column, error);
}

const sf_format_ops sf_format_jsonl = {
    .name = "jsonl",
    .stored_id = 13,
    .flags = DECODED,
    .resolve_column = resolve_key,
    .count_splits = sf_lines_count_splits,
    .read_split = sf_lines_read_split,
    PARSES_FRAMES,
};
