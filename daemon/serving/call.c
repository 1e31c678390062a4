#include "daemon/serving/call.h"

#include <inttypes.h>
#include <stdlib.h>

#include "feature/rewrite.h"
#include "format/parser.h"

#define MAX_INPUT_BYTES SF_GIB

struct serving_call {
    const serving_plan *plan;
    const sf_schema *schema;
    sf_chunk_buffer text;
    sf_format_file file; /* has the header, where the format has such a thing */
    bool keeps_header;
    sf_parser *parsers[INPUT_KINDS];
    sf_parse_stats stats;
    sf_builder *builder;
    sf_bytes block;
    sf_arrays arrays;
    sf_pack_task task;
    serving_call *of_events[MAX_HISTORIES]; /* by the plan's histories */
};

/* ---- Parsing ---- */

/* Parsers write to their text, and read past its ends. */
static sf_result copy_input(serving_call *self, input_kind kind, const char *input, size_t bytes,
                            sf_chunk *chunk, sf_error *error)
{
    if (bytes > MAX_INPUT_BYTES)
        return sf_fail(error, SF_LIMIT, "one call takes at most 1 GiB");
    SF_TRY(sf_chunk_buffer_reserve(&self->text, bytes + 1, &chunk->text, error));
    chunk->bytes = bytes;
    if (!bytes)
        return SF_OK;
    memcpy(chunk->text, input, bytes);
    if (!sf_parser_framing(self->schema, &self->plan->specs[kind]).is_binary &&
        input[bytes - 1] != '\n')
        chunk->text[chunk->bytes++] = '\n';
    return SF_OK;
}

static void forget_header(serving_call *self)
{
    if (self->file.state)
        self->file.spec->format->close_file(&self->file);
    self->file.state = NULL;
}

/* Each text is a file of its own, unless it is known what any would start with. */
static sf_result read_header(serving_call *self, sf_file_split *split, sf_error *error)
{
    const sf_format_ops *format = self->file.spec->format;
    if (!format->read_header)
        return SF_OK;
    if ((split->is_first = !self->keeps_header))
        forget_header(self);
    SF_TRY(format->read_header(&self->file, split, true, error));
    self->keeps_header |=
        split->header && !split->header_bytes && self->plan->frame_columns.names.count;
    return SF_OK;
}

static sf_result adopt_header(serving_call *self, const char *header, sf_error *error)
{
    sf_file_split split = {0};
    if (!(self->file.spec->format->flags & SF_FORMAT_DECODED)) {
        SF_TRY(copy_input(self, FROM_TEXT, header, strlen(header), &split.chunk, error));
        SF_TRY(read_header(self, &split, error));
    }
    if (!split.header || split.header_bytes != split.chunk.bytes)
        return sf_fail(error, SF_INVALID, "a header is one line, for CSV that has one");
    self->keeps_header = true;
    return SF_OK;
}

/* Leaves the records in the builder, and in the stats all that went wrong. */
static sf_result parse(serving_call *self, input_kind kind, const char *input, size_t bytes,
                       sf_error *error)
{
    sf_file_split split = {0};
    sf_parser **parser = &self->parsers[kind];
    memset(&self->stats, 0, SF_PARSE_STATS_COUNTS * sizeof(uint64_t));
    if (!*parser && !(*parser = sf_parser_new(self->schema, &self->plan->specs[kind], NULL)))
        return sf_fail_memory(error);
    SF_TRY(copy_input(self, kind, input, bytes, &split.chunk, error));
    if (kind == FROM_TEXT && bytes)
        SF_TRY(read_header(self, &split, error));
    uint64_t own_headers = split.header_bytes > 0;
    SF_TRY(sf_parser_run(*parser, &split, SIZE_MAX, self->builder, &self->stats, error));
    self->stats.headers -= sf_min(own_headers, self->stats.headers);
    return SF_OK;
}

/* ---- Records that did not come through ---- */

static bool has_skipped(const sf_parse_stats *stats)
{
    return stats->blank || stats->headers;
}

/* The stats only count such lines, so this bisects the text for the first. */
static sf_result explain_skipped(serving_call *self, const char *input, size_t bytes,
                                 sf_error *error)
{
    size_t good = 0, bad = bytes, line = 1;
    while (bad - good > 1) {
        size_t middle = good + (bad - good) / 2;
        const char *newline = memchr(input + middle - 1, '\n', bytes - middle + 1);
        sf_builder_seal(self->builder, NULL);
        SF_TRY(
            parse(self, FROM_TEXT, input, newline ? (size_t)(newline - input) + 1 : bytes, error));
        *(has_skipped(&self->stats) ? &bad : &good) = middle;
    }
    for (size_t i = 0; i < good; i++)
        line += input[i] == '\n';
    return sf_fail(error, SF_DATA,
                   "line %zu: it is blank, a title or a second header, and no record", line);
}

static sf_result check_all_came(serving_call *self, input_kind kind, const char *input,
                                size_t bytes, sf_error *error)
{
    const sf_parse_stats *stats = &self->stats;
    const char *noun = kind == FROM_TEXT ? "line" : "record";
    if (stats->bad.count) {
        const sf_bad_line *first = stats->bad.at;
        for (size_t i = 1; i < stats->bad.count; i++)
            first = stats->bad.at[i].line < first->line ? &stats->bad.at[i] : first;
        bool may_be_label = self->plan->has_all_slots && strstr(first->reason, "value is missing");
        return sf_fail(error, SF_DATA, "%s %" PRIu64 ": %s%s", noun, first->line, first->reason,
                       may_be_label
                           ? "; if the model does without it, as without a label, name the "
                             "slots that it needs"
                           : "");
    }
    if (stats->filtered || stats->no_ids)
        return sf_fail(error, SF_DATA, "%s %" PRIu64 ": it gives no record, since %s", noun,
                       stats->dropped_line,
                       stats->no_ids ? "it has no ids" : "the lists to explode are empty");
    return kind == FROM_TEXT && has_skipped(stats) ? explain_skipped(self, input, bytes, error)
                                                   : SF_OK;
}

