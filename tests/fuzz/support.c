#include "support.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/config/config.h"
#include "daemon/config/file.h"

sf_schema schema_from(uint16_t choice)
{
    static const struct {
        const char *name;
        sf_slot slot;
    } kinds[8] = {
        {"i", {.kind = SF_IDS, .used = true}},
        {"f", {.kind = SF_FLOATS, .used = true}},
        {"I", {.kind = SF_IDS, .used = true, .dense = true, .rank = 1, .shape = {1}}},
        {"F", {.kind = SF_FLOATS, .used = true, .dense = true, .rank = 1, .shape = {2}}},
        {"u", {.kind = SF_IDS}},
        {"t", {.kind = SF_TEXT, .used = true}},
        {"run{1..5}", {.kind = SF_IDS, .used = true}},
        {"n", {.kind = SF_FLOATS, .used = true, .non_finite = true}},
    };
    sf_schema schema = {0};
    sf_error error;
    for (unsigned left = choice >> 1; left; left >>= 3) {
        char name[32];
        snprintf(name, sizeof name, "%u-%s", left, kinds[left % 8].name);
        CHECK(sf_schema_add(&schema, name, kinds[left % 8].slot, &error) == SF_OK);
    }
    CHECK(sf_schema_add(&schema, "last", kinds[choice & 1].slot, &error) == SF_OK);
    CHECK(sf_schema_finish(&schema, &error) == SF_OK);
    return schema;
}

sf_block *parse_block(const sf_schema *schema, const void *text, size_t bytes,
                      const sf_format_spec *format_spec, sf_parse_stats *stats)
{
    char *padded = calloc(1, SF_TEXT_MARGIN + bytes + 1 + SF_TEXT_MARGIN);
    sf_parser *parser = sf_parser_new(schema, format_spec, NULL);
    sf_builder *builder = sf_builder_new(schema, NULL);
    sf_error error;
    size_t size;
    memcpy(padded + SF_TEXT_MARGIN, text, bytes);
    padded[SF_TEXT_MARGIN + bytes] = '\n';
    sf_framing framing = sf_parser_framing(schema, format_spec);
    sf_file_split split = {.chunk = {padded + SF_TEXT_MARGIN, bytes + !framing.is_binary},
                           .is_first = true};
    const sf_format_ops *format = sf_format_of(format_spec);
    sf_format_file file = {.spec = format_spec};
    bool is_decoded = format->flags & SF_FORMAT_DECODED; /* then `text` is frames, and no file */
    if (format->read_header && !is_decoded &&
        format->read_header(&file, &split, true, &error) != SF_OK)
        split = (sf_file_split){.chunk.text = split.chunk.text};
    if (framing.whole)
        CHECK(framing.whole(framing.context, split.chunk.text, split.chunk.bytes, &(uint64_t){0}) <=
              split.chunk.bytes);
    sf_parser_count(schema, format_spec, &split);
    sf_result result;
    do /* the builder is soon full, so every format is stopped and resumed */
        result = sf_parser_run(parser, &split, 64, builder, stats, &error);
    while (result == SF_OK && split.chunk.bytes);
    CHECK(result == SF_OK || (result == SF_DATA && (framing.is_binary || stats->fatal_line)));
    if (file.state)
        format->close_file(&file);
    CHECK(sf_builder_measure(builder, &size, &error) == SF_OK);
    sf_block *block = size ? malloc(size) : NULL; /* exact, so that an overrun is seen */
    sf_builder_seal(builder, block);
    sf_builder_free(builder);
    sf_parser_free(parser);
    free(padded);
    return block;
}

void check_both_parsers(const sf_schema *schema, sf_format_spec format_spec, const void *text,
                        size_t bytes)
{
    sf_parse_stats fast = {0}, portable = {0};
    sf_block *one = parse_block(schema, text, bytes, &format_spec, &fast);
    format_spec.simd = sf_simd_select(true);
    sf_block *other = parse_block(schema, text, bytes, &format_spec, &portable);
    CHECK(fast.lines == fast.records + fast.blank + fast.rejected + fast.headers + fast.continued);
    CHECK(memcmp(&fast, &portable, offsetof(sf_parse_stats, bad)) == 0);
    if (one) {
        sf_error error;
        CHECK(sf_block_validate(one, one->bytes, schema, &error) == SF_OK);
        CHECK(one->bytes == other->bytes && memcmp(one, other, one->bytes) == 0);
    }
    free(one);
    free(other);
    sf_parse_stats_free(&fast);
    sf_parse_stats_free(&portable);
}

void check_dataset(const char *json, config **kept, const uint8_t *data, size_t size)
{
    if (!*kept) {
        sf_error error;
        memory_file file = file_of(json, strlen(json));
        CHECK(config_read(file.path, ".", NULL, kept, &error) == SF_OK);
        close(file.fd);
    }
    if (size == 0)
        return;
    const sf_load_spec *load_spec =
        &(*kept)->datasets.at[data[0] % (*kept)->datasets.count].load_spec;
    check_both_parsers(load_spec->schema, load_spec->format_spec, data + 1, size - 1);
}

memory_file file_of(const void *data, size_t size)
{
    memory_file file = {.fd = memfd_create("input", MFD_CLOEXEC)};
    CHECK(pwrite(file.fd, data, size, 0) == (ssize_t)size);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}
