/* Which of a record's values decides its host in an exchange. */
#pragma once

#include "daemon/config/config.h"

typedef struct {
    int by;              /* an sf_route */
    const sf_slot *slot; /* NULL at random */
} route;

/* A route must keep together the records that the dataset merges, groups or makes a history of, as
 * the default for a NULL `name` does. */
sf_result route_choose(const dataset_config *dataset, const char *name, route *chosen,
                       sf_error *error);

/* Never 0. */
uint64_t route_digest(route chosen, uint64_t seed);
