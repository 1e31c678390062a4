/* libslotfeed: mini-batches from a slotfeedd, without a copy.
 *
 *     sf_error error;
 *     sf_client *client;
 *     sf_reader *reader;
 *     const sf_batch *batch;
 *
 *     sf_connect("slotfeed.sock", NULL, &client, &error);
 *     sf_reader_options options = {.struct_size = sizeof options, .dataset = "ctr"};
 *     sf_reader_open(client, &options, &reader, &error);
 *     while (sf_reader_next(reader, SF_FOREVER, &batch, &error) == SF_OK) {
 *         const int64_t *ids = sf_values(batch, sf_batch_find(batch, "C1"));
 *         ...
 *         sf_batch_release(batch);
 *     }
 *     sf_reader_close(reader);
 *     sf_disconnect(client);
 *
 * Errors.   A call that can fail returns an sf_result and, unless that is SF_OK, fills `error`.
 * Options.  Set an options struct's `struct_size` to its sizeof, so that later releases can add
 *           fields. In every other field, zero means the default.
 * Threads.  Threads may share a client. One thread at a time reads a reader. Any thread may
 *           release a batch.
 * Forks.    In a forked child, closing and releasing free only the child's copies, and every
 *           other call fails. Close inherited clients and readers there: while they are open, the
 *           daemon cannot see the parent die.
 */
#ifndef SLOTFEED_H
#define SLOTFEED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SF_API __attribute__((visibility("default")))
#define SF_VERSION "0.1.0"
#define SF_FOREVER (-1)       /* as a timeout */
#define SF_UNKNOWN UINT64_MAX /* as the length of a stream */

/* ---- Errors ---------------------------------------------------------------------------------- */

typedef enum {
    SF_OK = 0,
    SF_END = 1,          /* the epoch is over */
    SF_PENDING = 2,      /* not yet: a timeout ran out */
    SF_INTERRUPTED = 3,  /* a hook of sf_client_options ended a wait */
    SF_INVALID = 4,      /* a wrong argument or config */
    SF_NOT_FOUND = 5,    /* no such dataset, pass or slot */
    SF_DATA = 6,         /* a file, a command or a line is bad */
    SF_LIMIT = 7,        /* a configured or documented limit was exceeded */
    SF_SYSTEM = 8,       /* a system call or an allocation failed */
    SF_DISCONNECTED = 9, /* the daemon is not there, or the handle was closed */
    SF_DEVICE = 10,      /* no GPU, or a CUDA call failed */
    SF_DENIED = 11,
    SF_CANCELLED = 12,
    SF_PROTOCOL = 13,
} sf_result;

typedef struct {
    sf_result result;
    char message[2044]; /* one line of valid UTF-8 */
} sf_error;

/* ---- Connections ----------------------------------------------------------------------------- */

typedef struct sf_client sf_client;

typedef struct {
    size_t struct_size;
    int64_t wait_ms; /* how long sf_connect waits for the socket to appear, or SF_FOREVER */
    /* Called after a signal, and once a second, while this client or one of its readers waits.
     * Returning true ends the wait with SF_INTERRUPTED. */
    bool (*interrupted)(void *context);
    void *context; /* passed to both hooks */
    /* Called when the daemon has not answered this client or one of its readers for 5 seconds, then
     * 10, 20 and so on; a slow load or command does not count. Returning true ends the wait. */
    bool (*silent)(void *context, const char *message, uint32_t seconds);
} sf_client_options;

/* A `socket` that starts with '@' is an abstract address. `options` may be NULL. */
SF_API sf_result sf_connect(const char *socket, const sf_client_options *options,
                            sf_client **client, sf_error *error);

typedef struct {
    size_t struct_size;
    const char *program;     /* default: slotfeedd on the PATH */
    const char *config_path; /* the config's file, */
    const char *config_json; /* or its text, with paths relative to the working directory */
    const char *socket;      /* where other clients can connect; default: nowhere */
    bool no_load;            /* load nothing until asked */
} sf_start_options;

