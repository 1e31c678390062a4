#include "source/python.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/socket.h"

#define READ_BYTES (64 * SF_KIB)

/* Imports the program from the zip file that comes on the socket, and nothing from the working
 * directory, where a stray file could pass for a module. */
#define BOOTSTRAP                                                                                  \
    "import sys; sys.path[:] = filter(None, sys.path); import socket; "                            \
    "channel = socket.socket(fileno=0); "                                                          \
    "sys.path.insert(0, f'/proc/self/fd/{socket.recv_fds(channel, 1, 1)[1][0]}'); "                \
    "from _decoder.main import main; main(channel)"

extern const char sf_python_zip[], sf_python_zip_end[];

static bool send_program(int socket)
{
    size_t bytes = (uintptr_t)sf_python_zip_end - (uintptr_t)sf_python_zip;
    int zip = memfd_create("slotfeed-decoder", MFD_CLOEXEC);
    bool is_sent = zip >= 0 && write(zip, sf_python_zip, bytes) == (ssize_t)bytes &&
                   sf_send(socket, "", 1, zip) == 1;
    sf_close(&zip);
    return is_sent;
}

static sf_result start(sf_python run, int input, sf_source **source, sf_error *error)
{
    const char *python = run.python ? run.python : getenv("SLOTFEED_PYTHON");
    const char *first[] = {python && python[0] ? python : "python3", "-c", BOOTSTRAP};
    size_t count = 0;
    while (run.arguments[count])
        count++;
    char **words = calloc(SF_COUNT(first) + count + 1, sizeof *words);
    if (!words)
        return sf_fail_memory(error);
    memcpy(mempcpy(words, first, sizeof first), run.arguments, count * sizeof *words);
    sf_command command = {.text = "exec \"$@\"",
                          .directory = run.directory,
                          .path = "",
                          .input = input,
                          .arguments = words};
    sf_result result = sf_stack_command(run.role, command, NULL, source, error);
    free(words);
    return result;
}

sf_result sf_stack_python(sf_python run, int *channel, sf_source **source, sf_error *error)
{
    int ends[2] = {-1, -1};
    bool is_ready =
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 && send_program(ends[0]);
    sf_result result = is_ready ? start(run, ends[1], source, error)
                                : sf_fail_errno(error, "cannot start the %s", run.role);
    sf_close(&ends[1]);
    if (channel)
        *channel = ends[0];
    else
        sf_close(&ends[0]);
    return result;
}

static sf_result read_all(sf_source *source, const char *role, uint64_t timeout_ns,
                          sf_bytes *output, sf_error *error)
{
    int timeout_ms = timeout_ns ? (int)sf_min(timeout_ns / SF_MILLISECOND, INT_MAX) : -1;
    for (;;) {
        size_t got = 0;
        if (!sf_vec_reserve(output, READ_BYTES))
            return sf_fail_memory(error);
        sf_result result =
            source->read(source, output->at + output->count, READ_BYTES, &got, error);
        output->count += got;
        if (result != SF_OK && result != SF_PENDING)
            return result == SF_END ? SF_OK : result;
        struct pollfd ready = {.fd = source->ready, .events = POLLIN};
        if (result == SF_PENDING && poll(&ready, 1, timeout_ms) == 0)
            return sf_fail(error, SF_DATA,
                           "the %s stalled: it gave no output for its timeout of %g s", role,
                           (double)timeout_ns / SF_SECOND);
    }
}

sf_result sf_python_output(sf_python run, uint64_t timeout_ns, sf_bytes *output, sf_error *error)
{
    sf_source *source = NULL;
    sf_result result = sf_stack_python(run, NULL, &source, error);
    if (result == SF_OK)
        result = read_all(source, run.role, timeout_ns, output, error);
    sf_source_close(&source);
    return result;
}
