/* The control connection: requests to the daemon, and its replies. Private to libslotfeed, except
 * that slotfeed-exchange and the Python extension include it, to send the requests that have no
 * public call. */
#pragma once

#include <pthread.h>
#include <string.h>
#include <sys/types.h>

#include "buffer/buffer.h"
#include "client/wait.h"
#include "proto/frame.h"
#include "proto/shm_layout.h"

struct sf_client {
    int socket;
    pid_t owner;  /* any other process is a forked child */
    pid_t daemon; /* the private daemon that this client started, or 0 */
    sf_client_options options;

    pthread_mutex_t lock; /* held from a request until its reply */
    sf_bytes incoming;
    unsigned unanswered; /* replies to skip, as their callers were interrupted */

    _Atomic uint64_t shms_in_use; /* a bit for each of `shms`; whoever sets it owns that buffer */
    sf_buffer shms[SF_MAX_SHM_BUFFERS];
};

/* Copies a caller's options struct, which may be of another release's size, over a zeroed one. */
#define SF_COPY_OPTIONS(options, given)                                                            \
    ((given) ? (void)memcpy(options, given, sf_min((given)->struct_size, sizeof *(options)))       \
             : (void)0)

/* Takes over `socket`, even on failure, and sends the Hello. */
sf_result sf_client_new(int socket, pid_t daemon, const sf_client_options *options,
                        sf_client **client, sf_error *error);

#define SF_REQUEST(kind, ...)                                                                      \
    {                                                                                              \
        .base = PROTOBUF_C_MESSAGE_INIT(&sfp__request__descriptor),                                \
        .kind_case = SFP__REQUEST__KIND_##kind, __VA_ARGS__                                        \
    }

/* A reply, and the descriptor that came with it or -1. Initialize with SF_NO_ANSWER. */
typedef struct {
    Sfp__Reply *reply;
    int fd;
} sf_answer;
#define SF_NO_ANSWER ((sf_answer){.fd = -1})

/* One round trip, which frees and replaces `answer`. The result is the reply's. */
sf_result sf_ask(sf_client *client, const Sfp__Request *request, sf_answer *answer,
                 sf_error *error);
void sf_answer_free(sf_answer *answer);

/* The same, but while the reply is SF_PENDING it sleeps and asks again, until the deadline. Each
 * reply's id is first stored in `*echo`, a member of the request, unless that is NULL. */
sf_result sf_ask_until(sf_client *client, const Sfp__Request *request, uint64_t *echo,
                       uint64_t deadline, sf_answer *answer, sf_error *error);

/* The same with no deadline, keeping only the reply's id. `id` may be NULL. */
sf_result sf_ask_for_id(sf_client *client, const Sfp__Request *request, uint64_t *echo,
                        uint64_t *id, sf_error *error);

/* The first request of a connection. Later, a way to see that the daemon still answers. */
sf_result sf_send_hello(sf_client *client, sf_error *error);

/* Fails in any process but `owner`. */
sf_result sf_refuse_forked(pid_t owner, sf_error *error);

/* Shuts the socket down in its owner. In a forked child, closes only the child's descriptor. */
void sf_hang_up(int *socket, pid_t owner);
