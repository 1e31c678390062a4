#include "daemon/auth/peer.h"

#include <sys/socket.h>
#include <unistd.h>

sf_result peer_identify(int socket, peer *who, sf_error *error)
{
    struct ucred credentials;
    socklen_t bytes = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials,
                   &(socklen_t){sizeof credentials}) != 0)
        return sf_fail_errno(error, "cannot identify a client");
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &bytes); /* fails, and gives the size */
    *who = (peer){.pid = credentials.pid, .uid = credentials.uid};
    if (!sf_vec_reserve(&who->groups, bytes / sizeof(gid_t) + 1))
        return sf_fail_memory(error);
    if (bytes && getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, who->groups.at, &bytes) != 0)
        return sf_fail_errno(error, "cannot identify a client");
    who->groups.count = bytes / sizeof(gid_t);
    who->groups.at[who->groups.count++] = credentials.gid;
    return SF_OK;
}

bool peer_is_owner(const peer *who)
{
    return who->uid == 0 || who->uid == geteuid();
}

bool users_include(const users *list, const peer *who)
{
    for (size_t i = 0; i < list->users.count; i++)
        if (list->users.at[i] == who->uid)
            return true;
    for (size_t i = 0; i < list->groups.count; i++)
        for (size_t j = 0; j < who->groups.count; j++)
            if (list->groups.at[i] == who->groups.at[j])
                return true;
    return list->everyone;
}
