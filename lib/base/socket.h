/* Unix sockets that pass file descriptors (SCM_RIGHTS), and small helpers for descriptors. */
#pragma once

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"

typedef struct {
    struct sockaddr_un name;
    socklen_t length;
} sf_address;

/* A path, or "@name" for an abstract address. Refuses an address that is too long. */
sf_result sf_address_parse(const char *text, sf_address *address, sf_error *error);

/* Never blocks or raises SIGPIPE. The descriptor `passed`, unless -1, goes with the first byte. */
ssize_t sf_send(int socket, const void *data, size_t bytes, int passed);

/* Never blocks. Sets `*passed` only if a descriptor came, closing the one it held; with NULL the
 * kernel drops what a peer sends. Fails with EMFILE if this process has too many descriptors to
 * take it. */
ssize_t sf_receive(int socket, void *data, size_t bytes, int *passed);

/* Adds `fd` to an epoll set, or changes its events there. Does nothing to -1. */
bool sf_epoll_watch(int set, int fd, uint32_t events);

/* Closes `*fd` unless it is -1, and makes it -1. */
void sf_close(int *fd);
