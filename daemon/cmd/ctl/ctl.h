/* slotfeedctl's commands and their shared helpers. A command prints its result on standard output;
 * main prints any error. */
#pragma once

#include <jansson.h>

#include "base/error.h"

typedef struct {
    sf_client *client;
    bool is_private;     /* this process started the daemon */
    const char *dataset; /* or a table */
    char **files;
    size_t file_count;
    sf_reader_options reader;
    const char *format, *pipe_command, *set, *against;
    bool json, wait, no_wait, counts, twice, extend, html;
    uint32_t devices, device; /* of the command keys */
    uint32_t count;           /* of top's screens; 0 for no end */
} invocation;

typedef sf_result command(const invocation *call, sf_error *error);
command run_check, run_dump, run_convert, run_bench, run_load, run_fit, run_export, run_cancel,
    run_release, run_reload, run_status, run_top, run_init, run_walks, run_keys, run_save,
    run_restore, run_profile, run_vocabulary;

/* Starts the slotfeedd in this program's folder. `options` may be NULL. */
sf_result start_private_daemon(sf_start_options start, const sf_client_options *options,
                               sf_client **client, sf_error *error);

/* Starts a load of the dataset, from the files on the command line if there are any. */
sf_result start_load(const invocation *call, sf_load_options options, uint64_t *pass,
                     sf_error *error);

/* With a progress bar, if standard error is a terminal. */
sf_result wait_for_pass(const invocation *call, uint64_t pass, sf_error *error);

/* The dataset's current pass or, with a private daemon or FILE arguments, a new unlisted pass.
 * Waits for the load. */
sf_result find_or_load_pass(const invocation *call, uint64_t *pass, sf_error *error);
/* The same, but in place of a pass that follows its folders, one of the files that are there. */
sf_result find_or_load_finite_pass(const invocation *call, uint64_t *pass, sf_error *error);

/* The caller drops the reference. A summary is a description without the files. */
sf_result describe_pass(const invocation *call, uint64_t pass, json_t **description,
                        sf_error *error);
sf_result summarize_pass(const invocation *call, uint64_t pass, json_t **description,
                         sf_error *error);
sf_result fetch_status(const invocation *call, json_t **status, sf_error *error);

sf_result require_dataset(const invocation *call, const json_t *status, sf_error *error);

sf_result print_json(const json_t *json, size_t flags, sf_error *error);
unsigned long long number_in(const json_t *object, const char *key);
double real_in(const json_t *object, const char *key);
const char *text_in(const json_t *object, const char *key);

/* Bytes that are not UTF-8 are escaped. NULL if memory ran out. */
json_t *string_of_bytes(const char *bytes, size_t length);

/* A slot's or a graph type's name, made safe to print. */
typedef struct {
    char text[4 * SF_MAX_NAME + 8];
} escaped_name;
escaped_name escape_name(const char *name);

size_t value_bytes(const sf_column *column);

/* The values that each record has in a dense column. */
uint64_t row_width(const sf_column *column);

/* Whether a slot's shape has a -1. Records may then differ in shape, and need batches of one. */
bool has_inferred_shape(const json_t *pass);

/* For wording and timing only: no key of a description says that every epoch reads the files. */
bool is_stream(const json_t *pass);

/* For reading a pass once, in batches of a few megabytes. */
sf_reader_options options_for_scan(const json_t *pass);

/* The descriptions of the columns that a reader gets: the used slots, and unless `reader` is NULL
 * the joined ones. The caller drops the reference, even after a failure. */
sf_result describe_columns(const json_t *pass, const sf_reader *reader, json_t **columns,
                           sf_error *error);

/* Hands each batch of one epoch to `visit`, and releases it. */
typedef sf_result batch_visitor(const sf_batch *batch, void *context, sf_error *error);
sf_result visit_epoch(sf_reader *reader, batch_visitor *visit, void *context, sf_error *error);
