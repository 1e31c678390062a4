/* This process serves one file and then exits, so it frees nothing, and any failure ends it. */
#include "daemon/cmd/slotfeedd/plugin_host.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "block/digest.h"
#include "daemon/config/plugin_command.h"
#include "format/lines.h"
#include "format/plugin/plugin.h"
#include "slotfeed_plugin.h"
#include "source/process.h"

#define FRAME_BYTES (256 * SF_KIB)
#define READ_BYTES (64 * SF_KIB)
#define LINGER_NS (100 * SF_MILLISECOND)

typedef struct {
    sf_plugin_host public;
    sf_schema schema;
    FILE *out;
    bool by_file;

    /* Records that are not yet in the builder: with parse_line, the current line's. */
    sf_bytes *values;         /* by field, record after record */
    SF_VEC(uint32_t) lengths; /* by record, then by field; the last record is the open one */
    sf_span *spans;

    sf_builder *builder;
    sf_parse_stats stats;
    size_t unsent_bytes;
    uint64_t sent_at;
    sf_bytes block;

    sf_plugin_bookmark reached, resume; /* nothing is sent until `reached` has come to `resume` */
    bool is_skipping;

    sf_growth_hook growth_hook;
    size_t credit; /* bytes that the daemon has granted, and that are not yet in use */
} host;

static _Noreturn void fail(const char *reason)
{
    fflush(stdout);
    fprintf(stderr, "%s\n", reason);
    _exit(EXIT_FAILURE);
}

static void fail_if(const char *reason)
{
    if (reason)
        fail(reason);
}

static void need(bool memory)
{
    fail_if(memory ? NULL : "out of memory");
}

/* The daemon answers once it has the memory, and kills this process if it never will. */
static bool charge(sf_growth_hook *growth_hook, size_t bytes)
{
    host *self = SF_CONTAINER_OF(growth_hook, host, growth_hook);
    if (bytes > self->credit) {
        uint64_t more = sf_round_up(bytes - self->credit, SF_MIB);
        char granted;
        if (write(SF_MEMORY_FD, &more, sizeof more) < 0 ||
            TEMP_FAILURE_RETRY(read(SF_MEMORY_FD, &granted, 1)) != 1)
            return false;
        self->credit += more;
    }
    self->credit -= bytes;
    return true;
}

static void write_frame(const host *self, sf_plugin_frame header)
{
    header.magic = SF_PLUGIN_FRAME_MAGIC;
    fwrite(&header, sizeof header, 1, self->out);
    for (size_t i = 0; i < header.bad_lines; i++)
        fwrite(&self->stats.bad.at[i], sizeof(sf_bad_line), 1, self->out);
    fwrite(self->block.at, 1, sf_round_up(header.block_bytes, 8), self->out);
    fail_if(fflush(self->out) == 0 && !ferror(self->out) ? NULL : "cannot write to the daemon");
}

/* While skipping, frames are empty, and show only that the process has not stalled. */
static void send_frame(host *self)
{
    const sf_parse_stats *stats = &self->stats;
    size_t bytes;
    sf_error error;
    fail_if(sf_builder_measure(self->builder, &bytes, &error) == SF_OK ? NULL : error.message);
    need(sf_vec_reserve(&self->block, bytes + 8));
    sf_block *block = bytes ? (sf_block *)self->block.at : NULL;
    sf_builder_seal(self->builder, block);
    if (block)
        self->reached.digest = sf_digest_join(self->reached.digest, block->digest, block->records);
    sf_plugin_frame header = {.bad_lines = (uint32_t)stats->bad.count,
                              .block_bytes = bytes,
                              .bytes = stats->bytes,
                              .lines = stats->lines,
                              .blank = stats->blank,
                              .rejected = stats->rejected,
                              .bookmark = self->reached};
    write_frame(self, self->is_skipping ? (sf_plugin_frame){.bookmark = self->resume} : header);
    sf_parse_stats_free(&self->stats);
    self->unsent_bytes = 0;
    self->sent_at = sf_now_ns();
}

static _Noreturn void fail_to_resume(void)
{
    fail("a retry's records differ from those that were already served, so it cannot go on from "
         "there");
}

/* After each record, and each line. */
static void stop_skipping_if_due(host *self)
{
    if (!self->is_skipping || self->reached.lines < self->resume.lines ||
        self->reached.records < self->resume.records)
        return;
    send_frame(self);
    if (memcmp(&self->reached, &self->resume, sizeof self->resume) != 0)
        fail_to_resume();
    self->is_skipping = false;
}

static void count_line(host *self)
{
    self->stats.lines++;
    self->reached.lines++;
}

