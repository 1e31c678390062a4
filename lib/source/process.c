#include "source/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/socket.h"

#define PIPE_BYTES (1 << 20)
#define CLEANUP_MS 2000 /* the supervisor needs a few, unless a process is stuck in the kernel */
#define FILE_VARIABLE "SLOTFEED_FILE="

enum {
    CHILD_FDS = SF_MEMORY_FD + 1
};

/* The child's end is moved above CHILD_FDS, so that no dup2 of the spawn overwrites it. */
static bool make_pipe(int *ours, int *theirs, bool we_write)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    *ours = ends[we_write];
    *theirs = fcntl(ends[!we_write], F_DUPFD_CLOEXEC, CHILD_FDS);
    close(ends[!we_write]);
    return *theirs >= 0 && fcntl(*ours, F_SETFL, O_NONBLOCK) == 0;
}

static bool make_socket(int *ours, int *theirs)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    *ours = ends[0];
    *theirs = fcntl(ends[1], F_DUPFD_CLOEXEC, CHILD_FDS);
    close(ends[1]);
    return *theirs >= 0;
}

/* Our environment, with the file's variable first. The caller frees that string and the list. */
static char **make_environment(const char *path)
{
    size_t count = 0, kept = 1;
    while (environ[count])
        count++;
    char **variables = calloc(count + 2, sizeof *variables);
    if (!variables || asprintf(&variables[0], FILE_VARIABLE "%s", path) < 0) {
        free(variables);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], FILE_VARIABLE, strlen(FILE_VARIABLE)) != 0)
            variables[kept++] = environ[i];
    return variables;
}

/* The caller frees the list. */
static char **make_arguments(const sf_command *command)
{
    const char *first[] = {
        sf_supervisor_name, command->directory, "-o", "pipefail", "-c", command->text, "bash"};
    size_t more = 0;
    while (command->arguments && command->arguments[more])
        more++;
    char **arguments = calloc(SF_COUNT(first) + more + 1, sizeof *arguments);
    if (!arguments)
        return NULL;
    memcpy(arguments, first, sizeof first);
    for (size_t i = 0; i < more; i++)
        arguments[SF_COUNT(first) + i] = command->arguments[i];
    return arguments;
}

/* posix_spawn copies no page tables, however large the pools are. Returns an errno. */
static int spawn(pid_t *pid, const sf_command *command, const int fds[CHILD_FDS])
{
    char **arguments = make_arguments(command);
    char **variables = arguments ? make_environment(command->path) : NULL;
    if (!variables) {
        free(arguments);
        return ENOMEM;
    }
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = 0;
    for (int fd = 0; fd < CHILD_FDS && !failure; fd++)
        failure = fds[fd] < 0 ? posix_spawn_file_actions_addclose(&actions, fd)
                              : posix_spawn_file_actions_adddup2(&actions, fds[fd], fd);
    if (!failure)
        failure = posix_spawnp(pid, "/proc/self/exe", &actions, &attributes, arguments, variables);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free(variables[0]);
    free(variables);
    free(arguments);
    return failure;
}

static bool make_input(int input, int *ours, int *theirs)
{
    if (input == SF_PIPED_INPUT)
        return make_pipe(ours, theirs, true);
    *theirs = input == SF_NO_INPUT ? open("/dev/null", O_RDONLY | O_CLOEXEC)
                                   : fcntl(input, F_DUPFD_CLOEXEC, CHILD_FDS);
    return *theirs >= 0;
}

static sf_result fail_to_start(const sf_process *process, sf_error *error)
{
    return sf_fail_errno(error, "cannot start bash in %s", process->directory);
}

sf_result sf_process_start(sf_process *process, const sf_command *command, sf_error *error)
{
    *process = (sf_process){.input = -1,
                            .output = -1,
                            .errors = -1,
                            .control = -1,
                            .memory = -1,
                            .directory = command->directory};
    int theirs[CHILD_FDS] = {-1, -1, -1, -1, -1};
    bool ready =
        make_input(command->input, &process->input, &theirs[STDIN_FILENO]) &&
        make_pipe(&process->output, &theirs[STDOUT_FILENO], false) &&
        make_pipe(&process->errors, &theirs[STDERR_FILENO], false) &&
        make_socket(&process->control, &theirs[SF_SUPERVISOR_FD]) &&
        (!command->asks_for_memory || make_socket(&process->memory, &theirs[SF_MEMORY_FD]));
    if (ready) {
        /* Best effort: a user's pipes share a budget. */
        fcntl(process->output, F_SETPIPE_SZ, PIPE_BYTES);
        fcntl(process->input, F_SETPIPE_SZ, PIPE_BYTES);
        errno = spawn(&process->supervisor, command, theirs);
        ready = errno == 0;
    }
    sf_result result = ready ? SF_OK : fail_to_start(process, error);
    for (int fd = 0; fd < CHILD_FDS; fd++)
        sf_close(&theirs[fd]);
    if (!ready)
        sf_process_end(process);
    return result;
}

/* Leaves the supervisor a zombie, so that its pid still names the group for sf_process_end. */
static int supervisor_status(const sf_process *process)
{
    siginfo_t info;
    if (waitid(P_PID, (id_t)process->supervisor, &info, WEXITED | WNOWAIT) != 0)
        return -errno;
    return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

sf_result sf_process_poll(sf_process *process, int *status, sf_error *error)
{
    ssize_t got = sf_receive(process->control, status, sizeof *status, NULL);
    if (got < 0 && errno == EAGAIN)
        return SF_PENDING;
    if (got < 0)
        return sf_fail_errno(error, "cannot read a command's status");
    if (got == 0) /* the supervisor was killed too, as by `kill -KILL 0` */
        *status = supervisor_status(process);
    if (*status >= 0)
        return SF_OK;
    errno = -*status;
    return fail_to_start(process, error);
}

void sf_process_end(sf_process *process)
{
    if (process->supervisor > 0) {
        shutdown(process->control, SHUT_WR);
        kill(process->supervisor, SIGCONT); /* the command may have stopped its whole group */
        struct pollfd exited = {.fd = process->control, .events = POLLRDHUP};
        TEMP_FAILURE_RETRY(poll(&exited, 1, CLEANUP_MS));
        kill(-process->supervisor, SIGKILL); /* in case the supervisor could not finish */
        waitpid(process->supervisor, NULL, 0);
        process->supervisor = 0;
    }
    sf_close(&process->input);
    sf_close(&process->output);
    sf_close(&process->errors);
    sf_close(&process->control);
    sf_close(&process->memory);
}
