/* slotfeedctl: parses the command line, reaches a daemon, and runs one command. */
#include <limits.h>
#include <stdlib.h>

#include "daemon/cmd/ctl/arguments.h"
#include "daemon/cmd/ctl/input.h"

enum {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    CONNECT_TIMEOUT_SECONDS = 10,
};

/* Giving up is safe only before the command has begun, and a private daemon may just be reading a
 * large config. */
static bool report_silence(void *context, const char *message, uint32_t seconds)
{
    const invocation *call = context;
    if (!call->client && !call->is_private && seconds >= CONNECT_TIMEOUT_SECONDS)
        return true;
    fprintf(stderr, "slotfeedctl: %s; still waiting\n", message);
    return false;
}

static sf_result connect_or_start(arguments *parsed, sf_error *error)
{
    sf_client_options options = {
        .struct_size = sizeof options,
        .wait_ms = 1000, /* for a daemon that is starting */
        .context = &parsed->call,
        .silent = report_silence,
    };
    if (parsed->socket)
        return sf_connect(parsed->socket, &options, &parsed->call.client, error);
    parsed->call.is_private = true;
    sf_start_options start = {.config_path = parsed->config, .no_load = parsed->no_load};
    return start_private_daemon(start, &options, &parsed->call.client, error);
}

static int run(int argc, char **argv, arguments *parsed)
{
    sf_error error;
    sf_result result = arguments_parse(argc, argv, parsed, &error);
    if (result == SF_END)
        return 0;
    if (result != SF_OK) {
        fprintf(stderr, "slotfeedctl: %s\n\n", error.message);
        print_synopsis(stderr);
        return EXIT_USAGE;
    }
    char input[PATH_MAX];
    result = resolve_stdin(&parsed->call, input, &error);
    if (result == SF_OK && parsed->needs_daemon)
        result = connect_or_start(parsed, &error);
    if (result == SF_OK)
        result = parsed->run(&parsed->call, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && result == SF_OK)
        result = sf_fail_errno(&error, "cannot write the output");
    if (result != SF_OK)
        fprintf(stderr, "slotfeedctl: %s\n", error.message);
    sf_disconnect(parsed->call.client);
    return result == SF_OK ? 0 : EXIT_FAILED;
}

int main(int argc, char **argv)
{
    arguments parsed;
    int status = run(argc, argv, &parsed);
    arguments_free(&parsed);
    return status;
}
