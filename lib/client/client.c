#include "client/client.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/socket.h"

enum {
    CONNECT_RETRY_MS = 20
};

sf_result sf_refuse_forked(pid_t owner, sf_error *error)
{
    if (getpid() == owner)
        return SF_OK;
    return sf_fail(error, SF_DISCONNECTED,
                   "a forked child cannot use its parent's connection: connect again in the child");
}

void sf_hang_up(int *socket, pid_t owner)
{
    if (getpid() == owner)
        shutdown(*socket, SHUT_RDWR);
    else
        sf_close(socket);
}

/* ---- Requests and replies ---- */

void sf_answer_free(sf_answer *answer)
{
    if (answer->reply)
        sfp__reply__free_unpacked(answer->reply, NULL);
    answer->reply = NULL;
    sf_close(&answer->fd);
}

static sf_result send_request(sf_client *client, const Sfp__Request *request, sf_error *error)
{
    sf_bytes frame = {0};
    size_t sent = 0;
    sf_result result = sf_frame_pack(&request->base, SF_MAX_REQUEST_BYTES, &frame, error);
    while (result == SF_OK &&
           (result = sf_frame_send(client->socket, &frame, &sent, -1, error)) == SF_PENDING)
        result = sf_await_answer(client->socket, POLLOUT, &client->options, error);
    free(frame.at);
    if (result != SF_OK && sent) /* half a frame cannot be taken back */
        shutdown(client->socket, SHUT_RDWR);
    return result;
}

static sf_result receive_reply(sf_client *client, sf_answer *answer, sf_error *error)
{
    sf_answer_free(answer);
    for (;;) {
        ProtobufCMessage *message = NULL;
        sf_result result =
            sf_frame_receive(client->socket, &sfp__reply__descriptor, SF_MAX_REPLY_BYTES,
                             &client->incoming, &message, &answer->fd, error);
        answer->reply = (Sfp__Reply *)message;
        if (result == SF_OK)
            return SF_OK;
        if (result != SF_PENDING) {
            shutdown(client->socket, SHUT_RDWR);
            return result;
        }
        SF_TRY(sf_await_answer(client->socket, POLLIN, &client->options, error));
    }
}

static sf_result round_trip(sf_client *client, const Sfp__Request *request, sf_answer *answer,
                            sf_error *error)
{
    for (; client->unanswered; client->unanswered--)
        SF_TRY(receive_reply(client, answer, error));
    /* A daemon that has hung up may have said why first. */
    sf_result result = send_request(client, request, error);
    if (result != SF_OK && result != SF_DISCONNECTED)
        return result;
    result = receive_reply(client, answer, error);
    client->unanswered += result == SF_INTERRUPTED;
    return result;
}

sf_result sf_ask(sf_client *client, const Sfp__Request *request, sf_answer *answer, sf_error *error)
{
    SF_TRY(sf_refuse_forked(client->owner, error));
    if (pthread_mutex_lock(&client->lock) != 0)
        return sf_fail(error, SF_INVALID, "a hook cannot make requests");
    sf_result result = round_trip(client, request, answer, error);
    pthread_mutex_unlock(&client->lock);
    SF_TRY(result);
    const Sfp__Reply *reply = answer->reply;
    if (reply->result == SF_OK)
        return SF_OK;
    return sf_fail(error, (sf_result)reply->result, "%s", reply->message ? reply->message : "");
}

sf_result sf_ask_until(sf_client *client, const Sfp__Request *request, uint64_t *echo,
                       uint64_t deadline, sf_answer *answer, sf_error *error)
{
    for (;;) {
        sf_result result = sf_ask(client, request, answer, error);
        if (result != SF_PENDING || sf_now_ns() >= deadline)
            return result;
        if (echo)
            *echo = answer->reply->id;
        uint64_t ask_again_at = sf_min(deadline, sf_silence_next_probe(&client->options));
        result = sf_sleep_on(answer->fd, POLLIN, ask_again_at, &client->options, error);
        if (result != SF_OK && result != SF_PENDING)
            return result;
    }
}

