/* Private to daemon/table: one table, and the registry of all. Other folders use tables.h and
 * ops.h. */
#pragma once

#include <sys/queue.h>

#include "daemon/config/config.h"
#include "daemon/core/context.h"
#include "daemon/table/lock.h"
#include "table/known_files.h"

/* A copy, taken after each operation: the loop may not read a table that workers are using. */
typedef struct {
    uint64_t rows, bytes, steps;
    sf_commit commit;
} table_stats;

/* Equal versions of a table have equal contents. */
typedef struct {
    uint64_t writes, rows;
} table_version;

typedef struct table {
    daemon_context *daemon;
    char *name;
    uint32_t width, state_width;
    sf_row_table *rows;
    table_stats stats;
    uint64_t writes;  /* operations that have changed values */
    uint64_t ignored; /* gradients */

    /* See files.h. */
    char *file; /* or NULL */
    sf_known_files known;
    sf_error broken;     /* the file did not load: only a load or a clear is allowed */
    table_version saved; /* in the file */
    uint64_t autosaved;  /* `writes` at the last automatic save, however that ended */
    sf_error save_error; /* of that save, until another succeeds */
    bool has_tried_last_save;

    /* See working_set.c. */
    TAILQ_HEAD(, working_set) ranks; /* of the open pass; empty if there is none */
    uint64_t open_pass;              /* its id */

    size_t ops;      /* that refer to the table */
    size_t changers; /* those of them that may change it, or use a file */
    table_lock lock;
    async_work work;
    LIST_ENTRY(table) link;
} table;

struct tables {
    LIST_HEAD(, table) all;
    size_t being_freed;
    uv_timer_t rank_timer; /* for max_rank_wait */
};

/* NULL before the table's first use. */
table *table_by_name(const daemon_context *daemon, const char *name);

/* Makes the table at its first use. */
sf_result table_find(daemon_context *daemon, const table_config *settings, table **out,
                     sf_error *error);

/* Of a table that is not in the registry. */
void table_free(table *self);

bool table_is_unsaved(const table *self);

/* Whether the config names another file than the table has. */
bool table_file_changes(const table *self, const table_config *settings);
