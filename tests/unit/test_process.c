#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "source/process.h"
#include "support.h"

static sf_error error;

static void await(int fd)
{
    poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
}

static sf_process start(const char *text)
{
    sf_process process;
    char *arguments[] = {"one", "two words", NULL};
    sf_command command = {.text = text,
                          .directory = "/proc",
                          .path = "$(file)",
                          .input = SF_NO_INPUT,
                          .arguments = arguments};
    MUST(sf_process_start(&process, &command, &error));
    return process;
}

/* What the command has written at once. */
static const char *read_output(const sf_process *process)
{
    static char text[128];
    memset(text, 0, sizeof text);
    await(process->output);
    ck_assert_int_ge(read(process->output, text, sizeof text - 1), 0);
    return text;
}

static pid_t read_pid(const sf_process *process)
{
    pid_t pid = (pid_t)strtol(read_output(process), NULL, 10);
    ck_assert(pid > 0 && kill(pid, 0) == 0);
    return pid;
}

static int await_status(sf_process *process)
{
    int status = -1;
    await(process->control);
    MUST(sf_process_poll(process, &status, &error));
    return status;
}

static const struct {
    const char *text;
    int status;
} statuses[] = {
    {"true", 0},
    {"exit 7 | true", 7},
    {"kill -TERM $$; sleep 600", 128 + SIGTERM},
    {"kill -KILL 0", 128 + SIGKILL},
    {"setsid sh -c 'exit 5'", 5}, /* as a group's leader, setsid would fork and not wait */
    {"(true &); sleep 600 & exit 4", 4},
    {"[ -e /dev/fd/3 ] || [ -e /dev/fd/4 ]", 1},
};

START_TEST(the_status_is_the_commands_own)
{
    sf_process process = start(statuses[_i].text);
    ck_assert_int_eq(await_status(&process), statuses[_i].status);
    sf_process_end(&process);
    ck_assert(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}
END_TEST

START_TEST(a_command_gets_its_directory_file_and_arguments_and_can_close_its_output)
{
    sf_process process = start("echo \"$PWD $SLOTFEED_FILE $# $2\"; exec sleep 600 >&-");
    ck_assert_str_eq(read_output(&process), "/proc $(file) 2 two words\n");
    ck_assert_str_eq(read_output(&process), "");
    ck_assert_int_eq(sf_process_poll(&process, &(int){0}, &error), SF_PENDING);
    sf_process_end(&process);
}
END_TEST

START_TEST(a_missing_bash_is_a_failure_to_start)
{
    setenv("PATH", "/proc", 1);
    sf_process process = start("true");
    await(process.control);
    ck_assert_int_eq(sf_process_poll(&process, &(int){0}, &error), SF_SYSTEM);
    ck_assert_str_eq(error.message, "cannot start bash in /proc: No such file or directory");
    sf_process_end(&process);
}
END_TEST

#define SLEEPER "sh -c 'echo $$; exec sleep 600'"

/* Each prints the pid of a descendant that has left the command's group. */
static const char *const escapes[] = {
    "timeout 600 " SLEEPER " | cat",
    "setsid " SLEEPER " & wait",
    "setsid -f " SLEEPER, /* the command itself exits */
    "setsid -f timeout 600 setsid -w " SLEEPER "; sleep 600",
    "read -r pid < <(setsid " SLEEPER "); echo $pid; kill -STOP 0",
};

static void await_stop_if_any(const sf_process *process, const char *text)
{
    siginfo_t info;
    if (strstr(text, "-STOP"))
        waitid(P_PID, (id_t)process->supervisor, &info, WSTOPPED);
}

START_TEST(no_descendant_outlives_the_end)
{
    sf_process process = start(escapes[_i]);
    pid_t pid = read_pid(&process);
    await_stop_if_any(&process, escapes[_i]);
    sf_process_end(&process);
    ck_assert_msg(kill(pid, SIGKILL) != 0, "it was left behind");
}
END_TEST

START_TEST(no_descendant_outlives_a_parent_that_is_killed)
{
    int ends[2];
    pid_t pid = 0;
    ck_assert(pipe(ends) == 0);
    pid_t parent = fork();
    if (parent == 0) {
        sf_process process = start(escapes[_i]);
        pid = read_pid(&process);
        await_stop_if_any(&process, escapes[_i]);
        ck_assert(write(ends[1], &pid, sizeof pid) == sizeof pid);
        raise(SIGKILL);
    }
    close(ends[1]);
    ck_assert(read(ends[0], &pid, sizeof pid) == sizeof pid && waitpid(parent, NULL, 0) == parent);
    while (kill(pid, 0) == 0)
        usleep(1000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_status_is_the_commands_own, 0, SF_COUNT(statuses));
    tcase_add_test(tests, a_command_gets_its_directory_file_and_arguments_and_can_close_its_output);
    tcase_add_test(tests, a_missing_bash_is_a_failure_to_start);
    tcase_add_loop_test(tests, no_descendant_outlives_the_end, 0, SF_COUNT(escapes));
    tcase_add_loop_test(tests, no_descendant_outlives_a_parent_that_is_killed, 0,
                        SF_COUNT(escapes));
}
