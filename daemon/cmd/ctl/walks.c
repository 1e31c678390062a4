/* walks: prints a line for each walk of a graph's epoch. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "daemon/cmd/ctl/ctl.h"

/* `*padded_to` is 0, or the row's length in Paddle's dump. */
static sf_result print_walks(const sf_batch *served, void *padded_to, sf_error *error)
{
    const sf_batch *batch;
    SF_TRY(sf_batch_to_host(served, &batch, error));
    const uint64_t *ids = sf_values(batch, batch->columns), width = *(uint64_t *)padded_to;
    const int64_t *offsets = sf_offsets(batch, batch->columns);
    for (uint32_t row = 0; row < batch->real; row++) {
        for (int64_t i = offsets[row]; i < offsets[row + 1]; i++)
            printf(width ? "%" PRIu64 "-" : i == offsets[row] ? "%" PRIu64 : " %" PRIu64, ids[i]);
        for (uint64_t i = (uint64_t)(offsets[row + 1] - offsets[row]); i < width; i++)
            fputs("0-", stdout);
        putchar('\n');
    }
    sf_batch_release(batch);
    return ferror(stdout) ? sf_fail_errno(error, "cannot write the output") : SF_OK;
}

sf_result run_walks(const invocation *call, sf_error *error)
{
    sf_reader_options options = call->reader;
    options.phase = "walks";
    json_t *description;
    sf_reader *reader;
    SF_TRY(find_or_load_pass(call, &options.pass, error));
    SF_TRY(summarize_pass(call, options.pass, &description, error));
    uint64_t walk_len = number_in(json_object_get(description, "graph"), "walk_len");
    uint64_t padded_to = call->format && strcmp(call->format, "paddle") == 0 ? walk_len : 0;
    json_decref(description);
    if (!walk_len)
        return sf_fail(error, SF_INVALID, "dataset '%s' is not a graph", call->dataset);
    SF_TRY(sf_reader_open(call->client, &options, &reader, error));
    sf_result result = visit_epoch(reader, print_walks, &padded_to, error);
    sf_reader_close(reader);
    return result;
}
