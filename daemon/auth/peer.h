/* Who is at the other end of a socket, by the kernel's word (SO_PEERCRED). */
#pragma once

#include "daemon/config/users.h"

/* As the process was when it connected. */
typedef struct {
    pid_t pid;
    uid_t uid;
    SF_VEC(gid_t) groups;
} peer;

/* `who` starts as zeros. Free its `groups` even if this fails. */
sf_result peer_identify(int socket, peer *who, sf_error *error);
/* The daemon's own user, or root: one who could do all that the daemon can. */
bool peer_is_owner(const peer *who);
bool users_include(const users *list, const peer *who);
