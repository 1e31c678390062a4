#include "daemon/cmd/ctl/init/sample.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/socket.h"
#include "daemon/cmd/ctl/init/or_exit.h"
#include "format/tfrecord/record.h"

#define SAMPLE_BYTES (4 * SF_MIB) /* of all files together */
#define MOST_FILES 16
#define MOST_REMOTE_FILES 3 /* each costs a process */

static bool starts_with(sf_line text, const char *magic)
{
    return length_of(text) >= strlen(magic) && memcmp(text.start, magic, strlen(magic)) == 0;
}

static bool is_tfrecord(sf_line text)
{
    return length_of(text) >= SF_TFRECORD_HEADER && sf_tfrecord_header_is_sound(text.start);
}

/* Whether most lines have a brace at each end. */
static bool is_json_lines(sf_line text)
{
    size_t lines = 0, objects = 0;
    const char *at = text.start + (starts_with(text, SF_BYTE_ORDER_MARK) ? 3 : 0);
    while (at < text.end) {
        const char *end = find((sf_line){at, text.end}, '\n');
        sf_line line = sf_line_trim(at, end);
        lines += length_of(line) > 0;
        objects += starts_with(line, "{") && line.end[-1] == '}';
        at = end + 1;
    }
    return 2 * objects > lines || starts_with(text, "{\"");
}

/* Text may start with the same letters as a columnar file, but has no NUL. */
static const char *format_of(sf_line text)
{
    static const struct {
        const char *magic, *format;
    } columnar[] = {
        {"PAR1", "parquet"}, {"ORC", "orc"}, {"ARROW1", "arrow"}, {"\xFF\xFF\xFF\xFF", "arrow"}};
    if (is_tfrecord(text))
        return "tfrecord";
    if (!find(text, '\0'))
        return is_json_lines(text) ? "jsonl" : NULL;
    for (size_t i = 0; i < SF_COUNT(columnar); i++)
        if (starts_with(text, columnar[i].magic))
            return columnar[i].format;
    return NULL;
}

/* An sf_framer for a format that is not yet known. A line after which the quotes balance is the
 * better place to stop, since a cell of CSV may span lines. */
static size_t whole_records(const void *context, const char *data, size_t bytes, uint64_t *records)
{
    sf_line text = {data, data + bytes};
    if (is_tfrecord(text))
        return sf_tfrecord_framing.whole(context, data, bytes, records);
    size_t last = 0, balanced = 0, quotes = 0;
    for (size_t i = 0; i < bytes; i++) {
        quotes += data[i] == '"';
        last = data[i] == '\n' ? i + 1 : last;
        balanced = data[i] == '\n' && quotes % 2 == 0 ? last : balanced;
    }
    if (!last) /* a long line, unless it is not lines at all */
        return find(text, '\0') || memchr(data, '\r', bytes - 1) ? bytes : 0;
    return balanced > last / 2 ? balanced : last;
}

static sf_line copy_of(sf_chunk chunk)
{
    char *copy = (char *)or_exit(calloc(chunk.bytes + 3, 1)) + 1;
    if (chunk.bytes)
        memcpy(copy, chunk.text, chunk.bytes);
    sf_line text = {copy, copy + chunk.bytes};
    if (!is_tfrecord(text) && (!chunk.bytes || text.end[-1] != '\n'))
        copy[text.end++ - copy] = '\n';
    return text;
}

static void free_copy(sf_line text)
{
    if (text.start)
        free((char *)text.start - 1);
}

/* The caller frees the text, even after a failure. */
static sf_result read_start(const sf_source_spec *origin, size_t bytes, sf_line *text,
                            sf_error *error)
{
    const sf_framing framing = {.whole = whole_records, .is_binary = true};
    sf_source *source;
    sf_chunk_buffer held = {0}, buffer = {0};
    sf_chunk chunk = {0};
    sf_result result = sf_source_open(origin, &source, error);
    while (source) {
        result = sf_chunk_of_source(source, framing, bytes, &held, &buffer, &chunk, error);
        if (result != SF_PENDING)
            break;
        poll(&(struct pollfd){.fd = source->ready, .events = POLLIN}, 1, -1);
    }
    *text = copy_of(chunk);
    sf_source_close(&source);
    sf_chunk_buffer_free(&held);
    sf_chunk_buffer_free(&buffer);
    return result == SF_END ? SF_OK : result;
}

/* The caller closes its `fd`. */
static sf_result open_origin(const sample *self, const file_sample *file, sf_source_spec *origin,
                             sf_error *error)
{
    bool is_remote = sf_is_remote(file->path);
    *origin = (sf_source_spec){.path = file->path,
                               .fd = is_remote ? -1 : open(file->path, O_RDONLY | O_CLOEXEC),
                               .version = file->version,
                               .command = self->command,
                               .directory = "."};
    return origin->fd < 0 && !is_remote ? sf_fail_errno(error, "cannot open") : SF_OK;
}

