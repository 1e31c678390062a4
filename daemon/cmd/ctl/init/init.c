/* slotfeedctl init: samples the files, and prints the first candidate config that loads the sample.
 */
#include "daemon/cmd/ctl/init/copies.h"
#include "daemon/cmd/ctl/init/detect.h"
#include "daemon/cmd/ctl/init/foreign.h"
#include "daemon/cmd/ctl/init/listing.h"
#include "daemon/cmd/ctl/init/trial.h"

#define BATCH_SIZE 1024

/* The strictest grammar first. */
static const struct {
    detector *detect;
    const char *formats; /* that it may find */
} detectors[] = {
    {detect_arrow, " parquet arrow orc jsonl "},
    {detect_tfrecord, " tfrecord "},
    {detect_tokens, " name:value value:name libsvm libffm "},
    {detect_multislot, " multislot "},
    {detect_csv, " csv "},
    {detect_lists, " csv "},
};

/* A file that has types leaves no choice of format, and a program is about to load it anyway. */
static sf_result try_detector(detector *detect, const sample *from, guess *candidate,
                              sf_error *error)
{
    sf_result result = detect(from, candidate, error);
    if (result == SF_OK)
        return from->is_for_program && from->format ? SF_OK : try_loading(from, candidate, error);
    if (result != SF_END && !sample_needs_arrow(from))
        sf_error_within(error, "%s", from->files.at[0].path);
    return result;
}

/* If all fail, the first has the likeliest reason. Nearly anything is a list of numbers, so that
 * reading must not hide another's failure. */
static sf_result find_best(const sample *from, guess *best, sf_error *error)
{
    const char *known = text_in(best->dataset, "format");
    if (known && from->format && !sample_is(from, known))
        return sf_fail(error, SF_DATA, "%s: it is %s, and not %s", from->files.at[0].path,
                       from->format, known);
    sf_result outcome = SF_END;
    for (size_t i = 0; i < SF_COUNT(detectors); i++) {
        if (outcome != SF_END && (from->format || detectors[i].detect == detect_lists))
            break;
        if (known && !is_among(span_of(known), detectors[i].formats))
            continue;
        guess candidate = guess_copy(best);
        sf_error failure;
        sf_result result = try_detector(detectors[i].detect, from, &candidate, &failure);
        if (result == SF_OK) {
            if (outcome != SF_END)
                guess_doubt(&candidate, "it also resembles a format that fails: %s",
                            error->message);
            guess_free(best);
            *best = candidate;
            return SF_OK;
        }
        if (result != SF_END && outcome == SF_END) {
            *error = failure;
            outcome = result;
        }
        guess_free(&candidate);
    }
    if (outcome != SF_END)
        return outcome;
    if (known)
        return sf_fail(error, SF_DATA, "%s: cannot tell its slots as %s", from->files.at[0].path,
                       known);
    return sf_fail(error, SF_DATA,
                   "%s: cannot tell its format: it has no records as CSV, MultiSlot, libsvm or "
                   "named tokens",
                   from->files.at[0].path);
}

static sf_result set_command(const char *text, guess *base, sf_error *error)
{
    if (text && json_object_set_new(base->dataset, "pipe_command", json_string(text)) != 0)
        return sf_fail(error, SF_INVALID, "a config can hold only a command in UTF-8");
    return SF_OK;
}

static sf_result set_known_keys(const char *text, guess *base, sf_error *error)
{
    json_t *keys = json_loads(text ? text : "{}", JSON_REJECT_DUPLICATES, NULL);
    bool is_good =
        json_is_object(keys) && !json_object_get(keys, "files") && !json_object_get(keys, "slots");
    if (json_object_get(keys, "delimiter") || json_object_get(keys, "header") ||
        json_object_get(keys, "columns"))
        set_key(base->dataset, "format", json_string("csv"));
    exit_unless(!is_good || json_object_update(base->dataset, keys) == 0);
    json_decref(keys);
    return is_good ? SF_OK
                   : sf_fail(error, SF_INVALID,
                             "--set takes a JSON object of dataset keys, but not files or slots");
}

sf_result run_init(const invocation *call, sf_error *error)
{
    guess base = guess_new();
    sf_files files;
    sample taken = {0};
    sf_result result = list_files(call, &base, &files, error);
    if (result == SF_OK)
        result = set_command(call->pipe_command, &base, error);
    set_key(base.dataset, "batch_size", json_integer(BATCH_SIZE));
    if (result == SF_OK)
        result = set_known_keys(call->set, &base, error);
    if (result == SF_OK)
        result = sample_read(&files, base.dataset, &taken, error);
    taken.is_for_program = call->json;
    if (result == SF_OK)
        result = refuse_foreign(&taken, error);
    if (result == SF_OK)
        result = make_copies(&taken, error);
    if (result == SF_OK)
        result = find_best(&taken, &base, error);
    remove_copies(&taken); /* before a closed pipe can end the process */
    if (result == SF_OK && call->json)
        result = guess_print_json(&base, error);
    else if (result == SF_OK)
        guess_print(&base, taken.files.count, files.list.count);
    sample_free(&taken);
    sf_files_free(&files);
    guess_free(&base);
    return result;
}
