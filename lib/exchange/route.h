/* What a global shuffle routes records by, as a user names it. */
#pragma once

#include <stddef.h>

/* These numbers are in the digest of a route, and so in an exchanged pass's fingerprint. */
typedef enum {
    SF_ROUTE_RANDOM,
    SF_ROUTE_INS_ID,
    SF_ROUTE_UID,
    SF_ROUTE_SEARCH_ID,
    SF_ROUTE_SLOT, /* any of ids, which its own name chooses */
} sf_route;

#define SF_ROUTE_CHOICES "random, ins_id, uid, search_id or a slot of ids"

/* By sf_route, and ended by NULL. */
static const char *const sf_route_names[] = {"random", "ins_id", "uid", "search_id", NULL};
