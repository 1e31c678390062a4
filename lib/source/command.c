#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/socket.h"
#include "source/layers.h"

#define FEED_BYTES (256 * SF_KIB)
#define STDERR_KEPT 600

typedef struct {
    sf_source source; /* `ready` is an epoll set of the pipes that are still open */
    const char *role;
    sf_process process;
    sf_source *feed; /* on its way to the command's input */
    bool feed_is_dry;
    char *feed_buffer;
    size_t fed, feed_filled;
    sf_tracker *tracker;
    uint64_t asked, granted; /* bytes; the first are still to be answered */
    size_t tail_bytes;
    char tail[STDERR_KEPT];
} command_source;

/* Closing is not enough while another thread's child, not yet past exec, has a copy. */
static void retire(command_source *command, int *fd)
{
    epoll_ctl(command->source.ready, EPOLL_CTL_DEL, *fd, NULL);
    sf_close(fd);
}

/* Listens for either more of the feed or room in the pipe: whichever is idle would spin. */
static sf_result listen_to_feed(command_source *command, bool dry, sf_error *error)
{
    int set = command->source.ready;
    if (dry == command->feed_is_dry)
        return SF_OK;
    command->feed_is_dry = dry;
    if (sf_listen_to(set, command->feed->ready, dry ? EPOLLIN : 0) &&
        sf_listen_to(set, command->process.input, dry ? 0 : EPOLLOUT))
        return SF_OK;
    return sf_fail_errno(error, "cannot watch the %s", command->role);
}

static sf_result stop_feeding(command_source *command, sf_error *error)
{
    retire(command, &command->process.input);
    return listen_to_feed(command, false, error);
}

/* One buffer at a time; if the pipe has more room, `ready` says so. */
static sf_result feed_input(command_source *command, sf_error *error)
{
    if (command->process.input < 0)
        return SF_OK;
    if (command->fed == command->feed_filled) {
        command->fed = command->feed_filled = 0;
        sf_result result = command->feed->read(command->feed, command->feed_buffer, FEED_BYTES,
                                               &command->feed_filled, error);
        if (result == SF_END)
            return stop_feeding(command, error);
        if (result != SF_OK && result != SF_PENDING)
            return result;
        SF_TRY(listen_to_feed(command, result == SF_PENDING, error));
        struct pollfd pipe = {.fd = command->process.input};
        if (result == SF_PENDING) /* an empty write would not notice that it has closed its end */
            return poll(&pipe, 1, 0) > 0 ? stop_feeding(command, error) : SF_OK;
    }
    ssize_t put = write(command->process.input, command->feed_buffer + command->fed,
                        command->feed_filled - command->fed);
    if (put >= 0)
        command->fed += (size_t)put;
    else if (errno == EPIPE) /* it wants no more, as with `head` */
        return stop_feeding(command, error);
    else if (errno != EAGAIN)
        return sf_fail_errno(error, "cannot write to the %s", command->role);
    return SF_OK;
}

static void drain_errors(command_source *command)
{
    char text[STDERR_KEPT + 64 * SF_KIB]; /* a pipe's worth, so one read takes the last words */
    if (command->process.errors < 0)
        return;
    ssize_t got = read(command->process.errors, text + command->tail_bytes, 64 * SF_KIB);
    if (got == 0)
        retire(command, &command->process.errors);
    if (got <= 0)
        return;
    memcpy(text, command->tail, command->tail_bytes);
    size_t total = command->tail_bytes + (size_t)got;
    command->tail_bytes = sf_min(total, STDERR_KEPT);
    memcpy(command->tail, text + total - command->tail_bytes, command->tail_bytes);
}

static sf_result report_failure(command_source *command, int status, sf_error *error)
{
    drain_errors(command);
    size_t length = command->tail_bytes;
    while (length && (unsigned char)command->tail[length - 1] <= ' ')
        length--;
    for (char *nul; (nul = memchr(command->tail, 0, length));)
        *nul = ' ';
    char signal[32] = "";
    if (status > 128 && sigabbrev_np(status - 128))
        snprintf(signal, sizeof signal, " (SIG%s)", sigabbrev_np(status - 128));
    return sf_fail(error, SF_DATA, "the %s exited with status %d%s; %s%.*s", command->role, status,
                   signal, length ? "its stderr ends: " : "its stderr is empty", (int)length,
                   command->tail);
}

static sf_result grant_memory(command_source *command, sf_error *error)
{
    int *socket = &command->process.memory;
    if (*socket >= 0 && !command->asked &&
        sf_receive(*socket, &command->asked, sizeof command->asked, NULL) == 0)
        retire(command, socket);
    if (!command->asked)
        return SF_OK;
    command->asked = sf_min(command->asked, UINT32_MAX);
    SF_TRY(sf_tracker_add(command->tracker, command->asked, error));
    command->granted += command->asked;
    command->asked = 0;
    sf_send(*socket, "", 1, -1);
    return SF_OK;
}

static sf_result read_command(sf_source *source, char *into, size_t room, size_t *got,
                              sf_error *error)
{
    command_source *command = SF_CONTAINER_OF(source, command_source, source);
    sf_process *process = &command->process;
    SF_TRY(feed_input(command, error));
    if (process->output >= 0) {
        ssize_t bytes = read(process->output, into, room);
        if (bytes > 0) {
            *got = (size_t)bytes;
            return SF_OK;
        }
        if (bytes == 0)
            retire(command, &process->output);
        else if (errno != EAGAIN)
            return sf_fail_errno(error, "cannot read from the %s", command->role);
    }
    drain_errors(command);
    SF_TRY(grant_memory(command, error));
    char nothing;
    if (process->exited >= 0 && read(process->exited, &nothing, 1) == 0) {
        retire(command, &process->exited);
        int status = sf_process_status(process);
        if (status != 0)
            return report_failure(command, status, error);
    }
    return process->exited < 0 && process->output < 0 ? SF_END : SF_PENDING;
}

static void close_command(sf_source *source)
{
    command_source *command = SF_CONTAINER_OF(source, command_source, source);
    sf_process_end(&command->process);
    sf_close(&source->ready);
    sf_source_close(&command->feed);
    sf_tracker_remove(command->tracker, command->granted);
    free(command->feed_buffer);
    free(command);
}

sf_result sf_stack_command(const char *role, sf_command wanted, sf_tracker *tracker,
                           sf_source **source, sf_error *error)
{
    command_source *command = malloc(sizeof *command);
    if (!command)
        return sf_fail_memory(error);
    *command = (command_source){
        {read_command, close_command, -1}, role, .feed = *source, .tracker = tracker};
    *source = &command->source;
    if (command->feed)
        wanted.input = SF_PIPED_INPUT;
    sf_process *process = &command->process;
    SF_TRY(sf_process_start(process, &wanted, error));
    if (command->feed && !(command->feed_buffer = malloc(FEED_BYTES)))
        return sf_fail_memory(error);

    int set = command->source.ready = epoll_create1(EPOLL_CLOEXEC);
    if (set < 0 || !sf_listen_to(set, process->input, EPOLLOUT) ||
        !sf_listen_to(set, process->output, EPOLLIN) ||
        !sf_listen_to(set, process->errors, EPOLLIN) ||
        !sf_listen_to(set, process->exited, EPOLLIN) ||
        !sf_listen_to(set, process->memory, EPOLLIN))
        return sf_fail_errno(error, "cannot watch the %s", role);
    return SF_OK;
}
