/* slotfeedctl init: samples the files, and prints the first candidate config that loads the sample.
 */
#include "daemon/cmd/ctl/init/copies.h"
#include "daemon/cmd/ctl/init/detect.h"
#include "daemon/cmd/ctl/init/foreign.h"
#include "daemon/cmd/ctl/init/listing.h"
#include "daemon/cmd/ctl/init/trial.h"

#define BATCH_SIZE 1024

/* The strictest grammar first. */
static detector *const detectors[] = {detect_arrow,     detect_tfrecord, detect_tokens,
                                      detect_multislot, detect_csv,      detect_lists};

static sf_result try_detector(detector *detect, const sample *from, guess *candidate,
                              sf_error *error)
{
    sf_result result = detect(from, candidate, error);
    if (result == SF_OK)
        return try_loading(from, candidate, error);
    if (result != SF_END && !sample_needs_arrow(from))
        sf_error_within(error, "%s", from->files.at[0].path);
    return result;
}

/* If all fail, the first has the likeliest reason. Nearly anything is a list of numbers, so that
 * reading must not hide another's failure. */
static sf_result find_best(const sample *from, guess *best, sf_error *error)
{
    sf_result outcome = SF_END;
    for (size_t i = 0; i < SF_COUNT(detectors); i++) {
        if (outcome != SF_END && (from->format || detectors[i] == detect_lists))
            break;
        guess candidate = guess_copy(best);
        sf_error failure;
        sf_result result = try_detector(detectors[i], from, &candidate, &failure);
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
        result = sample_read(&files, base.dataset, &taken, error);
    if (result == SF_OK)
        result = refuse_foreign(&taken, error);
    if (result == SF_OK)
        result = make_copies(&taken, error);
    if (result == SF_OK)
        result = find_best(&taken, &base, error);
    remove_copies(&taken); /* before a closed pipe can end the process */
    if (result == SF_OK)
        guess_print(&base, taken.files.count, files.list.count);
    sample_free(&taken);
    sf_files_free(&files);
    guess_free(&base);
    return result;
}