static void open_record(host *self)
{
    size_t fields = self->schema.field_count;
    need(sf_vec_reserve(&self->lengths, fields));
    memset(self->lengths.at + self->lengths.count, 0, fields * sizeof(uint32_t));
    self->lengths.count += fields;
}

/* Checks the records that have been ended and, with `keep`, builds them. */
static sf_result walk_records(host *self, bool keep, sf_error *why)
{
    const sf_schema *schema = &self->schema;
    size_t fields = schema->field_count;
    for (size_t field = 0; field < fields; field++)
        self->spans[field] =
            (sf_span){self->values[field].at, 0, sf_value_bytes(schema->by_field[field]->kind)};
    for (size_t first = 0; first + fields < self->lengths.count; first += fields) {
        for (size_t field = 0; field < fields; field++) {
            sf_span *span = &self->spans[field];
            span->at += (size_t)span->length * span->value_bytes;
            span->length = self->lengths.at[first + field];
            if (!keep)
                SF_TRY(sf_check_span(schema->by_field[field], *span, why));
        }
        if (!keep)
            continue;
        sf_reservation reserved;
        size_t values = sf_spans_total(self->spans, schema->field_count);
        need(sf_builder_reserve(self->builder, 1, values, values, &reserved));
        sf_spans_copy(self->spans, schema->fields, &reserved);
        sf_builder_commit(self->builder, 1);
        self->unsent_bytes += (values + fields) * sizeof(uint64_t);
        self->reached.records++;
        stop_skipping_if_due(self);
        if (self->unsent_bytes >= FRAME_BYTES)
            send_frame(self);
    }
    return SF_OK;
}

/* A line's records are kept or dropped together. By file, each record stands for a line. */
static void end_line(host *self, const char *failure)
{
    sf_error why;
    size_t fields = self->schema.field_count;
    for (size_t field = 0; !failure && field < fields; field++)
        if (self->lengths.at[self->lengths.count - fields + field])
            failure = "the plug-in added values and did not end their record";
    if (!failure && walk_records(self, false, &why) != SF_OK)
        failure = why.message;
    count_line(self);
    if (failure)
        need(sf_parse_stats_reject(&self->stats, self->stats.lines, failure));
    else
        walk_records(self, true, &why);
    for (size_t field = 0; field < fields; field++)
        self->values[field].count = 0;
    self->lengths.count = 0;
    open_record(self);
    stop_skipping_if_due(self);
    if (sf_now_ns() - self->sent_at >= LINGER_NS)
        send_frame(self);
}

/* ---- What the plug-in calls ---- */

static void add(sf_plugin_host *public, size_t number, const void *values, size_t count)
{
    host *self = SF_CONTAINER_OF(public, host, public);
    fail_if(number < public->slot_count ? NULL : "the plug-in named a slot that does not exist");
    const sf_slot *slot = &self->schema.slots.at[number];
    if (!slot->used || count == 0)
        return;
    sf_bytes *kept = &self->values[slot->field];
    size_t bytes = count * sf_value_bytes(slot->kind);
    fail_if(count <= SF_MAX_LINE_BYTES && kept->count <= SF_MAX_LINE_BYTES
                ? NULL
                : "the plug-in made more than 64 MiB of one line");
    need(sf_vec_reserve(kept, bytes));
    memcpy(kept->at + kept->count, values, bytes);
    kept->count += bytes;
    self->lengths.at[self->lengths.count - self->schema.field_count + slot->field] +=
        (uint32_t)count;
}

static void end_record(sf_plugin_host *public)
{
    host *self = SF_CONTAINER_OF(public, host, public);
    open_record(self);
    if (self->by_file)
        end_line(self, NULL);
}

static size_t read_bytes(sf_plugin_host *public, void *bytes, size_t count)
{
    size_t got = fread(bytes, 1, count, stdin);
    SF_CONTAINER_OF(public, host, public)->stats.bytes += got;
    return got;
}

static void reject(sf_plugin_host *public, const char *reason)
{
    end_line(SF_CONTAINER_OF(public, host, public), reason ? reason : "the plug-in rejected it");
}

/* ---- The process ---- */

/* There is room for a NUL after the text. */
static void parse_line(host *self, const sf_plugin *plugin, char *text, size_t bytes)
{
    self->stats.bytes += bytes;
    sf_line trimmed = sf_line_trim(text, text + bytes);
    if (trimmed.start == trimmed.end) {
        count_line(self);
        self->stats.blank++;
        stop_skipping_if_due(self);
        return;
    }
    /* Tabs at either end may be empty cells, so only a byte order mark and the line ending go. */
    bool is_marked = bytes >= 3 && memcmp(text, SF_BYTE_ORDER_MARK, 3) == 0;
    char *line = text + (is_marked ? 3 : 0), *end = text + bytes;
    while (end[-1] == '\n' || end[-1] == '\r')
        end--;
    *end = '\0';
    end_line(self, plugin->parse_line(&self->public, line, (size_t)(end - line)));
}

