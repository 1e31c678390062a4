/* slotfeed-exchange: the only process that talks to other hosts. One runs beside each daemon. */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "daemon/cmd/exchange/shuffle.h"
#include "exchange/route.h"

enum {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    DEFAULT_TIMEOUT_S = 60,
    MAX_TIMEOUT_S = 86400,
    MAX_LINE_BYTES = 512,
};

static const char usage[] =
    "usage: slotfeed-exchange --socket PATH DATASET [OPTION...]\n"
    "Start it once on each host, with mpirun or srun. It shuffles the dataset's records over all\n"
    "hosts, and prints the id that the new pass has on every one. After a failure, run it again.\n"
    "\n"
    "Options:\n"
    "  --socket PATH      of this host's daemon\n"
    "  --by random|ins_id|uid|search_id|SLOT\n"
    "                     what decides a record's host; by default, what the dataset merges, "
    "groups\n"
    "                     or makes histories by, or else random\n"
    "  --seed N           of the hash that routes records; by default 0\n"
    "  --timeout SECONDS  how long a host, its daemon or a link may be silent; by default 60\n"
    "  --help             print this\n"
    "  --version          print the version\n";

static const struct option options[] = {
    {"socket", required_argument, NULL, 'S'}, {"by", required_argument, NULL, 'b'},
    {"seed", required_argument, NULL, 's'},   {"timeout", required_argument, NULL, 't'},
    {"companion", no_argument, NULL, 'c'},    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},      {0}};

typedef struct {
    shuffle_params params;
    uint64_t timeout_s;
    bool is_companion;
} arguments;

static bool read_number(const char *text, uint64_t *number)
{
    return text && *text != '-' && sf_parse_id(text, text + strlen(text), number) == SF_NUMBER_OK;
}

/* SF_END after --help or --version. */
static sf_result read_arguments(int argc, char **argv, arguments *parsed, sf_error *error)
{
    for (int code; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (code == 'h' || code == 'V') {
            fputs(code == 'h' ? usage : "slotfeed-exchange " SF_VERSION "\n", stdout);
            return SF_END;
        }
        if (code == '?' || code == ':')
            return sf_fail(error, SF_INVALID, "'%s' %s", argv[optind - 1],
                           code == ':' ? "needs a value" : "is not an option");
        if (code == 's' && !read_number(optarg, &parsed->params.seed))
            return sf_fail(error, SF_INVALID, "--seed takes a whole number of 64 bits");
        if (code == 't' &&
            !(read_number(optarg, &parsed->timeout_s) && parsed->timeout_s - 1 < MAX_TIMEOUT_S))
            return sf_fail(error, SF_INVALID, "--timeout takes 1 to %d seconds", MAX_TIMEOUT_S);
        parsed->params.by = code == 'b' ? optarg : parsed->params.by;
        parsed->params.socket = code == 'S' ? optarg : parsed->params.socket;
        parsed->is_companion |= code == 'c';
    }
    parsed->params.dataset = argv[optind];
    if (parsed->is_companion || (parsed->params.socket && optind + 1 == argc))
        return SF_OK;
    return sf_fail(error, SF_INVALID, "give --socket and one dataset");
}

static int run_once(const comm *hosts, const shuffle_params *params)
{
    shuffle_report report;
    sf_error error;
    sf_result result = shuffle(hosts, params, &report, &error);
    if (hosts->rank == 0 && result != SF_OK)
        fprintf(stderr, "slotfeed-exchange: %s\n", error.message);
    if (hosts->rank == 0 && result == SF_OK) {
        fprintf(stderr,
                "slotfeed-exchange: %d hosts had %" PRIu64 " records and have %" PRIu64 "; %" PRIu64
                " bytes moved in %.3f s, of %.3f s in all\n",
                hosts->count, report.records_before, report.records, report.bytes,
                report.exchange_seconds, report.seconds);
        printf("%" PRIu64 "\n", report.pass);
    }
    return result == SF_OK ? 0 : EXIT_FAILED;
}

/* The worker may take any time to ask. */
static bool read_request(char line[MAX_LINE_BYTES])
{
    watchdog_disarm();
    return fgets(line, MAX_LINE_BYTES, stdin);
}

/* A rank can join MPI only once, so slotfeed.paddle keeps a companion beside each worker. It
 * answers each line, "sum N" or "shuffle SOCKET DATASET SEED [BY]", with "RESULT NUMBER-OR-WHY". */
static void run_companion(const comm *hosts)
{
    char line[MAX_LINE_BYTES];
    while (read_request(line)) {
        char *rest, *words[5];
        for (size_t i = 0; i < SF_COUNT(words); i++)
            words[i] = strtok_r(i ? NULL : line, " \n", &rest);
        shuffle_params params = {.socket = words[1], .dataset = words[2], .by = words[4]};
        shuffle_report report;
        sf_error error;
        bool sums = !words[2] && read_number(words[1], &report.pass);
        sf_result result = sums || read_number(words[3], &params.seed)
                               ? SF_OK
                               : sf_fail(&error, SF_INVALID, "the companion got a wrong line");
        result = allreduce_status(hosts, result, &error); /* workers come when they are ready */
        if (result == SF_OK && sums)
            MPI_Allreduce(MPI_IN_PLACE, &report.pass, 1, MPI_UINT64_T, MPI_SUM, hosts->all);
        else if (result == SF_OK)
            result = shuffle(hosts, &params, &report, &error);
        if (result == SF_OK)
            printf("0 %" PRIu64 "\n", report.pass);
        else
            printf("%d %s\n", result, error.message);
        fflush(stdout);
    }
}

/* A companion answers each of its worker's requests with the failure. */
static int refuse_to_run(const arguments *parsed, const sf_error *why)
{
    if (!parsed->is_companion) {
        fprintf(stderr, "slotfeed-exchange: %s\n", why->message);
        return EXIT_FAILED;
    }
    for (char line[MAX_LINE_BYTES]; read_request(line); fflush(stdout))
        printf("%d %s\n", why->result, why->message);
    return EXIT_FAILED;
}

int main(int argc, char **argv)
{
    arguments parsed = {.timeout_s = DEFAULT_TIMEOUT_S};
    sf_error error;
    sf_result result = read_arguments(argc, argv, &parsed, &error);
    if (result == SF_END)
        return 0;
    if (result != SF_OK) {
        fprintf(stderr, "slotfeed-exchange: %s\n\n%s", error.message, usage);
        return EXIT_USAGE;
    }
    comm hosts;
    int status = 0;
    if (comm_join(&hosts, (unsigned)parsed.timeout_s, &error) != SF_OK)
        status = refuse_to_run(&parsed, &error);
    else if (parsed.is_companion)
        run_companion(&hosts);
    else
        status = run_once(&hosts, &parsed.params);
    fflush(stdout);
    comm_leave(&hosts);
    return status;
}