/* Starts a private daemon, which ignores the terminal's signals and ends with this client. */
SF_API sf_result sf_start(const sf_start_options *start, const sf_client_options *options,
                          sf_client **client, sf_error *error);

/* Closes the connection and ends other threads' waits on it. Call sf_disconnect afterwards. */
SF_API void sf_client_abort(sf_client *client);

/* Frees the client and drops its holds on passes. Readers of a shared daemon go on. */
SF_API void sf_disconnect(sf_client *client);

/* The daemon's state as JSON text, which the caller frees. */
SF_API sf_result sf_status(sf_client *client, char **json, sf_error *error);

/* Has the daemon read its config again, and waits until that has taken effect or been refused. */
SF_API sf_result sf_reload(sf_client *client, sf_error *error);

/* ---- Passes ----------------------------------------------------------------------------------
 * A pass is one complete load of a dataset, known by its id. It stays in memory while it is its
 * dataset's newest, a reader reads it, or a client has a hold (a counted reference) on it. sf_load
 * and sf_pass_find each give one hold. The pass of a stream is only its list of files, which every
 * epoch reads again. */

typedef struct {
    size_t struct_size;
    const char *dataset;
    const char *const *files; /* paths, globs or folders; default: the dataset's own */
    size_t file_count;
    bool unlisted; /* reachable by id only, not by name; dropping the hold cancels the load */
    bool tolerant; /* skip and count any number of bad lines; implies unlisted */
} sf_load_options;

typedef struct {
    uint64_t records;
    uint64_t bytes, total_bytes; /* of the files as stored */
    uint64_t files, total_files;
} sf_progress;

/* Starts a load and returns at once. */
SF_API sf_result sf_load(sf_client *client, const sf_load_options *options, uint64_t *pass,
                         sf_error *error);

/* The same, but every file is read and its command run, whatever the dataset's cache holds. */
SF_API sf_result sf_load_uncached(sf_client *client, const sf_load_options *options, uint64_t *pass,
                                  sf_error *error);

/* The same as sf_load, but the pass fits its vocabularies and scaling again, and replaces the
 * dataset's fit. With `extend`, all that was fitted stays, and vocabularies gain the new tokens. */
SF_API sf_result sf_load_and_fit(sf_client *client, const sf_load_options *options, bool extend,
                                 uint64_t *pass, sf_error *error);

/* A read-only descriptor of the pass's fit, laid out as a fit file, for the caller to map and
 * close. */
SF_API sf_result sf_pass_open_fit(sf_client *client, uint64_t pass, int *fd, sf_error *error);

/* Waits for the pass and those that it joins, and atomically writes all that slotfeed_transform.h
 * needs to make the same batches of raw records. */
SF_API sf_result sf_pass_export(sf_client *client, uint64_t pass, const char *path,
                                sf_error *error);

/* The dataset's newest finished pass or, if it has none, the one that is loading. */
SF_API sf_result sf_pass_find(sf_client *client, const char *dataset, uint64_t *pass,
                              sf_error *error);

/* SF_OK once loaded, SF_PENDING at the timeout, or the load's error. `progress` may be NULL. */
SF_API sf_result sf_pass_wait(sf_client *client, uint64_t pass, int64_t timeout_ms,
                              sf_progress *progress, sf_error *error);

/* Slots, per-file counts and bad lines as JSON text, which the caller frees. */
SF_API sf_result sf_pass_describe(sf_client *client, uint64_t pass, char **json, sf_error *error);

/* The same without "files", so that its cost does not depend on their number. */
SF_API sf_result sf_pass_summarize(sf_client *client, uint64_t pass, char **json, sf_error *error);

/* Stops the load. Does nothing if it has finished. */
SF_API sf_result sf_pass_cancel(sf_client *client, uint64_t pass, sf_error *error);

/* Drops one of this client's holds. */
SF_API sf_result sf_pass_drop(sf_client *client, uint64_t pass, sf_error *error);

