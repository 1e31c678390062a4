#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/cmd/slotfeedd/daemon.h"
#include "daemon/cmd/slotfeedd/plugin_host.h"
#include "daemon/config/file.h"
#include "daemon/config/plugin_command.h"
#include "daemon/core/log.h"
#include "daemon/core/machine.h"
#include "daemon/pass/fit.h"
#include "daemon/server/connection.h"

enum {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    GO_ON = -1
};

static const char usage[] =
    "usage: slotfeedd --config FILE [OPTION...]\n"
    "Read the config's datasets, and serve them to trainers through a Unix socket and shared "
    "memory.\n"
    "It stays in the foreground, and logs to standard error.\n"
    "\n"
    "Options:\n"
    "  --config FILE    datasets and limits, as JSON; read again on SIGHUP\n"
    "  --check          check the config and that its files exist, then exit\n"
    "  --socket PATH    listen here instead\n"
    "  --directory DIR  take the config's relative paths from here instead of its folder\n"
    "  --no-load        load nothing until asked\n"
    "  --private        serve the connection on standard input, and end with it\n"
    "  --help           print this\n"
    "  --version        print the version\n";

static int read_arguments(int argc, char **argv, daemon_options *options, bool *check)
{
    static const struct option known[] = {{"config", required_argument, NULL, 'c'},
                                          {"check", no_argument, NULL, 'k'},
                                          {"socket", required_argument, NULL, 's'},
                                          {"no-load", no_argument, NULL, 'n'},
                                          {"directory", required_argument, NULL, 'd'},
                                          {"private", no_argument, NULL, 'p'},
                                          {"version", no_argument, NULL, 'v'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (option) {
        case 'c': options->config_path = optarg; break;
        case 'k': *check = true; break;
        case 's': options->socket = optarg; break;
        case 'n': options->no_load = true; break;
        case 'd': options->directory = optarg; break;
        case 'p': options->is_private = true; break;
        case 'v':
        case 'h': fputs(option == 'v' ? "slotfeedd " SF_VERSION "\n" : usage, stdout); return 0;
        default: fputs(usage, stderr); return EXIT_USAGE;
        }
    }
    if (options->config_path && optind == argc)
        return GO_ON;
    fputs(usage, stderr);
    return EXIT_USAGE;
}

static void prepare_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on files' size costs only the cache */
    signal(SIGHUP, SIG_IGN);  /* until the loop takes it: the config is about to be read anyway */
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, a command's status would be lost */

    /* Fixed, so that a load's buffers go back to the system instead of staying in the heap. */
    mallopt(M_MMAP_THRESHOLD, 256 * SF_KIB);

    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = sf_max(files.rlim_cur, sf_min(files.rlim_max, 65536));
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int main(int argc, char **argv)
{
    if (argc > 4 && strcmp(argv[1], PLUGIN_FLAG) == 0)
        return plugin_host_main(argv + 2);
    daemon_options options = {0};
    bool check = false;
    int status = read_arguments(argc, argv, &options, &check);
    if (status != GO_ON)
        return status;
    log_open(options.is_private);
    atexit(log_close);
    prepare_process();
    machine_survey(options.is_private);

    config *settings;
    sf_error error;
    sf_result result = config_read(options.config_path, options.directory, NULL, &settings, &error);
    if (result == SF_OK && check) {
        result = config_sign_files(settings, NULL, &error);
        if (result == SF_OK)
            result = fit_files_check(settings, &error);
        if (result == SF_OK)
            puts("the config is good, and its files exist");
        config_unreference(settings);
    } else if (result == SF_OK) {
        daemon_context daemon;
        result = daemon_start(&daemon, &options, settings, &error);
        daemon_run(&daemon);
        if (result == SF_OK && daemon.has_lost_rows)
            return EXIT_FAILED;
    }
    if (result == SF_OK)
        return 0;
    log_error("%s", error.message);
    if (options.is_private)
        connection_refuse(STDIN_FILENO, &error);
    return EXIT_FAILED;
}
