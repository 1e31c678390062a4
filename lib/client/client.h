/* Inside libslotfeed: the control connection. */
#pragma once

#include <pthread.h>
#include <string.h>
#include <sys/types.h>

#include "buffer/buffer.h"
#include "client/silence.h"
#include "proto/frame.h"
#include "proto/shm_layout.h"

struct sf_client {
    int socket;
    pid_t owner;  /* any other process is a forked child */
    pid_t daemon; /* a private one, or 0 */
    sf_client_options options;

    pthread_mutex_t lock; /* for one exchange */
    sf_bytes incoming;
    unsigned unanswered; /* requests whose callers were interrupted */

    _Atomic uint64_t shms_in_use; /* a bit for each, which guards its mapping */
    sf_buffer shms[SF_MAX_SHM_BUFFERS];
};

/* Copies a caller's options, of this release's size or another's, over zeroed ones. */
#define SF_ADOPT(options, given)                                                                   \
    ((given) ? (void)memcpy(options, given, sf_min((given)->struct_size, sizeof *(options)))       \
             : (void)0)

/* Takes over `socket`, and says hello. */
sf_result sf_client_new(int socket, pid_t daemon, const sf_client_options *options,
                        sf_client **client, sf_error *error);

#define SF_REQUEST(kind, ...)                                                                      \
    {                                                                                              \
        PROTOBUF_C_MESSAGE_INIT(&sfp__request__descriptor),                                        \
            .kind_case = SFP__REQUEST__KIND_##kind, __VA_ARGS__                                    \
    }

/* What came back. Start one as SF_NO_ANSWER. */
typedef struct {
    Sfp__Reply *reply;
    int fd;
} sf_answer;
#define SF_NO_ANSWER ((sf_answer){NULL, -1})

/* One exchange, which replaces `answer`. The result is the reply's. */
sf_result sf_ask(sf_client *client, const Sfp__Request *request, sf_answer *answer,
                 sf_error *error);
void sf_answer_free(sf_answer *answer);

/* The same, but while the reply is SF_PENDING it sleeps and asks again, until the deadline. Each
 * reply's id is first stored in `*echo`, a member of the request, unless that is NULL. */
sf_result sf_ask_until(sf_client *client, const Sfp__Request *request, uint64_t *echo,
                       uint64_t deadline, sf_answer *answer, sf_error *error);

/* The same, for as long as it takes. `id` may be NULL. */
sf_result sf_ask_for_id(sf_client *client, const Sfp__Request *request, uint64_t *echo,
                        uint64_t *id, sf_error *error);

/* The first request. Repeated, it only shows that the daemon answers. */
sf_result sf_say_hello(sf_client *client, sf_error *error);

/* Until `fd` has these poll events or hangs up; SF_PENDING at the deadline. */
sf_result sf_sleep_on(int fd, short events, uint64_t deadline, const sf_client_options *options,
                      sf_error *error);

sf_result sf_refuse_forked(pid_t owner, sf_error *error);

/* Ends a connection in its owner; in a forked child, only lets go of it. */
void sf_hang_up(int *socket, pid_t owner);

sf_result sf_find_for_job(sf_client *client, Sfp__Find *find, uint64_t *pass, sf_error *error);
