#include "source/command.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/socket.h"

#define BUFFER_BYTES (256 * SF_KIB)
#define STDERR_KEPT 600

typedef struct {
    sf_source source; /* `ready` is an epoll set of the pipes that are still open */
    const char *role;
    sf_process process;
    sf_source *input; /* piped to the command, or NULL */
    bool input_is_pending, has_exited;
    char *buffer; /* between `input` and the pipe */
    size_t written, filled;
    sf_tracker *tracker;
    uint64_t asked, granted; /* bytes of memory; `asked` is a request not yet answered */
    size_t tail_bytes;
    char tail[STDERR_KEPT]; /* the end of its stderr */
} command_source;

/* Closing alone would leave the descriptor in the epoll set while another thread's child, not yet
 * past exec, has a copy. */
static void unwatch_and_close(command_source *command, int *fd)
{
    epoll_ctl(command->source.ready, EPOLL_CTL_DEL, *fd, NULL);
    sf_close(fd);
}

/* Watches for either more input or room in the pipe. Watching both would busy-loop. */
static sf_result watch_input(command_source *command, bool is_pending, sf_error *error)
{
    int set = command->source.ready;
    if (is_pending == command->input_is_pending)
        return SF_OK;
    command->input_is_pending = is_pending;
    if (sf_epoll_watch(set, command->input->ready, is_pending ? EPOLLIN : 0) &&
        sf_epoll_watch(set, command->process.input, is_pending ? 0 : EPOLLOUT))
        return SF_OK;
    return sf_fail_errno(error, "cannot watch the %s", command->role);
}

static sf_result end_input(command_source *command, sf_error *error)
{
    unwatch_and_close(command, &command->process.input);
    return watch_input(command, false, error);
}

/* Moves at most one buffer into the pipe; if the pipe has more room, `ready` says so. */
static sf_result pump_input(command_source *command, sf_error *error)
{
    if (command->process.input < 0)
        return SF_OK;
    if (command->written == command->filled) {
        command->written = command->filled = 0;
        sf_result result = command->input->read(command->input, command->buffer, BUFFER_BYTES,
                                                &command->filled, error);
        if (result == SF_END)
            return end_input(command, error);
        if (result != SF_OK && result != SF_PENDING)
            return result;
        SF_TRY(watch_input(command, result == SF_PENDING, error));
        struct pollfd pipe = {.fd = command->process.input};
        if (result == SF_PENDING) /* only poll can tell now that the command has closed its end */
            return poll(&pipe, 1, 0) > 0 ? end_input(command, error) : SF_OK;
    }
    ssize_t put = write(command->process.input, command->buffer + command->written,
                        command->filled - command->written);
    if (put >= 0)
        command->written += (size_t)put;
    else if (errno == EPIPE) /* the command wants no more, as with `head` */
        return end_input(command, error);
    else if (errno != EAGAIN)
        return sf_fail_errno(error, "cannot write to the %s", command->role);
    return SF_OK;
}

static void drain_errors(command_source *command)
{
    char text[STDERR_KEPT + 64 * SF_KIB]; /* a whole pipe, so that one read reaches the end */
    if (command->process.errors < 0)
        return;
    ssize_t got = read(command->process.errors, text + command->tail_bytes, 64 * SF_KIB);
    if (got == 0)
        unwatch_and_close(command, &command->process.errors);
    if (got <= 0)
        return;
    memcpy(text, command->tail, command->tail_bytes);
    size_t total = command->tail_bytes + (size_t)got;
    command->tail_bytes = sf_min(total, STDERR_KEPT);
    memcpy(command->tail, text + total - command->tail_bytes, command->tail_bytes);
}

/* A shell reports 128 more than the signal that ended a command. */
static const char *signal_of(int status)
{
#define NAME(signal) [signal] = " (" #signal ")"
    static const char *const names[] = {
        NAME(SIGHUP),  NAME(SIGINT),  NAME(SIGQUIT), NAME(SIGILL),  NAME(SIGTRAP), NAME(SIGABRT),
        NAME(SIGBUS),  NAME(SIGFPE),  NAME(SIGKILL), NAME(SIGUSR1), NAME(SIGSEGV), NAME(SIGUSR2),
        NAME(SIGPIPE), NAME(SIGALRM), NAME(SIGTERM), NAME(SIGXCPU), NAME(SIGXFSZ), NAME(SIGSYS)};
#undef NAME
    size_t signal = (size_t)status - 128;
    return signal < SF_COUNT(names) && names[signal] ? names[signal] : "";
}