sf_result sf_ask_for_id(sf_client *client, const Sfp__Request *request, uint64_t *echo,
                        uint64_t *id, sf_error *error)
{
    sf_answer answer = SF_NO_ANSWER;
    sf_result result = sf_ask_until(client, request, echo, SF_NEVER, &answer, error);
    if (result == SF_OK && id)
        *id = answer.reply->id;
    sf_answer_free(&answer);
    return result;
}

/* ---- Connecting and disconnecting ---- */

static void end_connection(int socket, pid_t owner, pid_t daemon)
{
    sf_hang_up(&socket, owner);
    sf_close(&socket);
    if (!daemon || getpid() != owner)
        return;
    int status;
    while (TEMP_FAILURE_RETRY(waitpid(daemon, &status, WUNTRACED)) > 0 && WIFSTOPPED(status))
        kill(daemon, SIGCONT); /* a stopped daemon would never exit */
}

sf_result sf_send_hello(sf_client *client, sf_error *error)
{
    Sfp__Hello hello = SFP__HELLO__INIT;
    hello.version = SF_PROTOCOL_VERSION;
    Sfp__Request request = SF_REQUEST(HELLO, .hello = &hello);
    return sf_ask_for_id(client, &request, NULL, NULL, error);
}

sf_result sf_client_new(int socket, pid_t daemon, const sf_client_options *options, sf_client **out,
                        sf_error *error)
{
    sf_client *client = malloc(sizeof *client);
    if (!client) {
        end_connection(socket, getpid(), daemon);
        return sf_fail_memory(error);
    }
    *client = (sf_client){.socket = socket,
                          .owner = getpid(),
                          .daemon = daemon,
                          .lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP};
    SF_COPY_OPTIONS(&client->options, options);

    sf_result result = sf_send_hello(client, error);
    if (result == SF_OK)
        *out = client;
    else
        sf_disconnect(client);
    return result;
}

sf_result sf_connect(const char *path, const sf_client_options *given, sf_client **client,
                     sf_error *error)
{
    sf_client_options options = {0};
    sf_address address;
    SF_COPY_OPTIONS(&options, given);
    SF_TRY(sf_address_parse(path, &address, error));
    sf_silence silence = {.next_probe_ns = sf_silence_next_probe(&options)};
    for (uint64_t deadline = sf_deadline(options.wait_ms);;) {
        int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd >= 0 && connect(fd, (struct sockaddr *)&address.name, address.length) == 0)
            return sf_client_new(fd, 0, given, client, error);
        int reason = errno;
        bool absent = reason == ENOENT || reason == ECONNREFUSED, busy = reason == EAGAIN;
        sf_error_set_errno(error, "cannot connect to slotfeedd at %s", path);
        sf_close(&fd);
        if (!busy && (!absent || sf_now_ns() >= deadline)) {
            error->result = absent ? SF_DISCONNECTED : reason == EACCES ? SF_DENIED : SF_SYSTEM;
            return error->result;
        }
        if (sf_sleep_on(-1, 0, sf_deadline(CONNECT_RETRY_MS), &options, error) != SF_PENDING)
            return error->result;
        if (busy && sf_now_ns() >= silence.next_probe_ns) /* the listen backlog stays full */
            SF_TRY(sf_silence_count(&silence, &options, error));
    }
}

void sf_client_abort(sf_client *client)
{
    sf_hang_up(&client->socket, client->owner);
}

void sf_disconnect(sf_client *client)
{
    if (!client)
        return;
    end_connection(client->socket, client->owner, client->daemon);
    for (size_t i = 0; i < SF_MAX_SHM_BUFFERS; i++)
        sf_buffer_free(&client->shms[i]);
    free(client->incoming.at);
    free(client);
}