/* ---- From the builder to the batch ---- */

/* `*block` is NULL if there are no records. */
static sf_result seal(serving_call *self, sf_block **block, sf_error *error)
{
    size_t bytes;
    SF_TRY(sf_builder_measure(self->builder, &bytes, error));
    if (!sf_vec_reserve(&self->block, bytes + SF_CACHE_LINE))
        return sf_fail_memory(error);
    char *aligned = self->block.at + -(uintptr_t)self->block.at % SF_CACHE_LINE;
    *block = bytes ? (sf_block *)aligned : NULL;
    sf_builder_seal(self->builder, *block);
    return SF_OK;
}

static sf_result pack(serving_call *self, const sf_blocks *blocks, const sf_batch **batch,
                      sf_error *error)
{
    const sf_columns *columns = &self->plan->columns;
    sf_pack_task *task = &self->task;
    uint32_t count = (uint32_t)blocks->records;
    task->selection =
        (sf_selection){.blocks = blocks, .count = count, .real = count, .order.size = count};
    SF_TRY(sf_columns_measure(columns, task, error));
    SF_TRY(sf_batch_new(count, task->table.at, (uint32_t)task->table.count, task->bytes, batch,
                        error));
    sf_result result = sf_columns_fill(columns, NULL, task, (*batch)->data, error);
    if (result != SF_OK)
        sf_batch_release(*batch);
    return result;
}

static sf_result pack_nothing(serving_call *self, const sf_batch **batch, sf_error *error)
{
    sf_blocks none;
    SF_TRY(sf_blocks_init_empty(&none, self->schema, error));
    sf_result result = pack(self, &none, batch, error);
    sf_blocks_free(&none);
    return result;
}

static sf_result make_block(serving_call *self, input_kind kind, const char *input, size_t bytes,
                            sf_block **block, sf_error *error)
{
    const sf_fit_applier *applier = &self->plan->applier;
    SF_TRY(parse(self, kind, input, bytes, error));
    SF_TRY(check_all_came(self, kind, input, bytes, error));
    SF_TRY(seal(self, block, error));
    if (!*block || !applier->fitted->count)
        return SF_OK;
    SF_TRY(sf_block_finish(*block, (sf_record_choice){0}, applier, NULL, &self->arrays,
                           self->builder, error));
    return seal(self, block, error);
}

static sf_result gather_history(serving_call *self, size_t nth, const request_events *events,
                                size_t rows, sf_error *error)
{
    const served_history *history = &self->plan->histories[nth];
    if (events->counts.count != rows)
        return sf_fail(error, SF_INVALID,
                       "history '%s' needs dicts or JSON, each of which gives one record",
                       history->config->spec.name);
    if (!sf_arrays_extend(&self->task.gathered, self->plan->columns.array_count))
        return sf_fail_memory(error);
    if (!self->of_events[nth])
        SF_TRY(serving_call_new(history->events, &self->of_events[nth], error));
    sf_block *block;
    if (make_block(self->of_events[nth], FROM_FRAMES, events->frame.at, events->frame.count, &block,
                   error) == SF_OK)
        return request_events_gather(events, history, block, self->task.gathered.fields.at, error);
    sf_error_within(error, "among the events of '%s'", history->config->spec.name);
    return error->result;
}

sf_result serving_call_run(serving_call *self, input_kind kind, const char *input, size_t bytes,
                           const request_events *events, const sf_batch **batch, sf_error *error)
{
    static const request_events none;
    sf_block *block;
    SF_TRY(make_block(self, kind, input, bytes, &block, error));
    for (size_t i = 0; i < self->plan->history_count; i++)
        SF_TRY(gather_history(self, i, events ? &events[i] : &none, block ? block->records : 0,
                              error));
    if (!block)
        return pack_nothing(self, batch, error);

    /* A set of one block needs no index on the heap. */
    static const uint32_t cells[] = {0};
    sf_block_ref refs[] = {sf_block_ref_of(block, 0), {.first = block->records}};
    refs[0].common = true;
    sf_blocks blocks = {
        .index = {refs, cells, 32}, .count = 1, .records = block->records, .layout = block};
    return pack(self, &blocks, batch, error);
}

sf_result serving_call_new(const serving_plan *plan, serving_call **out, sf_error *error)
{
    serving_call *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    const sf_schema *schema = &plan->config.dataset->schema;
    *self = (serving_call){.plan = plan,
                           .schema = schema,
                           .file.spec = &plan->specs[FROM_TEXT],
                           .builder = sf_builder_new(schema, NULL)};
    sf_result result = !self->builder ? sf_fail_memory(error)
                       : plan->header ? adopt_header(self, plan->header, error)
                                      : SF_OK;
    if (result == SF_OK)
        *out = self;
    else
        serving_call_free(self);
    return result;
}

void serving_call_free(serving_call *self)
{
    for (size_t i = 0; i < MAX_HISTORIES; i++)
        if (self->of_events[i])
            serving_call_free(self->of_events[i]);
    sf_pack_task_free(&self->task);
    sf_arrays_free(&self->arrays);
    free(self->block.at);
    sf_builder_free(self->builder);
    sf_parse_stats_free(&self->stats);
    for (size_t i = 0; i < INPUT_KINDS; i++)
        sf_parser_free(self->parsers[i]);
    forget_header(self);
    sf_chunk_buffer_free(&self->text);
    free(self);
}
