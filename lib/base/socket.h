/* Unix sockets that carry descriptors. */
#pragma once

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"

typedef struct {
    struct sockaddr_un name;
    socklen_t length;
} sf_address;

/* A path, or "@name" for an abstract address. Refuses one that would be cut short. */
sf_result sf_address_parse(const char *text, sf_address *address, sf_error *error);

/* Never blocks or raises SIGPIPE. `passed` goes with the first byte unless it is -1. */
ssize_t sf_send(int socket, const void *data, size_t bytes, int passed);

/* Never blocks. Sets `*passed` only if a descriptor came, closing the one it held; with NULL the
 * kernel drops what a peer sends. Fails with EMFILE if this process had no room for one. */
ssize_t sf_receive(int socket, void *data, size_t bytes, int *passed);

/* Adds `fd` to an epoll set, or changes its events there. Does nothing to -1. */
bool sf_listen_to(int set, int fd, uint32_t events);

/* Closes `*fd` unless it is -1, and makes it -1. */
void sf_close(int *fd);
