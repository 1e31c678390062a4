#include "daemon/config/order.h"

#include <stdlib.h>
#include <string.h>

#include "plan/window_cursor.h"

#define DEFAULT_STREAM_BUFFER (256 * SF_MIB)
#define DEFAULT_RANK_WAIT_NS (5 * SF_SECOND)
#define DEFAULT_SETTLE_NS SF_SECOND
#define DEFAULT_RESCAN_NS (10 * SF_SECOND)

enum {
    STREAM_WINDOW = 65536,
    DEFAULT_FILES_AT_ONCE = 4,
    MAX_FILES_AT_ONCE = 256,
};

static sf_result read_shuffle_files(json_node at, dataset_config *dataset, sf_error *error)
{
    if (!cfg_is_on(at))
        return SF_OK;
    if (!dataset_can(dataset, REREADS_FILES))
        return cfg_fail(&at, error, "needs the mode stream; other modes shuffle all records");
    dataset->files_at_once = DEFAULT_FILES_AT_ONCE;
    return json_is_true(at.value)
               ? SF_OK
               : cfg_count(at, 1, MAX_FILES_AT_ONCE, &dataset->files_at_once, error);
}

static sf_result name_journal(json_node at, const config *top, dataset_config *dataset,
                              sf_error *error)
{
    const char *path = NULL;
    SF_TRY(cfg_string(at, &path, error));
    if (path ? !path[0] : strchr(dataset->name, '/') != NULL)
        return cfg_fail(&at, error, "must name a file");
    if (path)
        dataset->follow.journal = config_path(top, path);
    else if (asprintf(&dataset->follow.journal, "%s/.%s.journal", top->directory, dataset->name) <
             0)
        dataset->follow.journal = NULL;
    return dataset->follow.journal ? SF_OK : sf_fail_memory(error);
}

static sf_result read_stops(json_node at, dataset_config *dataset, sf_error *error)
{
    if (at.value)
        SF_TRY(cfg_object(&at, NULL, error));
    for (void *each = json_object_iter(at.value); each;
         each = json_object_iter_next(at.value, each)) {
        sf_file_stop stop = {.path = json_object_iter_key(each)};
        SF_TRY(cfg_integer(cfg_member(&at, stop.path), 0, INT64_MAX, &stop.records, error));
        if (!sf_vec_push(&dataset->follow.stops, stop))
            return sf_fail_memory(error);
    }
    return SF_OK;
}

static sf_result read_follow(json_node at, const config *top, dataset_config *dataset,
                             sf_error *error)
{
    json_node rescan = cfg_member(&at, "rescan");
    if (!cfg_is_on(at))
        return SF_OK;
    if (!dataset_can(dataset, REREADS_FILES))
        return cfg_fail(&at, error, "needs the mode stream");
    if (dataset->files_at_once)
        return cfg_fail(&at, error, "cannot go with shuffle_files: files come as they arrive");
    if (!json_is_true(at.value))
        SF_TRY(cfg_object(&at, (const char *[]){"journal", "settle", "rescan", "stop_at", NULL},
                          error));
    dataset->follow.settle_ns = DEFAULT_SETTLE_NS;
    dataset->follow.rescan_ns = DEFAULT_RESCAN_NS;
    SF_TRY(cfg_duration(cfg_member(&at, "settle"), &dataset->follow.settle_ns, error));
    SF_TRY(cfg_duration(rescan, &dataset->follow.rescan_ns, error));
    if (!dataset->follow.rescan_ns)
        return cfg_fail(&rescan, error, "must be above 0");
    SF_TRY(read_stops(cfg_member(&at, "stop_at"), dataset, error));
    return name_journal(cfg_member(&at, "journal"), top, dataset, error);
}

static sf_result read_disk(const json_node *at, dataset_config *dataset, sf_error *error)
{
    json_node within = cfg_member(at, "shuffle_within"), cache = cfg_member(at, "cache");
    bool is_on_disk = dataset_can(dataset, STAYS_IN_CACHE);
    if (is_on_disk && !json_string_length(cache.value))
        return cfg_fail(&cache, error,
                        "is required in the mode disk: the folder that holds the records");
    if (cfg_is_on(within) && !is_on_disk)
        return cfg_fail(&within, error, "needs the mode disk");
    if (cfg_is_on(within))
        SF_TRY(cfg_string(within, &dataset->shuffle_within, error));
    return cfg_integer(cfg_member(at, "shuffle_slice"), 1, SF_MAX_WINDOW, &dataset->shuffle_slice,
                       error);
}

sf_result order_config_read(const json_node *at, const config *top, dataset_config *dataset,
                            sf_error *error)
{
    json_node epoch_records = cfg_member(at, "epoch_records");
    if (epoch_records.value && !dataset_can(dataset, HAS_SOURCES))
        return cfg_fail(&epoch_records, error, "needs \"mix\"");
    dataset->shuffle_window = dataset_can(dataset, STAYS_IN_CACHE) ? 0 : STREAM_WINDOW;
    dataset->stream_buffer = sf_min(DEFAULT_STREAM_BUFFER, top->memory_limit / 8);
    dataset->max_rank_wait_ns = DEFAULT_RANK_WAIT_NS;
    SF_TRY(cfg_integer(cfg_member(at, "shuffle_window"), 1, SF_MAX_WINDOW, &dataset->shuffle_window,
                       error));
    SF_TRY(cfg_size(cfg_member(at, "stream_buffer"), &dataset->stream_buffer, error));
    SF_TRY(cfg_duration(cfg_member(at, "max_rank_wait"), &dataset->max_rank_wait_ns, error));
    SF_TRY(read_disk(at, dataset, error));
    SF_TRY(read_shuffle_files(cfg_member(at, "shuffle_files"), dataset, error));
    return read_follow(cfg_member(at, "follow"), top, dataset, error);
}

/* Whoever reads a journal is served all of its files. */
sf_result order_config_link(const json_node *at, const config *top, const dataset_config *dataset,
                            sf_error *error)
{
    json_node follow = cfg_member(at, "follow");
    for (const dataset_config *other = top->datasets.at; dataset->follow.journal && other < dataset;
         other++)
        if (other->follow.journal && strcmp(other->follow.journal, dataset->follow.journal) == 0 &&
            !json_equal(json_object_get(other->definition, "files"),
                        json_object_get(dataset->definition, "files")))
            return cfg_fail(&follow, error,
                            "has the journal of '%s', which has other files: give it its own",
                            other->name);
    return SF_OK;
}
