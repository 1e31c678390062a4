#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/vec.h"
#include "daemon/cmd/ctl/ctl.h"
#include "daemon/cmd/ctl/input.h"

enum {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    CONNECT_TIMEOUT_SECONDS = 10,
};

static const char usage[] =
    "usage: slotfeedctl (--socket PATH | --config FILE) COMMAND\n"
    "\n"
    "--config runs a private daemon for as long as the command takes. init needs neither.\n"
    "\n"
    "  init FILE...                        print a config for these files, to edit\n"
    "  check DATASET [FILE...] [--json]    read everything: counts, slot statistics, bad lines\n"
    "        [--twice]                     and again: fail if its commands' records differ\n"
    "  dump DATASET [FILE...] [OPTIONS]    print a line of JSON for each batch\n"
    "  convert DATASET [FILE...] [OPTIONS] [--format multislot|multislot-binary]\n"
    "                                      print its records; the FILE - is standard input\n"
    "  bench DATASET [FILE...] [OPTIONS] [--json]    the rates of loading and of serving\n"
    "  walks DATASET [FILE...] [OPTIONS] [--format plain|paddle]     print a graph's walks\n"
    "  keys DATASET [FILE...] [--devices N --device I] [--counts]    print its distinct ids\n"
    "  save TABLE [FILE] [--format slotfeed|paddle]       write a table's rows\n"
    "  restore TABLE [FILE] [--format slotfeed|paddle]    replace them with a file's\n"
    "  load DATASET [FILE...] [--no-wait]  load a new pass\n"
    "  cancel DATASET                      stop its loads; the pass that serves stays\n"
    "  release DATASET [--wait]            free its passes, each with its last reader\n"
    "  reload                              read the config again\n"
    "  status [DATASET] [--json]           passes, files, readers, memory, the slowest stage\n"
    "  top [--count N]                     the same every second, with rates\n"
    "\n"
    "OPTIONS: --batch-size N  --shuffle  --seed N  --epoch E  --rank R  --world W\n"
    "         --tail spread|drop|pad  --start POSITION  --index\n"
    "         --phase join|update|pairs|walks|infer  --shuffle-slot NAME  --keys rows|unique\n"
    "         --device cpu|cuda[:N]|pinned[:N]  --packer auto|resident|staged|copy\n";

/* Each option's letter is its code here and in the commands' lists; it is no short option. */
static const struct option options[] = {{"socket", required_argument, NULL, 'S'},
                                        {"config", required_argument, NULL, 'C'},
                                        {"help", no_argument, NULL, 'h'},
                                        {"version", no_argument, NULL, 'V'},
                                        {"json", no_argument, NULL, 'j'},
                                        {"wait", no_argument, NULL, 'W'},
                                        {"no-wait", no_argument, NULL, 'N'},
                                        {"batch-size", required_argument, NULL, 'b'},
                                        {"shuffle", no_argument, NULL, 'u'},
                                        {"seed", required_argument, NULL, 's'},
                                        {"epoch", required_argument, NULL, 'e'},
                                        {"rank", required_argument, NULL, 'r'},
                                        {"world", required_argument, NULL, 'w'},
                                        {"tail", required_argument, NULL, 't'},
                                        {"start", required_argument, NULL, 'p'},
                                        {"index", no_argument, NULL, 'i'},
                                        {"device", required_argument, NULL, 'd'},
                                        {"packer", required_argument, NULL, 'k'},
                                        {"count", required_argument, NULL, 'n'},
                                        {"format", required_argument, NULL, 'f'},
                                        {"phase", required_argument, NULL, 'P'},
                                        {"shuffle-slot", required_argument, NULL, 'x'},
                                        {"keys", required_argument, NULL, 'K'},
                                        {"devices", required_argument, NULL, 'D'},
                                        {"counts", no_argument, NULL, 'c'},
                                        {"twice", no_argument, NULL, 'T'},
                                        {0}};
#define READER_OPTIONS "buserwtpidkPxK"

typedef struct {
    const char *name;
    command *run;
    const char *options;
    int least_words, most_words;
    const char *words; /* what they are, for a message */
    bool loads_for_itself;
    const char *formats[3];
} command_entry;

#define ONE_DATASET 1, 1, "a dataset"
#define DATASET_AND_FILES 1, INT_MAX, "a dataset", true
#define TABLE_AND_FILE 1, 2, "a table, and one file at most", true
#define NOTHING 0, 0, "no arguments"