/* Not getline, which would grow without asking. */
static void parse_lines(host *self, const sf_plugin *plugin)
{
    sf_bytes text = {.growth_hook = &self->growth_hook};
    for (;;) {
        need(sf_vec_reserve(&text, READ_BYTES + 1));
        ssize_t got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, text.at + text.count, READ_BYTES));
        fail_if(got >= 0 ? NULL : "cannot read the file");
        if (got == 0)
            break;
        char *line = text.at, *unseen = text.at + text.count, *end = unseen + got;
        for (char *newline; (newline = memchr(unseen, '\n', (size_t)(end - unseen)));) {
            parse_line(self, plugin, line, (size_t)(newline + 1 - line));
            line = unseen = newline + 1;
        }
        text.count = (size_t)(end - line);
        memmove(text.at, line, text.count);
    }
    if (text.count)
        parse_line(self, plugin, text.at, text.count);
    free(text.at);
}

static const sf_plugin *load_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    const sf_plugin *plugin = library ? dlsym(library, "slotfeed_plugin") : NULL;
    if (!plugin)
        fail(dlerror());
    fail_if(plugin->version >= 1 && plugin->version <= SF_PLUGIN_VERSION
                ? NULL
                : "the plug-in was built for a later version of slotfeed");
    fail_if(!plugin->parse_line != !plugin->parse_file
                ? NULL
                : "the plug-in must define one of parse_line and parse_file");
    return plugin;
}

static void prepare(host *self, char **words)
{
    sf_error error;
    fail_if(plugin_schema(words + 2, &self->schema, &error) == SF_OK ? NULL : error.message);
    const sf_schema *schema = &self->schema;
    sf_plugin_slot *slots = calloc(schema->slots.count, sizeof *slots);
    self->values = calloc(schema->field_count, sizeof *self->values);
    self->spans = calloc(schema->field_count, sizeof *self->spans);
    self->builder = sf_builder_new(schema, &self->growth_hook);
    need(slots && self->values && self->spans && self->builder);
    self->growth_hook.charge = charge;
    self->credit = SF_HELPER_BYTES;
    self->lengths.growth_hook = self->block.growth_hook = &self->growth_hook;
    for (size_t field = 0; field < schema->field_count; field++)
        self->values[field].growth_hook = &self->growth_hook;
    for (size_t i = 0; i < schema->slots.count; i++) {
        const sf_slot *slot = &schema->slots.at[i];
        slots[i] = (sf_plugin_slot){slot->name, slot->kind, slot->dense ? slot->width : 0};
    }
    self->public = (sf_plugin_host){.version = SF_PLUGIN_VERSION,
                                    .path = getenv("SLOTFEED_FILE"),
                                    .options = words[1],
                                    .slots = slots,
                                    .slot_count = schema->slots.count,
                                    .add = add,
                                    .end_record = end_record,
                                    .read = read_bytes,
                                    .reject = reject};
    open_record(self);
    self->out = fdopen(dup(STDOUT_FILENO), "w");
    need(self->out && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0);
}

static void read_bookmark(host *self)
{
    char *text = getenv(SF_BOOKMARK_VARIABLE);
    uint64_t *parts[] = {&self->resume.lines, &self->resume.records, &self->resume.digest};
    for (size_t i = 0; text && i < SF_COUNT(parts); i++)
        *parts[i] = strtoull(text + (*text == ','), &text, 10);
    self->is_skipping = self->resume.lines > 0;
}

int plugin_host_main(char **words)
{
    static host self;
    read_bookmark(&self);
    prepare(&self, words);
    const sf_plugin *plugin = load_library(words[0]);
    self.by_file = plugin->parse_file != NULL;
    if (!self.by_file) /* so that a header which `start` reads takes no lines with it */
        setvbuf(stdin, NULL, _IONBF, 0);
    fail_if(plugin->start ? plugin->start(&self.public) : NULL);
    if (plugin->parse_file)
        fail_if(plugin->parse_file(&self.public));
    else
        parse_lines(&self, plugin);
    fail_if(ferror(stdin) ? "cannot read the file" : NULL);
    if (self.is_skipping)
        fail_to_resume();
    send_frame(&self);
    fflush(stdout);
    _exit(SF_PLUGIN_DONE);
}
