/* Carries an exchange's rounds between the daemons, through MPI. */
#pragma once

#include "client/client.h"
#include "daemon/cmd/exchange/comm.h"

/* Moves all records from every host's source to the pass that it has opened. `*bytes` counts what
 * this host sent. All hosts get the same result. */
sf_result exchange_all(const comm *hosts, sf_client *daemon, uint64_t pass, uint64_t *bytes,
                       sf_error *error);