static const command_entry commands[] = {
    {"init", run_init, "", 1, INT_MAX, "files"},
    {"check", run_check, "jT", DATASET_AND_FILES},
    {"dump", run_dump, READER_OPTIONS, DATASET_AND_FILES},
    {"convert", run_convert, "buserwtpPxf", DATASET_AND_FILES, {"multislot", "multislot-binary"}},
    {"bench", run_bench, READER_OPTIONS "j", DATASET_AND_FILES},
    {"walks", run_walks, "userwpdkf", DATASET_AND_FILES, {"plain", "paddle"}},
    {"keys", run_keys, "Ddc", DATASET_AND_FILES},
    {"save", run_save, "f", TABLE_AND_FILE, {"slotfeed", "paddle"}},
    {"restore", run_restore, "f", TABLE_AND_FILE, {"slotfeed", "paddle"}},
    {"load", run_load, "N", DATASET_AND_FILES},
    {"cancel", run_cancel, "", ONE_DATASET},
    {"release", run_release, "W", ONE_DATASET},
    {"reload", run_reload, "", NOTHING},
    {"status", run_status, "j", 0, 1, "one dataset at most"},
    {"top", run_top, "n", NOTHING},
};

typedef struct {
    invocation call;
    const char *socket, *config;
    const command_entry *command;
    bool given[SF_COUNT(options)];
    SF_VEC(const char *) shuffled;
} arguments;

static sf_result read_number(const char *name, uint64_t least, uint64_t most, uint64_t *out,
                             sf_error *error)
{
    char *end;
    errno = 0;
    *out = strtoull(optarg, &end, 10);
    if (optarg[0] < '0' || optarg[0] > '9' || *end || errno || *out < least || *out > most)
        return sf_fail(error, SF_INVALID, "--%s takes a whole number from %llu to %llu, not '%s'",
                       name, (unsigned long long)least, (unsigned long long)most, optarg);
    return SF_OK;
}

static sf_result read_count(const char *name, uint64_t least, uint32_t *out, sf_error *error)
{
    uint64_t value;
    SF_TRY(read_number(name, least, INT32_MAX, &value, error));
    *out = (uint32_t)value;
    return SF_OK;
}

static sf_result read_option(const struct option *option, arguments *parsed, sf_error *error)
{
    sf_reader_options *reader = &parsed->call.reader;
    switch (option->val) {
    case 'S': parsed->socket = optarg; break;
    case 'C': parsed->config = optarg; break;
    case 'j': parsed->call.json = true; break;
    case 'W': parsed->call.wait = true; break;
    case 'N': parsed->call.no_wait = true; break;
    case 'u': reader->shuffle = true; break;
    case 'i': reader->index = true; break;
    case 't': reader->tail = optarg; break;
    case 'f': parsed->call.format = optarg; break;
    case 'T': parsed->call.twice = true; break;
    case 'c': parsed->call.counts = true; break;
    case 'K': reader->keys = optarg; break;
    case 'D': return read_count(option->name, 1, &parsed->call.devices, error);
    case 'P': reader->phase = optarg; break;
    case 'x':
        if (!sf_vec_push(&parsed->shuffled, optarg))
            return sf_fail_memory(error);
        reader->shuffle_slots = parsed->shuffled.at;
        reader->shuffle_slot_count = parsed->shuffled.count;
        break;
    case 'd': reader->device = optarg; break;
    case 'k': reader->packer = optarg; break;
    case 'b': return read_count(option->name, 1, &reader->batch_size, error);
    case 'n': return read_count(option->name, 1, &parsed->call.count, error);
    case 'r': return read_count(option->name, 0, &reader->rank, error);
    case 'w': return read_count(option->name, 1, &reader->world, error);
    case 's': return read_number(option->name, 0, UINT64_MAX, &reader->seed, error);
    case 'e': return read_number(option->name, 0, UINT64_MAX, &reader->epoch, error);
    default: return read_number(option->name, 0, UINT64_MAX, &reader->position, error);
    }
    return SF_OK;
}

static sf_result check_reader(const sf_reader_options *reader, sf_error *error)
{
    static const char *const tails[] = {"spread", "drop", "pad", NULL};
    if (reader->tail && sf_word_index(tails, reader->tail) < 0)
        return sf_fail(error, SF_INVALID, "--tail is spread, drop or pad, not '%s'", reader->tail);
    if (reader->rank >= sf_max(reader->world, 1))
        return sf_fail(error, SF_INVALID, "--rank must be below --world");
    return SF_OK;
}

/* To keys, --device is a number. */
static sf_result read_device_share(invocation *call, sf_error *error)
{
    if (!call->devices != !call->reader.device)
        return sf_fail(error, SF_INVALID, "give both --devices and --device");
    call->devices += !call->devices;
    optarg = (char *)call->reader.device;
    if (optarg)
        SF_TRY(read_count("device", 0, &call->device, error));
    return call->device < call->devices
               ? SF_OK
               : sf_fail(error, SF_INVALID, "--device must be below --devices");
}

