#include "daemon/pass/memory_report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "daemon/pass/eviction.h"
#include "daemon/pass/pass_internal.h"

enum {
    PASSES_NAMED = 6,
    READERS_NAMED = 4,
};

typedef struct {
    pass *pass;
    uint64_t bytes; /* with its readers' rings */
} pass_usage;

/* A load's size is not known, but it should be named. */
static pass_usage usage_of(pass *self)
{
    uint64_t bytes = self->state == PASS_LOADING ? 1 : pass_bytes(self);
    const pass_ref *each;
    LIST_FOREACH (each, &self->refs, link)
        if (each->role == PASS_READER)
            bytes += each->ring_bytes(each);
    return (pass_usage){.pass = self, .bytes = bytes};
}

static void describe_pass(FILE *out, pass_usage usage, bool may_name)
{
    const pass *self = usage.pass;
    fprintf(out, "; pass %" PRIu64 " of ", self->id);
    fprintf(out, may_name ? "'%s' " : "another dataset ", self->dataset->name);
    if (pass_can(self, REREADS_FILES))
        fprintf(out, "is %s", self->kind->mode.noun);
    else if (self->state == PASS_LOADING)
        fputs("is loading", out);
    else
        fprintf(out, "holds %s", sf_format_size(usage.bytes).text);

    size_t readers = 0;
    const pass_ref *each;
    LIST_FOREACH (each, &self->refs, link) {
        if (each->role != PASS_READER)
            continue;
        if (readers < READERS_NAMED)
            fprintf(out, "%s %d", readers ? "," : " and is read by pid", (int)each->pid);
        readers++;
    }
    if (readers > READERS_NAMED)
        fprintf(out, " and %zu more", readers - READERS_NAMED);
    if (!self->published && !readers && pass_count_refs(self, PASS_HOLD))
        fputs(" for a client's handle", out);
}

static void describe_users(FILE *out, daemon_context *daemon)
{
    const budget *each;
    BUDGET_FOREACH (each, daemon) {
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
    pass_usage largest[PASSES_NAMED + 1] = {0}; /* by insertion sort */
    pass *each;
    PASS_FOREACH (each, failed->daemon) {
        pass_usage usage = usage_of(each);
        size_t place = PASSES_NAMED;
        for (; place > 0 && largest[place - 1].bytes < usage.bytes; place--)
            largest[place] = largest[place - 1];
        largest[place] = usage;
    }

    char text[sizeof error->message] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    if (!out)
        return;
    for (size_t i = 0; i < PASSES_NAMED && largest[i].pass; i++) {
        bool is_same_dataset = strcmp(largest[i].pass->dataset->name, failed->dataset->name) == 0;
        describe_pass(out, largest[i], is_same_dataset || !discreet);
    }
    describe_users(out, failed->daemon);
    fclose(out);
    sf_error_set(error, SF_LIMIT, "%s%s", error->message, text);
}
