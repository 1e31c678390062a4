#pragma once

#include "daemon/server/connection.h"

/* Carries out a request, and packs its reply and the descriptor, if any, that goes with it. A
 * request that fails gets a reply; this fails only if the connection cannot go on. */
sf_result request_answer(connection *from, const Sfp__Request *request, sf_bytes *frame, int *fd,
                         sf_error *error);
