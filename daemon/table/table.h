/* The row tables, which outlive any one config. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/core/context.h"
#include "daemon/table/lock.h"
#include "table/known_files.h"

/* As the last operation left it: the loop may not look into a table that is in use. */
typedef struct {
    uint64_t rows, bytes, steps;
    sf_commit commit;
} table_stats;

/* Two moments at which a table has the same version, it has the same contents. */
typedef struct {
    uint64_t writes, rows;
} table_version;

typedef struct table {
    daemon_state *daemon;
    char *name;
    uint32_t width, state_width;
    sf_row_table *rows;
    table_stats facts;
    uint64_t writes; /* operations that have changed its values */
    uint64_t ignored;

    /* See table_files.h. */
    char *file; /* or NULL */
    sf_known_files known;
    sf_error broken;     /* its file did not load: only a load or a clear is allowed */
    table_version saved; /* in its file */
    uint64_t autosaved;  /* `writes` at the last automatic save, however that ended */
    sf_error save_error; /* of that, until a save succeeds */
    bool has_tried_last_save;

    size_t async_ops; /* that refer to it */
    size_t changers;  /* those of them that may change it, or use a file */
    table_lock gate;
    async_work async_work;
    struct table *next;
} table;

/* Makes it if this is its first use. */
sf_result table_find(daemon_state *daemon, const table_config *settings, table **out,
                     sf_error *error);

/* NULL before its first use. */
table *table_by_name(const daemon_state *daemon, const char *name);

/* After an operation. */
void table_update_stats(table *self);

bool table_is_unsaved(const table *self);

/* Whether the config gives it another file than it has. */
bool table_file_changes(const table *self, const table_config *settings);

/* Fails if the new config would lose rows. */
sf_result tables_check_reload(const daemon_state *daemon, const config *new, sf_error *error);

/* Frees those that are unused and that the config does not have, or all when it is stopping. */
void tables_collect(daemon_state *daemon);
