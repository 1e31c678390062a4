/* bench: the rates at which a dataset loads and is served. */
#include <stdio.h>

#include "base/clock.h"
#include "daemon/cmd/ctl/ctl.h"

#define MIN_SECONDS 0.5

typedef struct {
    double epochs, batches, records, bytes;
} totals;

static sf_result count_batch(const sf_batch *batch, void *context, sf_error *error)
{
    totals *total = context;
    total->batches++;
    total->records += batch->real;
    total->bytes += (double)batch->data_bytes;
    return SF_OK;
}

/* The first epoch, which allocates the ring, is not timed. */
static sf_result serve(sf_reader *reader, const sf_reader_options *options, totals *total,
                       double *seconds, sf_error *error)
{
    SF_TRY(visit_epoch(reader, count_batch, &(totals){0}, error));
    uint64_t start = sf_now_ns(), epoch = options->epoch;
    do {
        SF_TRY(sf_reader_seek(reader, ++epoch, options->position, error));
        SF_TRY(visit_epoch(reader, count_batch, total, error));
        total->epochs++;
    } while ((*seconds = sf_seconds_since(start)) < MIN_SECONDS);
    return SF_OK;
}

/* A stream is loaded in every epoch. */
static sf_result report(const invocation *call, const json_t *pass, totals total, double seconds,
                        sf_error *error)
{
    double load_seconds = is_stream(pass) ? seconds / total.epochs : real_in(pass, "load_seconds");
    double text_rate = (double)number_in(pass, "text_bytes") / load_seconds;
    double record_rate = (double)number_in(pass, "records") / load_seconds;
    if (!call->json) {
        printf("loading: %llu records in %.3f s: %.0f MB/s of text, %.3f M records/s\n",
               number_in(pass, "records"), load_seconds, text_rate / 1e6, record_rate / 1e6);
        printf("serving: %.0f batches/s, %.3f M records/s, %.0f MB/s of columns\n",
               total.batches / seconds, total.records / seconds / 1e6, total.bytes / seconds / 1e6);
        return SF_OK;
    }
    json_t *rates =
        json_pack("{s{sf sf sf} s{sf sf sf}}", "loading", "seconds", load_seconds,
                  "bytes_per_second", text_rate, "records_per_second", record_rate, "serving",
                  "batches_per_second", total.batches / seconds, "bytes_per_second",
                  total.bytes / seconds, "records_per_second", total.records / seconds);
    sf_result result = rates ? print_json(rates, JSON_INDENT(2), error) : sf_fail_memory(error);
    json_decref(rates);
    return result;
}

sf_result run_bench(const invocation *call, sf_error *error)
{
    sf_reader_options options = call->reader;
    sf_reader *reader;
    totals total = {0};
    double seconds = 0;
    json_t *pass;
    SF_TRY(start_load(call, (sf_load_options){.unlisted = true}, &options.pass, error));
    SF_TRY(wait_for_pass(call, options.pass, error));
    SF_TRY(sf_reader_open(call->client, &options, &reader, error));
    sf_result result = serve(reader, &options, &total, &seconds, error);
    sf_reader_close(reader);
    SF_TRY(result);
    SF_TRY(summarize_pass(call, options.pass, &pass, error));
    result = report(call, pass, total, seconds, error);
    json_decref(pass);
    return result;
}
