/* slotfeedctl's commands. Each prints its result on standard output; main prints any error. */
#pragma once

#include <jansson.h>

#include "base/error.h"

typedef struct {
    sf_client *client;
    bool is_private;     /* the daemon is ours, and has loaded nothing by itself */
    const char *dataset; /* or a table */
    char **files;
    size_t file_count;
    sf_reader_options reader;
    const char *format;
    bool json, wait, no_wait, counts, twice;
    uint32_t devices, device; /* of keys */
    uint32_t count;           /* of top's screens; 0 for no end */
} invocation;

typedef sf_result command(const invocation *call, sf_error *error);
command run_check, run_dump, run_convert, run_bench, run_load, run_cancel, run_release, run_reload,
    run_status, run_top, run_init, run_walks, run_keys, run_save, run_restore;

/* Starts a load of the dataset, from the files on the command line if there are any. */
sf_result start_load(const invocation *call, sf_load_options how, uint64_t *pass, sf_error *error);

/* With a progress bar, if standard error is a terminal. */
sf_result wait_for_pass(const invocation *call, uint64_t pass, sf_error *error);

/* The one that serves or, from a private daemon or other files, one of its own. Waits for it. */
sf_result choose_pass(const invocation *call, uint64_t *pass, sf_error *error);

/* The caller drops the reference. A summary is a description without the files. */
sf_result describe_pass(const invocation *call, uint64_t pass, json_t **facts, sf_error *error);
sf_result summarize_pass(const invocation *call, uint64_t pass, json_t **facts, sf_error *error);
sf_result fetch_status(const invocation *call, json_t **status, sf_error *error);

sf_result require_dataset(const invocation *call, const json_t *status, sf_error *error);

/* What else became of a pass's lines, and what its cache did, if there is anything to say. */
void print_remarks(const json_t *pass, const char *indent);

sf_result print_json(const json_t *json, size_t flags, sf_error *error);
unsigned long long number_in(const json_t *object, const char *key);
double real_in(const json_t *object, const char *key);
const char *text_in(const json_t *object, const char *key);
/* Its records may then differ in shape, and only a batch of one is sure to hold them. */
bool has_inferred_shape(const json_t *pass);
bool is_stream(const json_t *pass);

/* Hands each batch of one epoch to `visit`, and releases it. */
typedef sf_result batch_visitor(const sf_batch *batch, void *context, sf_error *error);
sf_result visit_epoch(sf_reader *reader, batch_visitor *visit, void *context, sf_error *error);
