/* The public calls that are one request each. */
#include <limits.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/client.h"

static sf_result ask_for_json(sf_client *client, const Sfp__Request *request, char **json,
                              sf_error *error)
{
    sf_answer answer = SF_NO_ANSWER;
    sf_result result = sf_ask(client, request, &answer, error);
    if (result == SF_OK) {
        *json = answer.reply->json; /* from malloc, as all that protobuf-c unpacks */
        answer.reply->json = NULL;
    }
    sf_answer_free(&answer);
    return result;
}

sf_result sf_status(sf_client *client, char **json, sf_error *error)
{
    Sfp__Request request = SF_REQUEST(STATUS, .status = true);
    return ask_for_json(client, &request, json, error);
}

sf_result sf_reload(sf_client *client, sf_error *error)
{
    Sfp__Request request = SF_REQUEST(RELOAD, .reload = 0);
    return sf_ask_for_id(client, &request, &request.reload, NULL, error);
}

static sf_result request_load(sf_client *client, const sf_load_options *given, Sfp__Load load,
                              uint64_t *pass, sf_error *error)
{
    sf_load_options options = {0};
    SF_COPY_OPTIONS(&options, given);
    char directory[PATH_MAX];
    if (!options.dataset)
        return sf_fail(error, SF_INVALID, "a load needs a dataset");
    if (options.file_count && !getcwd(directory, sizeof directory))
        return sf_fail_errno(error, "cannot find the working directory");
    load.directory = options.file_count ? directory : NULL;
    load.dataset = (char *)options.dataset;
    load.files = (char **)options.files;
    load.n_files = options.file_count;
    load.has_unlisted = load.unlisted = options.unlisted;
    load.has_tolerant = load.tolerant = options.tolerant;
    Sfp__Request request = SF_REQUEST(LOAD, .load = &load);
    return sf_ask_for_id(client, &request, NULL, pass, error);
}

sf_result sf_load(sf_client *client, const sf_load_options *given, uint64_t *pass, sf_error *error)
{
    Sfp__Load load = SFP__LOAD__INIT;
    return request_load(client, given, load, pass, error);
}

sf_result sf_load_uncached(sf_client *client, const sf_load_options *given, uint64_t *pass,
                           sf_error *error)
{
    Sfp__Load load = SFP__LOAD__INIT;
    load.has_uncached = load.uncached = true;
    return request_load(client, given, load, pass, error);
}

sf_result sf_load_and_fit(sf_client *client, const sf_load_options *given, bool extend,
                          uint64_t *pass, sf_error *error)
{
    Sfp__Load load = SFP__LOAD__INIT;
    load.has_fit = load.fit = true;
    load.has_extend = load.extend = extend;
    return request_load(client, given, load, pass, error);
}

sf_result sf_pass_open_fit(sf_client *client, uint64_t pass, int *fd, sf_error *error)
{
    Sfp__Request request = SF_REQUEST(FIT, .fit = pass);
    sf_answer answer = SF_NO_ANSWER;
    sf_result result = sf_ask_until(client, &request, NULL, SF_NEVER, &answer, error);
    if (result == SF_OK) {
        *fd = answer.fd;
        answer.fd = -1;
    }
    sf_answer_free(&answer);
    return result;
}

sf_result sf_pass_find(sf_client *client, const char *dataset, uint64_t *pass, sf_error *error)
{
    Sfp__Find find = SFP__FIND__INIT;
    find.dataset = (char *)dataset;
    Sfp__Request request = SF_REQUEST(FIND, .find = &find);
    return sf_ask_for_id(client, &request, NULL, pass, error);
}

sf_result sf_pass_wait(sf_client *client, uint64_t pass, int64_t timeout_ms, sf_progress *progress,
                       sf_error *error)
{
    Sfp__Request request = SF_REQUEST(WAIT, .wait = pass);
    sf_answer answer = SF_NO_ANSWER;
    sf_result result =
        sf_ask_until(client, &request, NULL, sf_deadline(timeout_ms), &answer, error);
    const Sfp__Progress *reported = answer.reply ? answer.reply->progress : NULL;
    if (progress && reported)
        *progress = (sf_progress){.records = reported->records,
                                  .bytes = reported->bytes,
                                  .total_bytes = reported->total_bytes,
                                  .files = reported->files,
                                  .total_files = reported->total_files};
    sf_answer_free(&answer);
    return result;
}

sf_result sf_pass_describe(sf_client *client, uint64_t pass, char **json, sf_error *error)
{
    Sfp__Request request = SF_REQUEST(DESCRIBE, .describe = pass);
    return ask_for_json(client, &request, json, error);
}

sf_result sf_pass_summarize(sf_client *client, uint64_t pass, char **json, sf_error *error)
{
    Sfp__Request request =
        SF_REQUEST(DESCRIBE, .describe = pass, .has_without_files = true, .without_files = true);
    return ask_for_json(client, &request, json, error);
}

sf_result sf_pass_cancel(sf_client *client, uint64_t pass, sf_error *error)
{
    Sfp__Request request = SF_REQUEST(CANCEL, .cancel = pass);
    return sf_ask_for_id(client, &request, NULL, NULL, error);
}

sf_result sf_pass_drop(sf_client *client, uint64_t pass, sf_error *error)
{
    Sfp__Request request = SF_REQUEST(DROP, .drop = pass);
    return sf_ask_for_id(client, &request, NULL, NULL, error);
}

static sf_result release(sf_client *client, const char *dataset, uint64_t pass, bool wait,
                         sf_error *error)
{
    Sfp__Release message = SFP__RELEASE__INIT;
    message.dataset = (char *)dataset;
    message.has_pass = message.has_up_to = message.has_wait = true;
    message.pass = pass;
    message.wait = wait;
    Sfp__Request request = SF_REQUEST(RELEASE, .release = &message);
    return sf_ask_for_id(client, &request, &message.up_to, NULL, error);
}

sf_result sf_pass_release(sf_client *client, uint64_t pass, bool wait, sf_error *error)
{
    return release(client, NULL, pass, wait, error);
}

sf_result sf_release(sf_client *client, const char *dataset, bool wait, sf_error *error)
{
    return release(client, dataset, 0, wait, error);
}
