/* profile: chooses the parts that the command line names, reads them, and prints the report. */
#include <string.h>

#include "daemon/cmd/ctl/profile/load_counts.h"
#include "daemon/cmd/ctl/profile/page.h"
#include "daemon/cmd/ctl/profile/report.h"
#include "daemon/cmd/ctl/profile/terminal.h"
#include "feature/split.h"

typedef struct {
    invocation call; /* with this dataset and its files */
    const char *split;
} operand;

typedef struct {
    const invocation *call;
    json_t *status;
    fit_set fits;
    sf_pool *pool;
    part parts[SF_MAX_SPLITS];
    size_t count;
    const part *reference;
} profile;

/* DATASET or DATASET:SPLIT. False if the text names no dataset. */
static bool parse_operand(const profile *self, const char *text, operand *out)
{
    json_t *datasets = json_object_get(self->status, "datasets"), *unused;
    const char *name;
    *out = (operand){*self->call, self->call->reader.split};
    out->call.dataset = text;
    out->call.file_count = 0;
    if (json_object_get(datasets, text))
        return true;
    json_object_foreach (datasets, name, unused) {
        if (strncmp(text, name, strlen(name)) == 0 && text[strlen(name)] == ':') {
            out->call.dataset = name;
            out->split = text + strlen(name) + 1;
            return true;
        }
    }
    return false;
}

/* The caller drops `*pass`, even after a failure. */
static sf_result open_pass(const profile *self, const operand *of, json_t **pass, sf_error *error)
{
    uint64_t id;
    SF_TRY(require_dataset(&of->call, self->status, error));
    SF_TRY(find_or_load_finite_pass(&of->call, &id, error));
    SF_TRY(summarize_pass(&of->call, id, pass, error));
    if (json_object_get(*pass, "graph"))
        return sf_fail(error, SF_INVALID, "'%s' is a graph, which has no records to profile",
                       of->call.dataset);
    return SF_OK;
}

/* Files on the command line show in the name only where it would be unclear without. */
static sf_result add_part(profile *self, json_t *pass, const char *split, bool names_files,
                          sf_error *error)
{
    part *added = &self->parts[self->count++];
    added->pass = json_incref(pass);
    if (split && !(added->split = string_of_bytes(split, strlen(split))))
        return sf_fail_memory(error);
    added->name = json_sprintf("%s%s%s%s", text_in(pass, "dataset"), split ? ":" : "",
                               split ? json_string_value(added->split) : "",
                               names_files ? " (given files)" : "");
    if (!added->name)
        return sf_fail_memory(error);
    if (self->count > 1 && json_equal(added->name, self->parts[0].name))
        return sf_fail(error, SF_INVALID, "'%s' would be compared with itself",
                       json_string_value(added->name));
    return part_read(added, self->call, &self->fits, self->pool, error);
}

/* The fitted split, or else the largest. */
static const part *choose_reference(const profile *self)
{
    const char *fitted = text_in(json_object_get(self->parts[0].pass, "fit"), "split");
    const part *largest = self->parts;
    for (const part *each = self->parts; each < self->parts + self->count; each++) {
        if (fitted && each->records && strcmp(json_string_value(each->split), fitted) == 0)
            return each;
        largest = each->records > largest->records ? each : largest;
    }
    return largest;
}

static sf_result add_splits(profile *self, json_t *pass, const char *only, sf_error *error)
{
    json_t *splits = json_object_get(pass, "splits"), *size;
    const char *name;
    if (only || !json_object_size(splits)) {
        SF_TRY(add_part(self, pass, only, false, error));
    } else {
        json_object_foreach (splits, name, size)
            SF_TRY(add_part(self, pass, name, false, error));
    }
    self->reference = self->count > 1 ? choose_reference(self) : NULL;
    return share_load_counts(self->parts, self->count, error);
}

static sf_result add_pair(profile *self, json_t *pass, const operand *first, const operand *second,
                          sf_error *error)
{
    bool is_same_pass =
        !first->call.file_count && strcmp(first->call.dataset, second->call.dataset) == 0;
    json_t *other = is_same_pass ? json_incref(pass) : NULL;
    sf_result result = other ? SF_OK : open_pass(self, second, &other, error);
    if (result == SF_OK)
        result = add_part(self, pass, first->split, first->call.file_count, error);
    if (result == SF_OK)
        result = add_part(self, other, second->split, false, error);
    json_decref(other);
    SF_TRY(result);
    self->reference = &self->parts[1];
    if (is_same_pass && first->split && second->split)
        return share_load_counts(self->parts, 2, error);
    SF_TRY(share_load_counts(&self->parts[0], 1, error));
    return share_load_counts(&self->parts[1], 1, error);
}

static sf_result read_parts(profile *self, sf_error *error)
{
    const invocation *call = self->call;
    operand first, second;
    parse_operand(self, call->dataset, &first);
    bool is_pair =
        !call->against && call->file_count == 1 && parse_operand(self, call->files[0], &second);
    first.call.file_count = is_pair ? 0 : call->file_count;
    if (call->against)
        parse_operand(self, call->against, &second);
    json_t *pass = NULL;
    sf_result result = open_pass(self, &first, &pass, error);
    if (result == SF_OK)
        result = is_pair || call->against ? add_pair(self, pass, &first, &second, error)
                                          : add_splits(self, pass, first.split, error);
    json_decref(pass);
    return result;
}

static sf_result print_profile(profile *self, sf_error *error)
{
    SF_TRY(fetch_status(self->call, &self->status, error));
    SF_TRY(read_parts(self, error));
    json_t *report;
    sf_result result = report_make(self->parts, self->count, self->reference, &report, error);
    if (result == SF_OK && self->call->json)
        result =
            print_json(report, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15), error);
    else if (result == SF_OK)
        (self->call->html ? print_page : print_for_terminal)(report);
    json_decref(report);
    return result;
}

sf_result run_profile(const invocation *call, sf_error *error)
{
    profile self = {.call = call, .fits.client = call->client, .pool = sf_pool_new(UINT64_MAX, 0)};
    if (!self.pool)
        return sf_fail_memory(error);
    sf_result result = print_profile(&self, error);
    for (size_t i = 0; i < self.count; i++)
        part_free(&self.parts[i]);
    fit_set_free(&self.fits);
    sf_pool_free(self.pool);
    json_decref(self.status);
    return result;
}
