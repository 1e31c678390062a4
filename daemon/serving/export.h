/* An export that has been read and checked. It never changes, so transformers share it, and count
 * references from any thread. */
#pragma once

#include "daemon/config/feature/joiner.h"

/* An export's datasets, as the daemon's own code reads them. */
typedef struct {
    json_t *root;
    config top;
    dataset_config *dataset; /* the exported one */
} export_config;

typedef struct {
    sf_arrays arrays; /* views of the image */
    sf_side_index *indexes;
} export_table;

typedef struct {
    atomic_size_t references;
    void *image;
    sf_pool *pool; /* with no limit */
    sf_fit fit;    /* all zeros if there is none */
    export_config config;
    export_table *tables; /* by dataset */
} export;

sf_result export_open(const char *path, export **out, sf_error *error);
export *export_reference(export *self);
void export_unreference(export *self); /* takes NULL */

/* A config of the caller's own, to change. Free it even if this fails. */
sf_result export_config_read(const export *self, export_config *out, sf_error *error);
void export_config_free(export_config *self);

/* One of the datasets that the config's joins name. Its `counts` are left to the caller. */
join_table export_side(const export *self, const char *name);
