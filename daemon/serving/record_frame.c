#include "daemon/serving/record_frame.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "format/arrow/frame.h"
#include "source/chunk.h"

#define MAX_DEPTH 64
#define PLAIN_LIMIT 1000000000000000 /* below it, a whole double is printed as the integer is */
#define BIT(kind) (1U << (kind))

typedef struct {
    node_kind kind;
    sf_cell number;
    size_t text_at, text_bytes;
} leaf;

/* One column of all records. */
typedef struct {
    record_source *source;
    bool ignores_case;
    SF_VEC(leaf) leaves;
    SF_VEC(uint32_t) lists;
    sf_bytes text;
    unsigned kinds; /* a bit for each that it has, lists too */
    bool has_large, has_top_bit;
    sf_error *error;
} column;

static bool append(sf_bytes *bytes, const void *more, size_t count)
{
    if (!sf_vec_reserve(bytes, count + 1))
        return false;
    memcpy(bytes->at + bytes->count, more, count);
    bytes->count += count;
    return true;
}

/* ---- Finding the values ---- */

static sf_result add_leaf(column *self, record_node node)
{
    leaf added = {node.kind, node.number, self->text.count, node.text ? node.size : 0};
    uint64_t size = node.kind == NODE_SIGNED ? -node.number.whole : node.number.whole;
    self->kinds |= BIT(node.kind);
    self->has_large |= node.kind != NODE_REAL && size >= PLAIN_LIMIT;
    self->has_top_bit |= node.kind == NODE_UNSIGNED && size > INT64_MAX;
    return sf_vec_push(&self->leaves, added) &&
                   (!node.text || append(&self->text, node.text, node.size))
               ? SF_OK
               : sf_fail_memory(self->error);
}

static bool find_member(const column *self, void *object, const char *name, size_t bytes,
                        record_node *value)
{
    record_source *source = self->source;
    if (source->member(source, object, name, bytes, value))
        return true;
    const char *key;
    size_t key_bytes;
    for (intptr_t cursor = 0;
         self->ignores_case && source->next_key(object, &cursor, &key, &key_bytes);)
        if (key_bytes == bytes && strncasecmp(key, name, bytes) == 0)
            return source->member(source, object, key, bytes, value);
    return false;
}

static sf_result follow(column *self, record_node node, const char *path, unsigned depth);

/* "keys" and "values" take an object as a map. */
static sf_result follow_side(column *self, void *object, const char *rest, unsigned depth)
{
    record_source *source = self->source;
    record_node key = {.kind = NODE_STRING}, value;
    self->kinds |= BIT(NODE_LIST);
    for (intptr_t cursor = 0; source->next_key(object, &cursor, &key.text, &key.size);)
        if (!rest)
            SF_TRY(add_leaf(self, key));
        else if (source->member(source, object, key.text, key.size, &value))
            SF_TRY(follow(self, value, rest, depth + 1));
    return SF_OK;
}

/* A name may hold dots, so the longest is tried first. */
static sf_result follow_object(column *self, void *object, const char *path, unsigned depth)
{
    if (!*path)
        return sf_fail(self->error, SF_DATA, "it has several parts; a slot's \"from\" names one");
    record_node value;
    for (const char *end = strchr(path, '\0'); end; end = memrchr(path, '.', (size_t)(end - path)))
        if (find_member(self, object, path, (size_t)(end - path), &value))
            return follow(self, value, end + (*end == '.'), depth + 1);
    if (depth && strcmp(path, "keys") == 0)
        return follow_side(self, object, NULL, depth);
    if (depth && strncmp(path, "values", 6) == 0 && (!path[6] || path[6] == '.'))
        return follow_side(self, object, path + 6 + (path[6] == '.'), depth);
    return add_leaf(self, (record_node){.kind = NODE_NULL});
}

/* "lengths" are those of the innermost lists, unless their items have such a field. */
static bool is_innermost(record_source *source, record_node list)
{
    for (size_t i = 0; i < list.size; i++) {
        record_node item = source->item(source, list.handle, i), unused;
        if (item.kind == NODE_LIST || (item.kind == NODE_OBJECT &&
                                       source->member(source, item.handle, "lengths", 7, &unused)))
            return false;
    }
    return true;
}

