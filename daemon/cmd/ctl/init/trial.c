#include "daemon/cmd/ctl/init/trial.h"

#include "daemon/cmd/ctl/ctl.h"

enum {
    RECORDS_FOR_A_BAD_LINE = 20,
    POLL_MS = 10,
};

typedef struct {
    invocation call;
    uint64_t records, rejected, unknown_tokens;
    sf_error first_bad;
} trial;

/* The daemon knows the file by another name, which starts its message. */
static sf_result fail_as(const char *path, const char *loaded, const char *message, sf_error *error)
{
    if (strncmp(message, loaded, strlen(loaded)) != 0)
        return sf_fail(error, SF_DATA, "%s: %s", path, message);
    return sf_fail(error, SF_DATA, "%s%s", path, message + strlen(loaded));
}

static sf_result add_outcome(trial *self, const json_t *pass, const char *path, const char *loaded,
                             sf_error *error)
{
    const json_t *file = json_array_get(json_object_get(pass, "files"), 0);
    const json_t *bad = json_array_get(json_object_get(file, "bad_lines"), 0);
    if (bad && !self->rejected)
        sf_error_set(&self->first_bad, SF_DATA, "%s:%llu: %s", path, number_in(bad, "line"),
                     text_in(bad, "reason"));
    self->records += number_in(pass, "records");
    self->rejected += number_in(pass, "rejected");
    self->unknown_tokens += number_in(pass, "unknown_tokens");
    const char *failure = text_in(pass, "error");
    bool has_no_records = failure && strncmp(failure, "no records", 10) == 0; /* one part may not */
    return failure && !has_no_records ? fail_as(path, loaded, failure, error) : SF_OK;
}

/* Stops once it has `enough` records. */
static sf_result load(trial *self, const char *path, const char *loaded, uint64_t enough,
                      sf_error *error)
{
    uint64_t pass;
    self->call.files = (char **)&loaded;
    self->call.file_count = 1;
    sf_result result = start_load(&self->call, (sf_load_options){.tolerant = true}, &pass, error);
    self->call.files = NULL;
    SF_TRY(result);
    sf_progress now = {0};
    while (sf_pass_wait(self->call.client, pass, POLL_MS, &now, error) == SF_PENDING &&
           now.records < enough) {
    }
    json_t *description;
    SF_TRY(describe_pass(&self->call, pass, &description, error));
    result = add_outcome(self, description, path, loaded, error);
    json_decref(description);
    return result == SF_OK ? sf_pass_drop(self->call.client, pass, error) : result;
}

static sf_result start(const guess *candidate, sf_client **client, sf_error *error)
{
    json_t *dataset = or_exit(json_copy(candidate->dataset));
    json_object_del(dataset, "pipe_command"); /* which the sample has been through */
    json_t *config = or_exit(json_pack("{si s{so}}", "threads", 2, "datasets", "data", dataset));
    char *text = or_exit(json_dumps(config, 0));
    sf_result result = start_private_daemon(
        (sf_start_options){.config_json = text, .no_load = true}, NULL, client, error);
    free(text);
    json_decref(config);
    return result;
}

static sf_result judge(const trial *self, const sample *from, guess *candidate, sf_error *error)
{
    if (self->rejected * RECORDS_FOR_A_BAD_LINE > self->records) {
        *error = self->first_bad;
        return SF_DATA;
    }
    if (!self->records)
        return sf_fail(error, SF_DATA, "%s: it has no records", from->files.at[0].path);
    if (self->rejected) {
        set_key(candidate->dataset, "max_bad_lines", json_integer((json_int_t)self->rejected));
        guess_doubt(candidate,
                    "\"max_bad_lines\" skips the sample's %llu bad line%s. The first: %s",
                    (unsigned long long)self->rejected, self->rejected == 1 ? "" : "s",
                    self->first_bad.message);
    }
    if (self->unknown_tokens)
        guess_doubt(candidate, "no slot reads %llu of the sample's tokens or features",
                    (unsigned long long)self->unknown_tokens);
    return SF_OK;
}

sf_result try_loading(const sample *from, guess *candidate, sf_error *error)
{
    trial self = {.call.dataset = "data"};
    sf_result result = start(candidate, &self.call.client, error);
    for (size_t i = 0; result == SF_OK && i < from->files.count; i++) {
        const file_sample *file = &from->files.at[i];
        result = load(&self, file->path, file->copy ? file->copy : file->path,
                      sample_is_columnar(from) ? candidate->records : UINT64_MAX, error);
    }
    sf_disconnect(self.call.client);
    return result == SF_OK ? judge(&self, from, candidate, error) : result;
}