/* Removes the pass from its dataset and drops all holds on it, so that it is freed with its last
 * reader. With `wait`, returns once the system has its memory back, and all recycled memory. */
SF_API sf_result sf_pass_release(sf_client *client, uint64_t pass, bool wait, sf_error *error);

/* The same for every pass of a dataset. */
SF_API sf_result sf_release(sf_client *client, const char *dataset, bool wait, sf_error *error);

/* ---- Batches --------------------------------------------------------------------------------- */

typedef enum {
    SF_INT64 = 0, /* ids keep all 64 bits, so those from 2^63 read as negative */
    SF_INT32 = 1,
    SF_FLOAT32 = 2,
    SF_BYTE = 3, /* text */
    SF_BOOL = 4, /* a byte each, in the mask of a padded list */
} sf_type;

typedef enum {
    SF_HOST = 0,
    SF_PINNED = 1, /* host memory that a GPU can copy from asynchronously */
    SF_CUDA = 2,
} sf_memory;

#define SF_MAX_NAME 128 /* bytes, with the final NUL */
#define SF_MAX_RANK 8
#define SF_ABSENT UINT64_MAX

/* Two more columns span the sparse slots: the values of all of them, slot after slot, and their
 * lengths in the same order. SF_ALL_IDS is a KeyedJaggedTensor as it stands. */
#define SF_ALL_IDS "@ids"
#define SF_ALL_FLOATS "@floats"

/* The columns that a reader's option `keys` adds. The first two have an int64 for each id of
 * SF_ALL_IDS. For an id that is padding, or in a slot that holds no keys, it is the key count. */
#define SF_KEY_ROWS "@rows"     /* "rows": the id's row in the pass's working set */
#define SF_INVERSE "@inverse"   /* "unique": the id's index in SF_UNIQUE_IDS */
#define SF_UNIQUE_IDS "@unique" /* "unique": the batch's keys, in order of appearance */

/* Every batch of a reader has the same columns in the same order. Each `_at` is an offset in
 * bytes from the batch's `data`, or SF_ABSENT. */
typedef struct {
    char name[SF_MAX_NAME];
    uint32_t type; /* an sf_type */
    uint32_t rank;
    int32_t part_of; /* the index of the column that spans this one, or -1 */
    uint32_t parts;  /* how many columns this one spans */
    int64_t shape[SF_MAX_RANK];
    uint64_t values_at;
    uint64_t offsets_at; /* int64 x (size + 1), from 0; absent in dense and spanning columns */
    uint64_t lengths_at; /* int32 x size, or x (size * parts); absent in dense columns */
} sf_column;

/* In a stream: how many files have been finished, and how many records they had. With it, a reader
 * resumes without reading those again. Zeros are always right. */
typedef struct {
    uint64_t files, records;
} sf_bookmark;

/* Valid until it is released, even after its reader and the daemon have gone. The caller may write
 * into `data`. */
typedef struct {
    uint32_t size;     /* records */
    uint32_t real;     /* the first `real` records are not padding */
    uint64_t epoch;    /* with `position`, where sf_reader_seek resumes after this batch */
    uint64_t position; /* records served to all ranks so far in the epoch */
    const sf_column *columns;
    uint32_t column_count;
    sf_memory memory;
    int32_t device; /* this process's CUDA ordinal, unless memory is SF_HOST */
    void *data;
    uint64_t data_bytes;
    sf_bookmark bookmark; /* goes with `epoch` and `position`; see sf_reader_resume */
} sf_batch;

/* NULL if there is no such column. */
SF_API const sf_column *sf_batch_find(const sf_batch *batch, const char *name);

/* How many lists a sparse column has. That is the batch's size, unless they are those of its groups
 * or of its shared negatives; its offsets and lengths then count those. */
static inline uint32_t sf_list_count(const sf_batch *batch, const sf_column *column)
{
    return column->shape[1] ? (uint32_t)column->shape[1] : batch->size;
}

