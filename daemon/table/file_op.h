/* The hooks that run a save or a load, for a client (client_ops.c) or for the daemon (files.c). */
#pragma once

#include "daemon/table/table_op.h"
#include "table/file_op.h"

typedef struct {
    table_op base;
    char *path;           /* owned, until the operation has completed */
    const sf_phase *list; /* running, or next to run; NULL before the start and after the end */
    sf_file_op work;
} file_op;

sf_result file_op_may_start(void *state, op_work *work, sf_error *error);
void file_op_clean_up(void *state, const sf_error *outcome);
bool file_op_finished(void *state, const sf_error *outcome);
bool file_op_completed(void *state, sf_error *outcome);
bool file_op_abandoned(void *state);

/* Whether the table's file is still that of the operation's config. */
bool file_op_is_current(const file_op *self);
