#include "daemon/config/users.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_ID (UINT32_MAX - 1)
#define ENTRY_BYTES (4 * SF_MIB) /* a group's entry lists all its members */

static sf_result look_up(const json_node *at, const char *name, bool is_group, uint64_t *id,
                         sf_error *error)
{
    if (name[0] && !name[strspn(name, "0123456789")] && (*id = strtoull(name, NULL, 10)) <= MAX_ID)
        return SF_OK;
    struct passwd user, *found_user = NULL;
    struct group group, *found_group = NULL;
    char *space = malloc(ENTRY_BYTES);
    if (!space)
        return sf_fail_memory(error);
    if (is_group)
        getgrnam_r(name, &group, space, ENTRY_BYTES, &found_group);
    else
        getpwnam_r(name, &user, space, ENTRY_BYTES, &found_user);
    free(space);
    if (!found_user && !found_group)
        return cfg_fail(at, error,
                        is_group ? "there is no group '%s'"
                                 : "there is no user '%s'; a group is written with @",
                        name);
    *id = found_user ? user.pw_uid : group.gr_gid;
    return SF_OK;
}

static sf_result read_entry(json_node at, users *list, sf_error *error)
{
    const char *name = json_string_value(at.value);
    bool is_group = name && name[0] == '@';
    uint64_t id = 0;
    if (name && strcmp(name, "*") == 0) {
        list->everyone = true;
        return SF_OK;
    }
    SF_TRY(name ? look_up(&at, name + is_group, is_group, &id, error)
                : cfg_integer(at, 0, MAX_ID, &id, error));
    bool added =
        is_group ? sf_vec_push(&list->groups, (gid_t)id) : sf_vec_push(&list->users, (uid_t)id);
    return added ? SF_OK : sf_fail_memory(error);
}

sf_result users_read(json_node at, users *list, sf_error *error)
{
    if (at.value && !json_is_array(at.value))
        return read_entry(at, list, error);
    for (size_t i = 0; i < json_array_size(at.value); i++)
        SF_TRY(read_entry(cfg_element(&at, i), list, error));
    return SF_OK;
}

sf_result users_read_group(json_node at, gid_t *group, sf_error *error)
{
    const char *name = json_string_value(at.value);
    uint64_t id = *group;
    SF_TRY(name ? look_up(&at, name + (name[0] == '@'), true, &id, error)
                : cfg_integer(at, 0, MAX_ID, &id, error));
    *group = (gid_t)id;
    return SF_OK;
}

sf_result users_read_or(json_node at, gid_t group, users *list, sf_error *error)
{
    if (!at.value && group != NO_GROUP && !sf_vec_push(&list->groups, group))
        return sf_fail_memory(error);
    return users_read(at, list, error);
}

void users_free(users *list)
{
    free(list->users.at);
    free(list->groups.at);
}
