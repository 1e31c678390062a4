/* All of this runs in the supervisor's own process, which is why it may exit. */
#include "source/supervisor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/socket.h"

/* Without "slotfeed" in it, so that killing the daemon by name leaves this to clean up. */
const char sf_supervisor_name[] = "sf-supervisor";

static void report(int status)
{
    sf_send(SF_SUPERVISOR_FD, &status, sizeof status, -1);
}

/* Those that the parent left open across exec. glibc 2.28 has no closefrom. */
static void close_inherited(void)
{
    DIR *fds = opendir("/proc/self/fd");
    if (!fds)
        return;
    for (const struct dirent *entry; (entry = readdir(fds));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > SF_MEMORY_FD && fd != dirfd(fds))
            close(fd);
    }
    closedir(fds);
}

/* The first argument is its directory. Returns an errno. */
static int start_bash(char **arguments, pid_t *pid)
{
    if (chdir(arguments[0]) != 0)
        return errno;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    arguments[0] = "bash";
    return posix_spawnp(pid, "bash", NULL, &attributes, arguments, environ);
}

/* Reaps the children that have exited. False if none is left. */
static bool reap(pid_t bash)
{
    pid_t pid;
    for (int status; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == bash)
            report(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    return pid == 0;
}

/* True when the last descendant has exited, and false when the lifeline closes before that. */
static bool await_descendants(pid_t bash, int sigchld)
{
    struct pollfd fds[] = {{.fd = SF_SUPERVISOR_FD, .events = POLLIN},
                           {.fd = sigchld, .events = POLLIN}};
    struct signalfd_siginfo info;
    while (reap(bash))
        if (TEMP_FAILURE_RETRY(poll(fds, SF_COUNT(fds), -1)) < 0 || fds[0].revents ||
            read(sigchld, &info, sizeof info) < 0)
            return false;
    return true;
}

/* True if it killed any. A child's pid cannot be reused until we reap it, so there is no need for a
 * pidfd. The waitid rules out numbers from a /proc that belongs to another pid namespace. */
static bool kill_children(void)
{
    FILE *children = fopen("/proc/thread-self/children", "re");
    if (!children)
        return false;
    bool killed = false;
    for (char number[16]; fscanf(children, "%15s", number) == 1;) {
        pid_t pid = (pid_t)strtol(number, NULL, 10);
        siginfo_t info;
        if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0)
            killed |= kill(pid, SIGKILL) == 0;
    }
    fclose(children);
    return killed;
}

/* As a subreaper we inherit the children of each process that dies, whatever their group or
 * session, so this reaches one more generation in each round. The kill of our own group, which ends
 * us too, is for a kernel without CONFIG_PROC_CHILDREN. */
static void kill_descendants(pid_t bash)
{
    siginfo_t info;
    while (kill_children() && waitid(P_ALL, 0, &info, WEXITED | WNOWAIT) == 0)
        reap(bash);
    kill(0, SIGKILL);
}

static void supervise(char **arguments)
{
    prctl(PR_SET_NAME, sf_supervisor_name);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGCONT); /* the command may have stopped its whole group */
    fcntl(SF_SUPERVISOR_FD, F_SETFD, FD_CLOEXEC);
    close_inherited();
    pid_t bash = 0;
    int failure = start_bash(arguments, &bash);
    if (failure) {
        report(-failure);
        return;
    }
    /* Each pipe must reach its end when the command closes it. */
    for (int fd = 0; fd <= SF_MEMORY_FD; fd++)
        if (fd != SF_SUPERVISOR_FD)
            close(fd);
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    int sigchld = signalfd(-1, &child, 0);
    if (sigchld < 0)
        report(-errno);
    if (sigchld < 0 || !await_descendants(bash, sigchld))
        kill_descendants(bash);
}

/* .preinit_array runs after a sanitizer's runtime has started, but before every constructor: those
 * of the shared libraries (GnuTLS's is slow), the tests' fault injector, and libc's, which would
 * set `environ`. _exit then skips the exit handlers and the leak check. */
static void take_over_if_asked(int argc, char **argv, char **environment)
{
    if (argc < 2 || strcmp(argv[0], sf_supervisor_name) != 0)
        return;
    environ = environment;
    supervise(argv + 1);
    _exit(0);
}

__attribute__((section(".preinit_array"),
               used)) static void (*const entry)(int, char **, char **) = take_over_if_asked;