static inline void *sf_values(const sf_batch *batch, const sf_column *column)
{
    return (char *)batch->data + column->values_at;
}

static inline int64_t *sf_offsets(const sf_batch *batch, const sf_column *column)
{
    return column->offsets_at == SF_ABSENT ? NULL
                                           : (int64_t *)((char *)batch->data + column->offsets_at);
}

static inline int32_t *sf_lengths(const sf_batch *batch, const sf_column *column)
{
    return column->lengths_at == SF_ABSENT ? NULL
                                           : (int32_t *)((char *)batch->data + column->lengths_at);
}

/* Records that a CUDA stream reads the batch. The batch's memory is reused only after the stream
 * has finished the work queued before the release. Does nothing to an SF_HOST batch. The
 * stream must outlive the batch. A default stream is taken to be that of the batch's `device`. */
SF_API sf_result sf_batch_use_on(const sf_batch *batch, void *stream, sf_error *error);

/* The same for a stream of the GPU with this ordinal; -1 finds that as above. */
SF_API sf_result sf_batch_use_on_gpu(const sf_batch *batch, int32_t gpu, void *stream,
                                     sf_error *error);

/* A copy in this process's own host memory, to be released like any batch. */
SF_API sf_result sf_batch_to_host(const sf_batch *batch, const sf_batch **copy, sf_error *error);

/* A batch of `size` records in host memory, with a copy of `columns`. The caller fills its data. */
SF_API sf_result sf_batch_new(uint32_t size, const sf_column *columns, uint32_t column_count,
                              uint64_t data_bytes, const sf_batch **batch, sf_error *error);

/* Reference counting. A new batch has one reference, and the last release gives up its memory. */
SF_API void sf_batch_retain(const sf_batch *batch);
SF_API void sf_batch_release(const sf_batch *batch);

/* ---- Readers --------------------------------------------------------------------------------- */

typedef struct sf_reader sf_reader;

typedef struct {
    size_t struct_size;
    const char *dataset; /* read this dataset's newest pass, */
    uint64_t pass;       /* or the pass with this id */
    const char *job;     /* with `dataset`: ranks that give the same name get the same pass */

    uint32_t batch_size;  /* per rank; default: the dataset's */
    uint32_t rank, world; /* this trainer, of how many; default 0 of 1 */
    bool shuffle;
    uint64_t seed;
    const char *tail;         /* a last partial step: "spread" (default), "drop" or "pad" */
    uint64_t start, stop;     /* the records to read, chosen before shuffling; stop 0 is the end */
    uint64_t epoch, position; /* where to begin, as in sf_reader_seek */

    const char *const *slots; /* default: all that are used */
    size_t slot_count;
    bool index;     /* adds the column "index": each record's number in file order */
    bool int32_ids; /* sparse ids as int32; refused unless all of them fit */

    const char *device; /* "cpu" (default), "cuda[:N]" or "pinned[:N]" */
    const char *packer; /* for "cuda": "auto" (default), or another of docs/gpu.md */
    uint32_t entries;   /* batches in the shared ring buffer, 4 to 64; default 8 */

    /* "update" (default) or, with page_views, "join": batches of whole page views, with the
     * columns "rank_offset" and "pv_offsets". Batch sizes, ranges and positions then count views.
     * For a graph, "pairs", "walks" or "infer": they then count pairs, walks or nodes. */
    const char *phase;

    /* For permutation importance: each record takes these slots' ids from another record, one of
     * `candidates` (default 10,000) that the seed samples from the pass. */
    const char *const *shuffle_slots;
    size_t shuffle_slot_count;
    uint64_t candidates;

    const char *keys; /* "rows" or "unique": see SF_KEY_ROWS */

    const char *split;      /* one of the dataset's "splits"; `start` and `stop` count within it */
    uint64_t same_sides_as; /* an open reader's id: join the versions of side tables that it has */

    /* See docs/sequences.md. The first four are JSON objects, such as "{\"past.item\": 50}". */
    const char *pad, *negatives, *seen, *balance;
    const char *pad_side;  /* "right" (default) or "left" */
    const char *sequences; /* a history: one row for each user, with inputs and targets */
    bool grouped;          /* whole groups, which batch sizes, ranges and positions then count */

    /* A reader that reads files or disks as it goes does not begin until its first seek, so that it
     * runs no command for a place that it will leave. */
    bool awaits_seek;

    /* Dense columns of slots side by side, as a JSON object such as "{\"ids\": \"C*\"}". */
    const char *stack;

    /* "lengths", "offsets" or both: what lists of numbers come without. */
    const char *const *omit;
    size_t omit_count;
} sf_reader_options;

