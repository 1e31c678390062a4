/* load, release and reload. */
#include <stdio.h>

#include "ctl.h"

sf_result run_load(const invocation *call, sf_error *error)
{
    uint64_t pass;
    json_t *facts;
    SF_TRY(start_load(call, (sf_load_options){0}, &pass, error));
    if (call->no_wait) {
        printf("pass %llu is loading\n", (unsigned long long)pass);
        return SF_OK;
    }
    SF_TRY(wait_for_pass(call, pass, error));
    SF_TRY(describe_pass(call, pass, &facts, error));
    if (is_stream(facts))
        printf("pass %llu streams %llu files\n", number_in(facts, "id"),
               number_in(facts, "file_count"));
    else
        printf("pass %llu: %llu records from %llu files in %.2f s; %llu bad lines skipped\n",
               number_in(facts, "id"), number_in(facts, "records"), number_in(facts, "file_count"),
               real_in(facts, "load_seconds"), number_in(facts, "rejected"));
    json_decref(facts);
    return SF_OK;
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
