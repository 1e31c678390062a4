/* Lists of users and groups in the config. */
#pragma once

#include <sys/types.h>

#include "daemon/config/json.h"

#define NO_GROUP ((gid_t)-1)

/* All zeros is no one. */
typedef struct {
    bool everyone;
    SF_VEC(uid_t) users;
    SF_VEC(gid_t) groups;
} users;

/* A list of names, uids, "@group" and "*". Names are looked up now, which may be slow. */
sf_result users_read(json_node at, users *list, sf_error *error);

/* If the key is absent, the list is `group`, unless that is NO_GROUP. */
sf_result users_read_or(json_node at, gid_t group, users *list, sf_error *error);
void users_free(users *list);

/* A name or a gid. Leaves `*group` alone if the key is absent. */
sf_result users_read_group(json_node at, gid_t *group, sf_error *error);
