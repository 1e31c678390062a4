#include "base/socket.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} one_descriptor;

sf_result sf_address_parse(const char *text, sf_address *address, sf_error *error)
{
    size_t length = strlen(text), limit = sizeof address->name.sun_path - 1;
    if (length == 0 || length > limit)
        return sf_fail(error, SF_INVALID, "a socket's path takes 1 to %zu bytes, and '%s' has %zu",
                       limit, text, length);
    *address = (sf_address){
        .name.sun_family = AF_UNIX,
        .length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length),
    };
    memcpy(address->name.sun_path, text, length);
    if (text[0] == '@')
        address->name.sun_path[0] = '\0';
    return SF_OK;
}

ssize_t sf_send(int socket, const void *data, size_t bytes, int passed)
{
    struct iovec part = {.iov_base = (void *)data, .iov_len = bytes};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    one_descriptor control = {.space = {0}};
    if (passed >= 0) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(sizeof passed);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
        memcpy(control.space + CMSG_LEN(0), &passed, sizeof passed);
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t sf_receive(int socket, void *data, size_t bytes, int *passed)
{
    if (!passed)
        return recv(socket, data, bytes, MSG_DONTWAIT);
    struct iovec part = {.iov_base = data, .iov_len = bytes};
    one_descriptor control;
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t got = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got > 0 && CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS) {
        sf_close(passed);
        memcpy(passed, control.space + CMSG_LEN(0), sizeof *passed);
    }
    if (got > 0 && (message.msg_flags & MSG_CTRUNC)) {
        errno = EMFILE;
        return -1;
    }
    return got;
}

bool sf_epoll_watch(int set, int fd, uint32_t events)
{
    struct epoll_event event = {.events = events};
    return fd < 0 || epoll_ctl(set, EPOLL_CTL_MOD, fd, &event) == 0 ||
           epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) == 0;
}

void sf_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
