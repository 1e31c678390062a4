/* One client's control connection: frames in and out, and the passes that it holds. */
#pragma once

#include "daemon/auth/budget.h"
#include "proto/frame.h"

typedef struct connection {
    daemon_state *daemon;
    uint64_t id;
    peer who;
    budget *budget;
    bool greeted;
    SF_VEC(uint64_t) holds; /* pass ids, once for each hold */

    uv_poll_t poll;
    int fd;
    bool is_lifeline; /* a private daemon's first */
    sf_bytes incoming, outgoing;
    uint64_t charged; /* for those, to its budget */
    size_t sent;
    int passing;                     /* a descriptor that goes with `outgoing` */
    struct description *description; /* a reply in place of `outgoing`, or NULL */
    struct connection *next;
} connection;

/* Takes over `fd`. A client that is refused is told why. */
sf_result connection_open(daemon_state *daemon, int fd, bool is_lifeline, sf_error *error);
void connection_close(connection *self);

/* Answers a client's Hello with an error, whether or not that has come yet. */
void connection_refuse(int fd, const sf_error *error);
