/* The operations that a client may ask of a table: their classes, and each class's kinds. */
#pragma once

#include "daemon/op/async_op.h"

extern const op_class table_lookup_class, table_sweep_class, table_file_class, working_set_class;

typedef enum {
    /* table_lookup_class */
    TABLE_READ,
    TABLE_SET,
    TABLE_ADD,
    TABLE_PUSH,
    /* table_sweep_class */
    TABLE_CATCH_UP,
    TABLE_SHRINK,
    TABLE_CLEAR,
    TABLE_LIST,
    TABLE_ADD_TABLE,
    TABLE_ADD_TO_DENSE,
    /* table_file_class */
    TABLE_SAVE,
    TABLE_LOAD,
    TABLE_EXPORT,
    TABLE_IMPORT,
    /* working_set_class */
    TABLE_KEYS,
    TABLE_ADMIT,
    TABLE_BEGIN,
    TABLE_COMMIT, /* only by working_set_end */
} table_op_kind;

/* A client's end pass, on the operation that began it. With SF_OK, `op` has or will get an outcome.
 */
sf_result working_set_end(async_op *op, bool write, sf_error *error);
