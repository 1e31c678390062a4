/* The row tables, which outlive any one config, and whose turn it is at each. */
#pragma once

#include "daemon.h"

/* As the last operation left it: the loop may not look into a table that is in use. */
typedef struct {
    uint64_t rows, bytes, steps;
    sf_commit commit;
} table_facts;

typedef struct table {
    char *name;
    uint32_t width, state_width;
    sf_table *rows;
    table_facts facts;
    uint64_t ignored;
    bool unsaved;
    sf_error broken; /* its file did not load: only a load or a clear is allowed */

    size_t trays;     /* that refer to it */
    unsigned sharers; /* operations that run side by side */
    bool taken;       /* by one that runs alone */
    bool claimed;     /* by one that waits for that, and goes ahead of later ones */
    struct table *next;
} table;

/* Makes it if this is its first use. `*is_new` says so. */
sf_result table_find(daemon_state *daemon, const table_config *settings, table **out, bool *is_new,
                     sf_error *error);

/* NULL before its first use. */
table *table_by_name(const daemon_state *daemon, const char *name);

/* After an operation. */
void table_note_facts(table *self);

/* Fails if the new config would lose rows. */
sf_result tables_check_reload(const daemon_state *daemon, const config *new, sf_error *error);

/* Frees those that are unused and that the config does not have, or all when it is stopping. */
void tables_sweep(daemon_state *daemon);
