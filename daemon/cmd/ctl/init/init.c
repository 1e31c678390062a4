/* slotfeedctl init: a config for some files, inferred from the start of the first. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/socket.h"
#include "daemon/cmd/ctl/ctl.h"
#include "daemon/cmd/ctl/init/detect.h"
#include "daemon/cmd/ctl/init/or_exit.h"
#include "daemon/config/parquet_command.h"
#include "format/tfrecord/record.h"
#include "source/files.h"

#define SAMPLE_BYTES (4 * SF_MIB)
#define BATCH_SIZE 1024

static sf_result read_sample(const sf_source_spec *origin, sf_framing framing,
                             sf_chunk_buffer *text, sf_chunk *sample, sf_error *error)
{
    sf_source *source;
    sf_chunk_buffer held = {0};
    sf_result result = sf_source_open(origin, &source, error);
    while (source) {
        result = sf_chunk_of_source(source, framing, SAMPLE_BYTES, &held, text, sample, error);
        if (result != SF_PENDING)
            break;
        poll(&(struct pollfd){.fd = source->ready, .events = POLLIN}, 1, -1);
    }
    sf_source_close(&source);
    sf_chunk_buffer_free(&held);
    return result == SF_END ? SF_OK : result;
}

static sf_result detect_format(sf_chunk sample, bool is_parquet, json_t *dataset, sf_error *error)
{
    if (!sample.text)
        return sf_fail(error, SF_DATA, "it is empty");
    if (is_parquet) {
        json_t *columns = json_loadb(sample.text, sample.bytes, 0, NULL);
        detect_parquet(columns, dataset);
        json_decref(columns);
    } else if (memchr(sample.text, '\0', sample.bytes)) {
        return sf_fail(error, SF_DATA,
                       "it is UTF-16 or binary, and init reads UTF-8 text, Parquet and TFRecord");
    } else if (!detect_tokens(sample, dataset) && !detect_multislot(sample, dataset)) {
        detect_csv(sample, dataset);
    }
    return SF_OK;
}

/* It has no magic number, and may be compressed under any name, so only reading it tells. */
static bool try_tfrecord(sf_source_spec origin, json_t *dataset)
{
    origin.is_binary = true;
    origin.is_plain = sf_tfrecord_framing.is_plain;
    sf_chunk_buffer text = {0};
    sf_chunk sample = {0};
    sf_error ignored;
    bool is_one = read_sample(&origin, sf_tfrecord_framing, &text, &sample, &ignored) == SF_OK &&
                  sample.bytes >= SF_TFRECORD_HEADER && sf_tfrecord_header_is_sound(sample.text);
    if (is_one)
        detect_tfrecord(sample, dataset);
    sf_chunk_buffer_free(&text);
    lseek(origin.fd, 0, SEEK_SET);
    return is_one;
}

static sf_result inspect_file(const char *path, json_t *dataset, sf_error *error)
{
    sf_source_spec origin = {.path = path,
                             .fd = open(path, O_RDONLY | O_CLOEXEC),
                             .directory = ".",
                             .role = "Parquet reader"};
    if (origin.fd < 0)
        return sf_fail_errno(error, "cannot open");
    char magic[4];
    sf_strings reader = {0};
    if (pread(origin.fd, magic, sizeof magic, 0) == sizeof magic && memcmp(magic, "PAR1", 4) == 0) {
        exit_unless(parquet_command(NULL, NULL, 0, &reader));
        origin.plugin = reader.at;
    }
    sf_chunk_buffer text = {0};
    sf_chunk sample = {0};
    sf_result result = SF_OK;
    if (origin.plugin || !try_tfrecord(origin, dataset)) {
        result = read_sample(&origin, (sf_framing){0}, &text, &sample, error);
        if (result == SF_OK)
            result = detect_format(sample, origin.plugin, dataset, error);
    }
    if (result == SF_OK && json_array_size(json_object_get(dataset, "slots")) == 0)
        result = sf_fail(error, SF_DATA, "it has no records in a format that init knows");
    sf_chunk_buffer_free(&text);
    sf_strings_free(&reader);
    sf_close(&origin.fd);
    return result;
}

/* As absolute paths, since the config may be saved anywhere. */
static sf_result name_files(const invocation *call, const char *here, json_t *dataset,
                            sf_error *error)
{
    set_key(dataset, "files", json_array());
    for (size_t i = 0; i < call->file_count; i++) {
        const char *path = call->files[i];
        json_t *full =
            json_sprintf("%s%s%s", path[0] == '/' ? "" : here, path[0] == '/' ? "" : "/", path);
        if (json_array_append_new(json_object_get(dataset, "files"), full) != 0)
            return sf_fail(error, SF_INVALID, "%s: a config can name only paths in UTF-8", path);
    }
    return SF_OK;
}

/* A line for each key, file and slot, as a person would write it. */
static void print_config(json_t *dataset)
{
    const char *name, *separator = "";
    json_t *value, *item;
    size_t i;
    fputs("{\n  \"datasets\": {\n    \"data\": {", stdout);
    json_object_foreach (dataset, name, value) {
        printf("%s\n      \"%s\": ", separator, name);
        separator = ",";
        if (strcmp(name, "slots") != 0 && json_array_size(value) < 4) {
            json_dumpf(value, stdout, JSON_ENCODE_ANY);
            continue;
        }
        json_array_foreach (value, i, item) {
            fputs(i ? ",\n        " : "[\n        ", stdout);
            json_dumpf(item, stdout, JSON_ENCODE_ANY);
        }
        fputs("\n      ]", stdout);
    }
    puts("\n    }\n  }\n}");
}

sf_result run_init(const invocation *call, sf_error *error)
{
    char *here = getcwd(NULL, 0);
    if (!here)
        return sf_fail_errno(error, "cannot find the working directory");
    json_t *dataset = or_exit(json_object());
    sf_files files;
    sf_list_options how = {.directory = here, .skips_markers = true};
    sf_result result = sf_files_expand(&how, call->files, call->file_count, &files, error);
    if (result == SF_OK)
        result = name_files(call, here, dataset, error);
    set_key(dataset, "batch_size", json_integer(BATCH_SIZE));
    size_t first = 0; /* some of a job's parts may be empty */
    while (first + 1 < files.list.count && files.list.at[first].bytes == 0)
        first++;
    if (result == SF_OK &&
        (result = inspect_file(files.list.at[first].path, dataset, error)) != SF_OK)
        sf_error_within(error, "%s", files.list.at[first].path);
    if (result == SF_OK)
        print_config(dataset);
    sf_files_free(&files);
    json_decref(dataset);
    free(here);
    return result;
}