static sf_result follow_list(column *self, record_node list, const char *path, unsigned depth)
{
    if (strcmp(path, "lengths") == 0 && is_innermost(self->source, list))
        return add_leaf(self, (record_node){.kind = NODE_UNSIGNED, .number.whole = list.size});
    self->kinds |= BIT(NODE_LIST);
    for (size_t i = 0; i < list.size; i++)
        SF_TRY(follow(self, self->source->item(self->source, list.handle, i), path, depth + 1));
    return SF_OK;
}

static sf_result follow(column *self, record_node node, const char *path, unsigned depth)
{
    if (depth > MAX_DEPTH)
        return sf_fail(self->error, SF_DATA, "it is nested more than %d deep", MAX_DEPTH);
    if (node.kind == NODE_FAILED)
        return sf_fail(self->error, SF_DATA, "no slot can hold %s", node.text);
    if (node.kind == NODE_OBJECT)
        return follow_object(self, node.handle, path, depth);
    if (node.kind == NODE_LIST)
        return follow_list(self, node, path, depth);
    if (*path && node.kind != NODE_NULL)
        return sf_fail(self->error, SF_DATA, "a plain value has no part '%s'", path);
    return add_leaf(self, node);
}

/* A record's lone null is no list with a gap. It becomes a value once no record has a list. */
static sf_result add_record(column *self, record_node record, const char *path)
{
    size_t before = self->leaves.count;
    unsigned had_lists = self->kinds & BIT(NODE_LIST);
    self->kinds &= ~BIT(NODE_LIST);
    SF_TRY(follow(self, record, path, 0));
    if (!(self->kinds & BIT(NODE_LIST)) && self->leaves.at[before].kind == NODE_NULL)
        self->leaves.count--;
    self->kinds |= had_lists;
    return sf_vec_push(&self->lists, (uint32_t)self->leaves.count) ? SF_OK
                                                                   : sf_fail_memory(self->error);
}

static sf_result collect(column *self, record_node records, const char *path)
{
    self->leaves.count = self->lists.count = self->text.count = self->kinds = 0;
    self->has_large = self->has_top_bit = false;
    if (!sf_vec_push(&self->lists, 0) || !sf_vec_reserve(&self->leaves, records.size))
        return sf_fail_memory(self->error);
    for (size_t row = 0; row < records.size; row++) {
        record_node record = self->source->item(self->source, records.handle, row);
        if (record.kind != NODE_OBJECT)
            return sf_fail(self->error, SF_DATA, "record %zu is not an object of columns", row + 1);
        if (add_record(self, record, path) != SF_OK) {
            sf_error_within(self->error, "record %zu: column '%s'", row + 1, path);
            return self->error->result;
        }
    }
    if (self->kinds & BIT(NODE_LIST))
        return SF_OK;
    const uint32_t *lists = self->lists.at;
    for (size_t row = self->leaves.count = records.size; row--;)
        self->leaves.at[row] =
            lists[row] < lists[row + 1] ? self->leaves.at[lists[row]] : (leaf){.kind = NODE_NULL};
    return SF_OK;
}

/* ---- Laying them out ---- */

/* Numbers that no one type holds exactly become text, which every transform takes as it does them.
 * So a record's values do not depend on the others in its batch. */
static sf_arrow_type type_of(const column *self)
{
    unsigned kinds = self->kinds;
    if (kinds & (BIT(NODE_STRING) | BIT(NODE_BINARY)))
        return kinds & BIT(NODE_BINARY) ? SF_ARROW_BINARY : SF_ARROW_STRING;
    if (kinds & BIT(NODE_REAL))
        return self->has_large ? SF_ARROW_STRING : SF_ARROW_F64;
    if (kinds & BIT(NODE_SIGNED))
        return self->has_top_bit ? SF_ARROW_STRING : SF_ARROW_I64;
    return kinds & BIT(NODE_UNSIGNED) ? SF_ARROW_U64 : SF_ARROW_NULL;
}

/* Zeroed room in the frame, at `*at`. NULL if memory ran out. */
static void *add_buffer(sf_bytes *frame, size_t bytes, uint32_t *at)
{
    size_t first = sf_round_up(frame->count, 8), more = first + bytes - frame->count;
    if (!sf_vec_reserve(frame, more + 1))
        return NULL;
    memset(frame->at + frame->count, 0, more);
    frame->count += more;
    *at = (uint32_t)first;
    return frame->at + first;
}

