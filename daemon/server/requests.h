/* The control protocol's requests. This translates each from the wire, checks the client's rights,
 * and calls the module that does the work. */
#pragma once

#include "daemon/server/description.h"
#include "daemon/server/holds.h"
#include "proto/frame.h"

/* What lasts from one of a client's requests to the next. */
typedef struct {
    daemon_context *daemon;
    client client;
    bool has_said_hello;
    holds holds;
    description *description; /* a reply that is sent in pages, or NULL */
} client_state;

/* Carries out a request, and packs its reply and the descriptor, if any, that goes with it. A
 * request that fails gets a reply; this fails only if the connection cannot go on. */
sf_result request_answer(client_state *from, const Sfp__Request *request, sf_bytes *frame, int *fd,
                         sf_error *error);