typedef struct {
    uint64_t pass;
    /* A hash of the pass's records and their order. A checkpoint of a stream that has a plug-in
     * should also keep the "plugin_digest" of the pass's description. */
    uint64_t fingerprint;
    uint64_t records; /* in an epoch, over all ranks; or SF_UNKNOWN */
    uint64_t steps;   /* batches in a whole epoch, or SF_UNKNOWN */
    uint32_t batch_size;
    uint64_t wakeups; /* how often this reader has had to wake the daemon */
    uint64_t copies;  /* batches copied because the caller held too many */
    uint32_t hosts;   /* the number of hosts after slotfeed-exchange, or 0 */
    uint64_t id;
    /* The columns that are gathered at batch time, such as joined ones, as JSON: a list like the
     * "slots" of a pass's description. NULL if there are none. */
    const char *gathered;
} sf_reader_info;

/* Waits for the load, and fails with its error. The pass stays while the reader is open. */
SF_API sf_result sf_reader_open(sf_client *client, const sf_reader_options *options,
                                sf_reader **reader, sf_error *error);

/* Chunk `number` of the epoch that a reader with these options would read from the graph
 * `options->pass`. A chunk is a pass whose keys are those in its batches. Gives one hold, or SF_END
 * past the last chunk. A reader of it sets only its rank, the same world, and its columns. */
SF_API sf_result sf_pass_chunk(sf_client *client, const sf_reader_options *options, uint64_t number,
                               uint64_t *pass, sf_error *error);

/* Valid until the reader is closed. */
SF_API const sf_reader_info *sf_reader_get_info(const sf_reader *reader);

/* SF_OK with a batch, SF_END after the epoch's last, or SF_PENDING at the timeout. Any number of
 * batches may be held: when the ring runs short of entries, new ones are copies. */
SF_API sf_result sf_reader_next(sf_reader *reader, int64_t timeout_ms, const sf_batch **batch,
                                sf_error *error);

/* With the packer "trainer", a batch can be packed into the caller's memory, on the caller's
 * stream. The first call waits as sf_reader_next does, and gives the next batch's size. The second
 * queues its kernels: `data` is on the GPU and aligned to 64, and is ready when the stream has
 * passed. */
SF_API sf_result sf_reader_peek(sf_reader *reader, int64_t timeout_ms, uint64_t *data_bytes,
                                sf_error *error);
SF_API sf_result sf_reader_next_into(sf_reader *reader, void *data, uint64_t data_bytes,
                                     void *stream, const sf_batch **batch, sf_error *error);

/* Resumes at `position` of `epoch`, which may have been saved at another world or batch size. */
SF_API sf_result sf_reader_seek(sf_reader *reader, uint64_t epoch, uint64_t position,
                                sf_error *error);

/* The same with the bookmark of the batch that gave `epoch` and `position`. */
SF_API sf_result sf_reader_resume(sf_reader *reader, uint64_t epoch, uint64_t position,
                                  sf_bookmark bookmark, sf_error *error);

/* Stops the reader and ends other threads' waits on it. Call sf_reader_close afterwards. */
SF_API void sf_reader_abort(sf_reader *reader);

SF_API void sf_reader_close(sf_reader *reader);

#ifdef __cplusplus
}
#endif
#endif