/* Only TFRecord comes in zlib's container, whose two first bytes may also be text. */
static sf_result read_file(const sample *self, file_sample *file, size_t bytes, sf_error *error)
{
    sf_source_spec origin;
    SF_TRY(open_origin(self, file, &origin, error));
    file->is_seekable =
        !self->command && !sf_source_codec(&origin) && (origin.fd >= 0 || file->version);
    origin.is_plain = sf_tfrecord_framing.is_plain;
    sf_result result = read_start(&origin, bytes, &file->text, error);
    if (sf_source_codec(&origin) == SF_ZLIB && !is_tfrecord(file->text)) {
        free_copy(file->text);
        origin.is_plain = NULL;
        lseek(origin.fd, 0, SEEK_SET);
        result = read_start(&origin, bytes, &file->text, error);
    }
    sf_close(&origin.fd);
    return result;
}

sf_result sample_read_whole(const sample *self, const file_sample *file, FILE *out, sf_error *error)
{
    sf_source_spec origin;
    sf_source *source = NULL;
    sf_result result = open_origin(self, file, &origin, error);
    if (result == SF_OK)
        result = sf_source_open(&origin, &source, error);
    char *buffer = or_exit(malloc(SF_MIB));
    while (source && (result == SF_OK || result == SF_PENDING) && !ferror(out)) {
        size_t got = 0;
        result = source->read(source, buffer, SF_MIB, &got, error);
        fwrite(buffer, 1, got, out);
        if (result == SF_PENDING)
            poll(&(struct pollfd){.fd = source->ready, .events = POLLIN}, 1, -1);
    }
    free(buffer);
    sf_source_close(&source);
    sf_close(&origin.fd);
    if (result == SF_OK || result == SF_PENDING || result == SF_END)
        return SF_OK;
    sf_error_within(error, "%s", file->path);
    return result;
}

static size_t common_folders(const char *one, const char *other)
{
    size_t length = 0;
    for (size_t i = 0; one[i] && (one[i] == other[i] || (one[i] == '/' && !other[i])); i++) {
        length = one[i] == '/' ? i + 1 : length;
        if (!other[i])
            break;
    }
    return length;
}

static const char *part_below(const sf_files *files, const sf_file *file, const json_t *dataset)
{
    const json_t *pattern = json_array_get(json_object_get(dataset, "files"), file->pattern);
    const char *first = files->list.at[0].path, *last = files->list.at[files->list.count - 1].path;
    return file->path +
           sf_min(common_folders(file->path, json_string_value(pattern)),
                  sf_min(common_folders(file->path, first), common_folders(file->path, last)));
}

/* The size of a file that no store has listed is unknown. */
static bool may_have_data(const sf_file *file)
{
    return file->bytes || (file->remote && !file->version);
}

static sf_result add_file(sample *self, const sf_file *file, const char *below, size_t bytes,
                          sf_error *error)
{
    sf_line trimmed = {0};
    file_sample added = {.path = file->path, .version = file->version, .below = below};
    sf_result result = read_file(self, &added, bytes, error);
    if (result == SF_OK)
        trimmed = sf_line_trim(added.text.start, added.text.end);
    if (!length_of(trimmed)) {
        free_copy(added.text);
        return result;
    }
    const char *format = format_of(added.text);
    exit_unless(sf_vec_push(&self->files, added));
    if (self->files.count > 1 && (format ? !sample_is(self, format) : self->format != NULL))
        return sf_fail(error, SF_DATA,
                       "it is %s, but %s is %s, and a dataset has one format: name the files "
                       "of one",
                       format ? format : "text", self->files.at[0].path,
                       self->format ? self->format : "text");
    self->format = format;
    for (const char *at = added.text.start; !format && at < added.text.end;) {
        sf_line line = sf_line_take(&at);
        if (length_of(line) && *line.start != '#')
            exit_unless(sf_vec_push(&self->lines, line));
    }
    return SF_OK;
}

sf_result sample_read(const sf_files *files, const json_t *dataset, sample *out, sf_error *error)
{
    *out = (sample){.command = json_string_value(json_object_get(dataset, "pipe_command"))};
    size_t filled = 0; /* some of a job's parts may be empty */
    for (size_t i = 0; i < files->list.count; i++)
        filled += may_have_data(&files->list.at[i]);
    size_t wanted =
        sf_min(filled, filled && files->list.at[0].remote ? MOST_REMOTE_FILES : MOST_FILES);
    for (size_t i = 0, nth = 0, taken = 0; taken < wanted; i++) {
        const sf_file *file = &files->list.at[i];
        if (!may_have_data(file) || nth++ != taken * (filled - 1) / sf_max(wanted - 1, 1))
            continue;
        taken++;
        if (add_file(out, file, part_below(files, file, dataset), SAMPLE_BYTES / wanted, error) !=
            SF_OK) {
            sf_error_within(error, "%s", file->path);
            return error->result;
        }
    }
    if (!out->files.count)
        return sf_fail(error, SF_DATA, "%s: it is empty, and so has no records",
                       json_string_value(json_array_get(json_object_get(dataset, "files"), 0)));
    return SF_OK;
}

void sample_free(sample *self)
{
    for (size_t i = 0; i < self->files.count; i++)
        free_copy(self->files.at[i].text);
    free(self->files.at);
    free(self->lines.at);
}