static bool write_texts(const column *self, sf_frame_column *out, sf_bytes *frame)
{
    static const sf_cell_type types[] = {
        [NODE_SIGNED] = SF_SIGNED, [NODE_UNSIGNED] = SF_UNSIGNED, [NODE_REAL] = SF_REALS};
    if (!add_buffer(frame, (self->leaves.count + 1) * sizeof(uint32_t), &out->offsets_at) ||
        !add_buffer(frame, 0, &out->text_at))
        return false;
    for (size_t i = 0; i < self->leaves.count; i++) {
        leaf each = self->leaves.at[i];
        char digits[SF_DIGITS_BYTES];
        const char *text = each.text_bytes ? self->text.at + each.text_at : "";
        if (each.kind >= NODE_SIGNED && each.kind <= NODE_REAL) {
            sf_cells cells = {.type = types[each.kind], .at = &each.number, .exact_bits = 53};
            text = sf_cell_text(&cells, 0, digits, &each.text_bytes);
        }
        if (!append(frame, text, each.text_bytes))
            return false;
        ((uint32_t *)(frame->at + out->offsets_at))[i + 1] = (uint32_t)frame->count - out->text_at;
    }
    return true;
}

static bool write_numbers(const column *self, sf_frame_column *out, sf_bytes *frame)
{
    size_t count = self->leaves.count;
    sf_cell *cells = add_buffer(frame, count * sizeof *cells, &out->values_at);
    for (size_t i = 0; cells && i < count; i++) {
        const leaf *each = &self->leaves.at[i];
        cells[i] = each->number;
        if (out->type == SF_ARROW_F64 && each->kind != NODE_REAL)
            cells[i].real = (double)(int64_t)each->number.whole;
    }
    if (!cells || !(self->kinds & BIT(NODE_NULL)))
        return cells;
    uint8_t *validity = add_buffer(frame, sf_ceil_div(count, 8), &out->validity_at);
    for (size_t i = 0; validity && i < count; i++)
        validity[i / 8] |= (uint8_t)((self->leaves.at[i].kind != NODE_NULL) << i % 8);
    return validity;
}

static bool write_column(const column *self, size_t number, sf_bytes *frame)
{
    sf_frame_column out = {
        .type = (uint8_t)type_of(self), .exact_bits = 53, .count = (uint32_t)self->leaves.count};
    if (self->kinds & BIT(NODE_LIST) &&
        !(add_buffer(frame, 0, &out.lists_at) &&
          append(frame, self->lists.at, self->lists.count * sizeof *self->lists.at)))
        return false;
    if (out.type >= SF_ARROW_STRING
            ? !write_texts(self, &out, frame)
            : out.type != SF_ARROW_NULL && !write_numbers(self, &out, frame))
        return false;
    memcpy(frame->at + sizeof(sf_frame) + number * sizeof out, &out, sizeof out);
    return true;
}

static sf_result write_frame(column *self, record_node records, const record_columns *wanted,
                             sf_bytes *frame)
{
    const sf_mapping *mapping = &wanted->mapping;
    const sf_strings *names = &wanted->names;
    size_t columns = mapping->input_columns.count;
    sf_frame header = {.magic = SF_FRAME_MAGIC, .rows = (uint32_t)records.size};
    if (!add_buffer(frame, sizeof header + columns * sizeof(sf_frame_column), &header.bytes))
        return sf_fail_memory(self->error);
    for (size_t i = 0; i < columns; i++) {
        const sf_input_column *each = &mapping->input_columns.at[i];
        char digits[SF_DIGITS_BYTES];
        const char *path = each->name                    ? each->name
                           : each->number < names->count ? names->at[each->number]
                                                         : digits;
        if (path == digits)
            snprintf(digits, sizeof digits, "%" PRIu32, each->number);
        SF_TRY(collect(self, records, path));
        if (!write_column(self, i, frame) || !add_buffer(frame, 0, &header.bytes))
            return sf_fail_memory(self->error);
        if (frame->count > SF_MAX_LINE_BYTES)
            return sf_fail(self->error, SF_LIMIT, "one call takes at most %s of values",
                           sf_format_size(SF_MAX_LINE_BYTES).text);
    }
    header.bytes = (uint32_t)frame->count;
    memcpy(frame->at, &header, sizeof header);
    return SF_OK;
}

sf_result record_frame_write(record_source *source, record_node records,
                             const record_columns *wanted, sf_bytes *frame, sf_error *error)
{
    column scratch = {.source = source, .ignores_case = wanted->ignores_case, .error = error};
    sf_result result = write_frame(&scratch, records, wanted, frame);
    free(scratch.leaves.at);
    free(scratch.lists.at);
    free(scratch.text.at);
    return result;
}
