/* vocabulary: prints a slot's tokens, with their ids and counts. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "daemon/cmd/ctl/fits.h"

static sf_result print_tokens(slot_fit vocabulary, sf_error *error)
{
    sf_bytes escaped = {0};
    uint64_t nth = 0;
    for (; nth < vocabulary.entry->count; nth++) {
        sf_fit_token token = sf_fit_token_at(vocabulary.fit, vocabulary.entry, nth);
        token_digits digits;
        size_t bytes;
        const char *text = token_text(token, digits, &bytes);
        if (!sf_vec_reserve(&escaped, 4 * bytes + 8))
            break;
        printf("%" PRIu64 "\t%" PRIu64 "\t%s\n", nth + SF_FIRST_TOKEN_ID, token.count,
               sf_escape(escaped.at, escaped.capacity, text, bytes));
    }
    free(escaped.at);
    return nth == vocabulary.entry->count ? SF_OK : sf_fail_memory(error);
}

static sf_result print_vocabulary(fit_set *fits, uint64_t pass, const json_t *columns,
                                  const char *name, sf_error *error)
{
    char names[512] = "";
    size_t i;
    const json_t *slot;
    json_array_foreach (columns, i, slot) {
        if (!text_in(slot, "vocabulary"))
            continue;
        if (strcmp(text_in(slot, "name"), name) == 0) {
            slot_fit vocabulary;
            SF_TRY(fit_set_find(fits, pass, slot, &vocabulary, error));
            return print_tokens(vocabulary, error);
        }
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "",
                 text_in(slot, "name"));
    }
    return sf_fail(error, SF_NOT_FOUND, "'%s' has no vocabulary; these do: %s", name,
                   *names ? names : "none");
}

sf_result run_vocabulary(const invocation *call, sf_error *error)
{
    const char *name = call->files[0];
    invocation load = *call;
    load.file_count = 0;
    uint64_t pass;
    json_t *description, *columns = NULL;
    SF_TRY(find_or_load_pass(&load, &pass, error));
    SF_TRY(summarize_pass(call, pass, &description, error));

    /* Only a reader knows the joined columns. */
    bool may_be_joined =
        strchr(name, '.') && json_array_size(json_object_get(description, "joins"));
    sf_reader_options options = options_for_scan(description);
    sf_reader *reader = NULL;
    fit_set fits = {.client = call->client};
    sf_result result =
        may_be_joined ? sf_reader_open(call->client, &options, &reader, error) : SF_OK;
    if (result == SF_OK)
        result = describe_columns(description, reader, &columns, error);
    if (result == SF_OK)
        result = print_vocabulary(&fits, pass, columns, name, error);
    if (reader)
        sf_reader_close(reader);
    fit_set_free(&fits);
    json_decref(columns);
    json_decref(description);
    return result;
}
