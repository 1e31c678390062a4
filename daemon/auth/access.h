/* What a client may do. It is judged at each request, by the config of that moment. */
#pragma once

#include "daemon/auth/peer.h"
#include "daemon/config/config.h"

/* Each includes those before it. */
typedef enum {
    NO_RIGHT,
    MAY_READ,
    MAY_ADMINISTER, /* load files under the dataset's roots, cancel and release */
    IS_OWNER,       /* name any file, and reload */
} right;

/* A dataset that is not in the config is the owner's alone. */
right access_to(const config *settings, const peer *who, const char *dataset);
sf_result access_require(const config *settings, const peer *who, const char *dataset, right needed,
                         sf_error *error);

/* MAY_ADMINISTER is the right to write. `table` may be NULL. */
right access_to_table(const table_config *table, const peer *who);

/* Whether the peer has a use for a shared buffer of a size that it chooses: for a table's rows, or
 * for an exchange. */
bool access_may_reserve(const config *settings, const peer *who);

/* A peer with no right to any dataset or table is not let in. */
sf_result access_admit(const config *settings, const peer *who, sf_error *error);
