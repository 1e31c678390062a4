#include "daemon/pass/memory_report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "daemon/pass/eviction.h"
#include "daemon/reader/reader.h"

enum {
    PASSES_NAMED = 6,
    READERS_NAMED = 4,
};

typedef struct {
    pass *pass;
    uint64_t bytes; /* with its readers' rings */
} holder;

static uint64_t weigh(pass *self)
{
    uint64_t bytes = pass_bytes(self);
    for (reader *each = self->daemon->readers; each; each = each->next)
        bytes += each->pass == self ? reader_counts(each).ring_bytes : 0;
    return bytes;
}

static void describe(FILE *out, holder found, bool may_name)
{
    const pass *self = found.pass;
    fprintf(out, "; pass %" PRIu64 " of ", self->id);
    fprintf(out, may_name ? "'%s' " : "another dataset ", self->dataset->name);
    if (self->state == PASS_LOADING || self->stream)
        fputs(self->stream ? "is a stream" : "is loading", out);
    else
        fprintf(out, "holds %s", sf_format_size(found.bytes).text);
    size_t named = 0;
    for (const reader *each = self->daemon->readers; each && named < READERS_NAMED;
         each = each->next)
        if (each->pass == self)
            fprintf(out, "%s %d", named++ ? "," : " and is read by pid", (int)each->pid);
    if (named < self->readers)
        fprintf(out, " and %zu more", self->readers - named);
    if (!self->listed && !self->readers && self->holds)
        fputs(" for a client's handle", out);
}

static void describe_users(FILE *out, daemon_state *daemon)
{
    for (const budget *each = daemon->budgets; each; each = each->next) {
        uint64_t bytes =
            each->is_owners ? 0 : budget_used(each->pool) + eviction_kept_bytes(daemon, each);
        if (bytes)
            fprintf(out, "; uid %u uses %s, which user_memory_limit bounds", each->uid,
                    sf_format_size(bytes).text);
    }
}

void memory_report_append(const pass *failed, bool discreet, sf_error *error)
{
    if (!sf_pool_refused(error))
        return;
    holder largest[PASSES_NAMED + 1] = {0};
    for (pass *each = failed->daemon->passes; each; each = each->next) {
        holder found = {each, each->state == PASS_LOADING ? 1 : weigh(each)};
        size_t place = PASSES_NAMED;
        for (; place > 0 && largest[place - 1].bytes < found.bytes; place--)
            largest[place] = largest[place - 1];
        largest[place] = found;
    }
    char text[sizeof error->message] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    if (!out)
        return;
    for (size_t i = 0; i < PASSES_NAMED && largest[i].pass; i++)
        describe(out, largest[i],
                 !discreet || strcmp(largest[i].pass->dataset->name, failed->dataset->name) == 0);
    describe_users(out, failed->daemon);
    fclose(out);
    sf_error_set(error, SF_LIMIT, "%s%s", error->message, text);
}