static sf_result read_command(char **words, int count, arguments *parsed, sf_error *error)
{
    if (count == 0)
        return sf_fail(error, SF_INVALID, "name a command");
    const command_entry *entry = commands;
    while (strcmp(entry->name, words[0]) != 0)
        if (++entry == commands + SF_COUNT(commands))
            return sf_fail(error, SF_INVALID, "there is no command '%s'", words[0]);
    if (count - 1 < entry->least_words || count - 1 > entry->most_words)
        return sf_fail(error, SF_INVALID, "%s takes %s", entry->name, entry->words);
    for (size_t i = 0; i < SF_COUNT(options); i++)
        if (parsed->given[i] && !strchr("SC", options[i].val) &&
            !strchr(entry->options, options[i].val))
            return sf_fail(error, SF_INVALID, "%s does not take --%s", entry->name,
                           options[i].name);
    if (!parsed->socket == !parsed->config && entry->run != run_init)
        return sf_fail(error, SF_INVALID, "give one of --socket and --config");
    parsed->command = entry;
    int before_files = entry->run == run_init ? 1 : 2;
    parsed->call.dataset = count > 1 ? words[1] : NULL;
    parsed->call.files = words + (count > before_files ? before_files : 0);
    parsed->call.file_count = count > before_files ? (size_t)(count - before_files) : 0;
    const char *format = parsed->call.format;
    if (format && sf_word_index(entry->formats, format) < 0)
        return sf_fail(error, SF_INVALID, "--format is %s or %s, not '%s'", entry->formats[0],
                       entry->formats[1], format);
    if (entry->run == run_keys)
        SF_TRY(read_device_share(&parsed->call, error));
    return check_reader(&parsed->call.reader, error);
}

/* SF_END after --help or --version. */
static sf_result read_arguments(int argc, char **argv, arguments *parsed, sf_error *error)
{
    for (int code, index; (code = getopt_long(argc, argv, ":h", options, &index)) != -1;) {
        if (code == 'h' || code == 'V') {
            fputs(code == 'h' ? usage : "slotfeedctl " SF_VERSION "\n", stdout);
            return SF_END;
        }
        if (code == '?' || code == ':')
            return sf_fail(error, SF_INVALID, "'%s' %s", argv[optind - 1],
                           code == ':' ? "needs a value" : "is not an option");
        parsed->given[index] = true;
        SF_TRY(read_option(&options[index], parsed, error));
    }
    return read_command(argv + optind, argc - optind, parsed, error);
}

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

/* A private daemon is the slotfeedd that lies beside this program. */
static sf_result reach_daemon(arguments *parsed, sf_error *error)
{
    sf_client_options max_wait = {
        .struct_size = sizeof max_wait,
        .wait_ms = 1000, /* for a daemon that is starting */
        .context = &parsed->call,
        .silent = report_silence,
    };
    if (parsed->socket)
        return sf_connect(parsed->socket, &max_wait, &parsed->call.client, error);
    char self[PATH_MAX], program[PATH_MAX + sizeof "/slotfeedd"];
    if (!realpath("/proc/self/exe", self))
        return sf_fail_errno(error, "cannot find this program's folder");
    snprintf(program, sizeof program, "%s/slotfeedd", dirname(self));
    parsed->call.is_private = true;
    sf_start_options start = {sizeof start, program, parsed->config,
                              .no_load = parsed->command->loads_for_itself};
    return sf_start(&start, &max_wait, &parsed->call.client, error);
}

static int run(int argc, char **argv, arguments *parsed)
{
    sf_error error;
    sf_result result = read_arguments(argc, argv, parsed, &error);
    if (result == SF_END)
        return 0;
    if (result != SF_OK) {
        fprintf(stderr, "slotfeedctl: %s\n\n%s", error.message, usage);
        return EXIT_USAGE;
    }
    char input[PATH_MAX];
    result = name_input(&parsed->call, input, &error);
    if (result == SF_OK && parsed->command->run != run_init)
        result = reach_daemon(parsed, &error);
    if (result == SF_OK)
        result = parsed->command->run(&parsed->call, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && result == SF_OK)
        result = sf_fail_errno(&error, "cannot write the output");
    if (result != SF_OK)
        fprintf(stderr, "slotfeedctl: %s\n", error.message);
    sf_disconnect(parsed->call.client);
    return result == SF_OK ? 0 : EXIT_FAILED;
}

int main(int argc, char **argv)
{
    arguments parsed = {.call.reader.struct_size = sizeof(sf_reader_options)};
    int status = run(argc, argv, &parsed);
    free(parsed.shuffled.at);
    return status;
}
