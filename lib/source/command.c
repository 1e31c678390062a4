#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/socket.h"
#include "source/process.h"

#define FEED_BYTES (256 * SF_KIB)
#define STDERR_KEPT 600

typedef struct {
    sf_source source; /* `ready` is an epoll set of the pipes that are still open */
    sf_process process;
    sf_source *feed; /* the decompressed file, on its way to the command's input */
    char *feed_buffer;
    size_t fed, feed_filled;
    size_t tail_bytes;
    char tail[STDERR_KEPT];
} command_source;

/* Closing is not enough while another thread's child, not yet past exec, has a copy. */
static void retire(command_source *command, int *fd)
{
    epoll_ctl(command->source.ready, EPOLL_CTL_DEL, *fd, NULL);
    sf_close(fd);
}

/* One buffer at a time; if the pipe has more room, `ready` says so. */
static sf_result feed_input(command_source *command, sf_error *error)
{
    int *input = &command->process.input;
    if (*input < 0)
        return SF_OK;
    if (command->fed == command->feed_filled) {
        command->fed = command->feed_filled = 0;
        sf_result result = command->feed->read(command->feed, command->feed_buffer, FEED_BYTES,
                                               &command->feed_filled, error);
        if (result == SF_END)
            retire(command, input);
        if (result != SF_OK)
            return result == SF_END ? SF_OK : result;
    }
    ssize_t put =
        write(*input, command->feed_buffer + command->fed, command->feed_filled - command->fed);
    if (put >= 0)
        command->fed += (size_t)put;
    else if (errno == EPIPE) /* it wants no more, as with `head` */
        retire(command, input);
    else if (errno != EAGAIN)
        return sf_fail_errno(error, "cannot write to the pipe_command");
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
    return sf_fail(error, SF_DATA, "the pipe_command exited with status %d%s; %s%.*s", status,
                   signal, length ? "its stderr ends: " : "its stderr is empty", (int)length,
                   command->tail);
}

static sf_result read_command(sf_source *source, char *into, size_t room, size_t *got,
                              sf_error *error)
{
    command_source *command = SF_OWNER(source, command_source, source);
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
            return sf_fail_errno(error, "cannot read from the pipe_command");
    }
    drain_errors(command);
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
    command_source *command = SF_OWNER(source, command_source, source);
    sf_process_end(&command->process);
    sf_close(&source->ready);
    if (command->feed)
        command->feed->close(command->feed);
    free(command->feed_buffer);
    free(command);
}

static bool listen_to(int set, int fd, uint32_t events)
{
    return fd < 0 || epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){events, {0}}) == 0;
}

static sf_result start(command_source *command, const sf_command *wanted, sf_error *error)
{
    sf_process *process = &command->process;
    SF_TRY(sf_process_start(process, wanted, error));
    if (process->input >= 0) {
        SF_TRY(sf_source_file(wanted->fd, wanted->codec, &command->feed, error));
        if (!(command->feed_buffer = malloc(FEED_BYTES)))
            return sf_fail_memory(error);
    }
    int set = command->source.ready = epoll_create1(EPOLL_CLOEXEC);
    if (set < 0 || !listen_to(set, process->input, EPOLLOUT) ||
        !listen_to(set, process->output, EPOLLIN) || !listen_to(set, process->errors, EPOLLIN) ||
        !listen_to(set, process->exited, EPOLLIN) || !listen_to(set, wanted->interrupt, EPOLLIN))
        return sf_fail_errno(error, "cannot watch the pipe_command");
    return SF_OK;
}

sf_result sf_source_command(const sf_command *wanted, sf_source **source, sf_error *error)
{
    command_source *command = malloc(sizeof *command);
    if (!command)
        return sf_fail_memory(error);
    *command = (command_source){.source = {read_command, close_command, -1}};
    sf_result result = start(command, wanted, error);
    if (result == SF_OK)
        *source = &command->source;
    else
        close_command(&command->source);
    return result;
}
