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
#define WATCHER_MS 2000 /* it needs a few, unless the command has stopped it */
#define FILE_VARIABLE "SLOTFEED_FILE="

/* The supervisor's descriptors. */
enum {
    INPUT,
    OUTPUT,
    ERRORS,
    LIFELINE,
    EXITED,
    MEMORY = SF_MEMORY_FD, /* the script has a use for the one before */
    CHILD_FDS
};

/* A parent-death signal would reach only the first shell, so a watcher kills all when the lifeline
 * closes: first the groups that such as `timeout` have made in the session, and then its own. Only
 * the supervisor holds descriptor 4. The command arrives as "$1": nothing of the user's is spliced
 * into this text. */
static const char supervisor[] =
    "exec 5>&2 2>/dev/null\n"
    "{\n"
    "    read -r -u 3\n"
    "    for process in /proc/[0-9]*; do\n"
    "        read -r -d '' facts <$process/stat\n"
    "        set -- ${facts##*) }\n"
    "        [[ $4 = $$ && $3 != $$ ]] && kill -KILL -- -$3\n"
    "    done\n"
    "    kill -KILL 0\n"
    "} <&- >&- 4>&- 5>&- &\n"
    "\"$BASH\" -o pipefail -c \"$1\" bash \"${@:2}\" 2>&5 3<&- 4>&- 5>&-\n"
    "status=$?\n"
    "read -r -t 0 -u 3 || kill -KILL $!\n"
    "wait\n"
    "exit $status\n";

/* The child's end is lifted above the numbers that it is about to be given. */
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

/* Ours, with the file's variable first. The caller frees that string and the list. */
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
static char **make_words(const sf_command *command)
{
    const char *first[] = {"bash", "-c", supervisor, "slotfeed", command->text};
    size_t more = 0;
    while (command->arguments && command->arguments[more])
        more++;
    char **words = calloc(SF_COUNT(first) + more + 1, sizeof *words);
    for (size_t i = 0; words && i < SF_COUNT(first) + more; i++)
        words[i] = i < SF_COUNT(first) ? (char *)first[i] : command->arguments[i - SF_COUNT(first)];
    return words;
}

/* posix_spawn copies no page tables, however large the pools are. Returns an errno. */
static int spawn(pid_t *pid, const sf_command *command, const int fds[CHILD_FDS])
{
    char **words = make_words(command),
         **variables = words ? make_environment(command->path) : NULL;
    if (!variables) {
        free(words);
        return ENOMEM;
    }
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_addchdir_np(&actions, command->directory);
    for (int fd = 0; fd < CHILD_FDS && !failure; fd++)
        failure = fds[fd] < 0 ? posix_spawn_file_actions_addclose(&actions, fd)
                              : posix_spawn_file_actions_adddup2(&actions, fds[fd], fd);
    if (!failure)
        failure = posix_spawn_file_actions_addclosefrom_np(&actions, CHILD_FDS);
    if (!failure)
        failure = posix_spawnp(pid, "bash", &actions, &attributes, words, variables);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free(variables[0]);
    free(variables);
    free(words);
    return failure;
}

sf_result sf_process_start(sf_process *process, const sf_command *command, sf_error *error)
{
    *process = (sf_process){0, -1, -1, -1, -1, -1, -1};
    int theirs[CHILD_FDS] = {-1, -1, -1, -1, -1, -1, -1};
    if (command->input == SF_NO_INPUT)
        theirs[INPUT] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    else if (command->input != SF_PIPED_INPUT)
        theirs[INPUT] = fcntl(command->input, F_DUPFD_CLOEXEC, CHILD_FDS);
    bool ready = command->input == SF_PIPED_INPUT ? make_pipe(&process->input, &theirs[INPUT], true)
                                                  : theirs[INPUT] >= 0;
    ready = ready && make_pipe(&process->output, &theirs[OUTPUT], false) &&
            make_pipe(&process->errors, &theirs[ERRORS], false) &&
            make_pipe(&process->lifeline, &theirs[LIFELINE], true) &&
            make_pipe(&process->exited, &theirs[EXITED], false) &&
            (!command->asks_for_memory || make_socket(&process->memory, &theirs[MEMORY]));
    if (ready) {
        /* Best effort: a user's pipes share a budget. */
        fcntl(process->output, F_SETPIPE_SZ, PIPE_BYTES);
        fcntl(process->input, F_SETPIPE_SZ, PIPE_BYTES);
        errno = spawn(&process->group, command, theirs);
        ready = errno == 0;
    }
    sf_result result =
        ready ? SF_OK : sf_fail_errno(error, "cannot start bash in %s", command->directory);
    for (int fd = 0; fd < CHILD_FDS; fd++)
        sf_close(&theirs[fd]);
    if (!ready)
        sf_process_end(process);
    return result;
}

int sf_process_status(const sf_process *process)
{
    /* It stays a zombie, so that its number still names the group when we kill that. */
    siginfo_t info;
    if (waitid(P_PID, (id_t)process->group, &info, WEXITED | WNOWAIT) != 0)
        return -1;
    return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

void sf_process_end(sf_process *process)
{
    sf_close(&process->lifeline);
    if (process->group > 0) {
        if (process->exited >= 0)
            poll(&(struct pollfd){process->exited, POLLIN, 0}, 1, WATCHER_MS);
        kill(-process->group, SIGKILL);
        waitpid(process->group, NULL, 0);
        process->group = 0;
    }
    sf_close(&process->input);
    sf_close(&process->output);
    sf_close(&process->errors);
    sf_close(&process->exited);
    sf_close(&process->memory);
}
