/* load, fit, export, cancel, release and reload. */
#include <stdio.h>
#include <string.h>

#include "daemon/cmd/ctl/ctl.h"

sf_result run_load(const invocation *call, sf_error *error)
{
    uint64_t pass;
    json_t *description;
    SF_TRY(start_load(call, (sf_load_options){0}, &pass, error));
    if (call->no_wait) {
        printf("pass %llu is loading\n", (unsigned long long)pass);
        return SF_OK;
    }
    SF_TRY(wait_for_pass(call, pass, error));
    SF_TRY(summarize_pass(call, pass, &description, error));
    if (is_stream(description))
        printf("pass %llu streams %llu files\n", number_in(description, "id"),
               number_in(description, "file_count"));
    else
        printf("pass %llu: %llu records from %llu files in %.2f s; %llu bad lines skipped\n",
               number_in(description, "id"), number_in(description, "records"),
               number_in(description, "file_count"), real_in(description, "load_seconds"),
               number_in(description, "rejected"));
    bool outdated = json_is_true(json_object_get(description, "outdated"));
    json_decref(description);
    return outdated ? sf_fail(error, SF_CANCELLED,
                              "a reload changed the dataset meanwhile, so this pass does not "
                              "serve: load again")
                    : SF_OK;
}

sf_result run_fit(const invocation *call, sf_error *error)
{
    sf_load_options options = {.struct_size = sizeof options,
                               .dataset = call->dataset,
                               .files = (const char *const *)call->files,
                               .file_count = call->file_count};
    uint64_t pass;
    json_t *description, *slot;
    size_t i;
    SF_TRY(sf_load_and_fit(call->client, &options, call->extend, &pass, error));
    SF_TRY(wait_for_pass(call, pass, error));
    SF_TRY(summarize_pass(call, pass, &description, error));
    const json_t *fit = json_object_get(description, "fit");
    const char *file = json_string_value(json_object_get(fit, "file"));
    printf("fitted on %llu records in all, in %.2f s\n", number_in(fit, "records"),
           real_in(description, "load_seconds"));
    json_array_foreach (json_object_get(description, "slots"), i, slot)
        if (json_object_get(slot, "vocabulary"))
            printf("  %s: ids up to %s\n", escape_name(text_in(slot, "name")).text,
                   text_in(slot, "max_id"));
    sf_result result = SF_OK;
    if (file)
        printf("saved as %s\n", file);
    else if (call->is_private)
        result =
            sf_fail(error, SF_INVALID,
                    "the fit ends with this command: give the dataset \"fit\": {\"file\": ...}");
    json_decref(description);
    return result;
}

sf_result run_export(const invocation *call, sf_error *error)
{
    invocation without_files = *call;
    without_files.file_count = 0;
    uint64_t pass;
    SF_TRY(find_or_load_pass(&without_files, &pass, error));
    SF_TRY(sf_pass_export(call->client, pass, call->files[0], error));
    printf("exported pass %llu to %s\n", (unsigned long long)pass, call->files[0]);
    return SF_OK;
}

sf_result run_cancel(const invocation *call, sf_error *error)
{
    json_t *status, *pass;
    size_t i, cancelled = 0;
    SF_TRY(fetch_status(call, &status, error));
    sf_result result = require_dataset(call, status, error);
    json_array_foreach (json_object_get(status, "passes"), i, pass) {
        if (result == SF_OK && strcmp(text_in(pass, "dataset"), call->dataset) == 0 &&
            strcmp(text_in(pass, "state"), "loading") == 0) {
            result = sf_pass_cancel(call->client, number_in(pass, "id"), error);
            cancelled++;
        }
    }
    json_decref(status);
    if (result == SF_OK)
        printf("cancelled %zu loads\n", cancelled);
    return result;
}

sf_result run_release(const invocation *call, sf_error *error)
{
    return sf_release(call->client, call->dataset, call->wait, error);
}

sf_result run_reload(const invocation *call, sf_error *error)
{
    SF_TRY(sf_reload(call->client, error));
    puts("reloaded");
    return SF_OK;
}