static sf_result report_failure(command_source *command, int status, sf_error *error)
{
    drain_errors(command);
    size_t length = command->tail_bytes;
    while (length && (unsigned char)command->tail[length - 1] <= ' ')
        length--;
    for (char *nul; (nul = memchr(command->tail, 0, length));)
        *nul = ' ';
    return sf_fail(error, SF_DATA, "the %s exited with status %d%s; %s%.*s", command->role, status,
                   signal_of(status), length ? "its stderr ends: " : "its stderr is empty",
                   (int)length, command->tail);
}

static sf_result grant_memory(command_source *command, sf_error *error)
{
    int *socket = &command->process.memory;
    if (*socket >= 0 && !command->asked &&
        sf_receive(*socket, &command->asked, sizeof command->asked, NULL) == 0)
        unwatch_and_close(command, socket);
    if (!command->asked)
        return SF_OK;
    command->asked = sf_min(command->asked, UINT32_MAX);
    SF_TRY(sf_tracker_add(command->tracker, command->asked, error));
    command->granted += command->asked;
    command->asked = 0;
    sf_send(*socket, "", 1, -1);
    return SF_OK;
}

/* SF_PENDING while the command runs. */
static sf_result check_exit(command_source *command, sf_error *error)
{
    int status;
    if (command->has_exited)
        return SF_OK;
    SF_TRY(sf_process_poll(&command->process, &status, error));
    command->has_exited = true;
    epoll_ctl(command->source.ready, EPOLL_CTL_DEL, command->process.control, NULL);
    return status == 0 ? SF_OK : report_failure(command, status, error);
}

static sf_result read_command(sf_source *source, char *into, size_t room, size_t *got,
                              sf_error *error)
{
    command_source *command = SF_CONTAINER_OF(source, command_source, source);
    sf_process *process = &command->process;
    SF_TRY(pump_input(command, error));
    if (process->output >= 0) {
        ssize_t bytes = read(process->output, into, room);
        if (bytes > 0) {
            *got = (size_t)bytes;
            return SF_OK;
        }
        if (bytes == 0)
            unwatch_and_close(command, &process->output);
        else if (errno != EAGAIN)
            return sf_fail_errno(error, "cannot read from the %s", command->role);
    }
    drain_errors(command);
    SF_TRY(grant_memory(command, error));
    SF_TRY(check_exit(command, error));
    return process->output < 0 ? SF_END : SF_PENDING;
}

static void close_command(sf_source *source)
{
    command_source *command = SF_CONTAINER_OF(source, command_source, source);
    sf_process_end(&command->process);
    sf_close(&source->ready);
    sf_source_close(&command->input);
    sf_tracker_remove(command->tracker, command->granted);
    free(command->buffer);
    free(command);
}

sf_result sf_stack_command(const char *role, sf_command wanted, sf_tracker *tracker,
                           sf_source **source, sf_error *error)
{
    command_source *command = malloc(sizeof *command);
    if (!command)
        return sf_fail_memory(error);
    *command =
        (command_source){.source = {.read = read_command, .close = close_command, .ready = -1},
                         .role = role,
                         .input = *source,
                         .tracker = tracker};
    *source = &command->source;
    if (command->input)
        wanted.input = SF_PIPED_INPUT;
    sf_process *process = &command->process;
    SF_TRY(sf_process_start(process, &wanted, error));
    if (command->input && !(command->buffer = malloc(BUFFER_BYTES)))
        return sf_fail_memory(error);

    int set = command->source.ready = epoll_create1(EPOLL_CLOEXEC);
    if (set < 0 || !sf_epoll_watch(set, process->input, EPOLLOUT) ||
        !sf_epoll_watch(set, process->output, EPOLLIN) ||
        !sf_epoll_watch(set, process->errors, EPOLLIN) ||
        !sf_epoll_watch(set, process->control, EPOLLIN) ||
        !sf_epoll_watch(set, process->memory, EPOLLIN))
        return sf_fail_errno(error, "cannot watch the %s", role);
    return SF_OK;
}
