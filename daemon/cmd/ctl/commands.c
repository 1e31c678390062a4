#include "daemon/cmd/ctl/commands.h"

#include <limits.h>
#include <string.h>

#define FLAG(word, type_, member, value, what)                                                     \
    {                                                                                              \
        .flag = (word), .type = SF_OPTION_##type_, .offset = offsetof(arguments, member),          \
        .help = (value), .about = (what)                                                           \
    }
const sf_option own_flags[] = {
    FLAG("socket", TEXT, socket, "PATH", "of a daemon that runs"),
    FLAG("config", TEXT, config, "FILE", "run a private daemon while the command takes"),
    FLAG("json", BOOL, call.json, "", "print JSON"),
    FLAG("html", BOOL, call.html, "", "print one page of charts"),
    FLAG("format", TEXT, call.format, "NAME", "one of those that the command lists"),
    FLAG("pipe-command", TEXT, call.pipe_command, "CMD", "read the files through this command"),
    FLAG("set", TEXT, call.set, "JSON", "dataset keys that are known: {\"header\": false}"),
    FLAG("twice", BOOL, call.twice, "", "read again without the cache; fail if records differ"),
    FLAG("against", TEXT, call.against, "DATASET[:SPLIT]", "what to measure drift from"),
    FLAG("devices", COUNT, call.devices, "N", "print only the keys of --device I, among N"),
    FLAG("counts", BOOL, call.counts, "", "print each key's count too"),
    FLAG("extend", BOOL, call.extend, "", "keep every number that has been given"),
    FLAG("no-wait", BOOL, call.no_wait, "", "return once the load has begun"),
    FLAG("wait", BOOL, call.wait, "", "return once the passes are freed"),
    FLAG("count", COUNT, call.count, "N", "stop after N screens"),
    FLAG("help", BOOL, help, "", "print this"),
    FLAG("version", BOOL, version, "", "print the version"),
};

#define COMMAND(word, what) .name = #word, .run = run_##word, .about = (what)
#define OPERANDS(min, max, syntax_, what)                                                          \
    .min_operands = (min), .max_operands = (max), .syntax = (syntax_), .operands = (what)
#define DATASET OPERANDS(1, 1, "DATASET", "a dataset")
#define DATASET_AND_FILES OPERANDS(1, INT_MAX, "DATASET [FILE...]", "a dataset"), .no_load = true
#define TABLE_AND_FILE                                                                             \
    OPERANDS(1, 2, "TABLE [FILE]", "a table, and one file at most"),                               \
        .no_load = true, .formats = {"slotfeed", "paddle"}, FLAGS("format")
#define NOTHING OPERANDS(0, 0, "", "no arguments")
#define FLAGS(...) .flags = ((const char *const[]){__VA_ARGS__, NULL})

const command_entry commands[] = {
    {COMMAND(init, "print a config for these files, to edit; it needs no daemon"),
     OPERANDS(1, INT_MAX, "FILE...", "files"), FLAGS("pipe-command", "set", "json")},
    {COMMAND(check, "read everything: counts, slot statistics, bad lines"), DATASET_AND_FILES,
     FLAGS("json", "twice")},
    {COMMAND(profile, "each slot's values in each split, and their drift"), DATASET_AND_FILES,
     FLAGS("json", "html", "split", "against")},
    {COMMAND(vocabulary, "print each token's id, count and text"),
     OPERANDS(2, 2, "DATASET SLOT", "a dataset and a slot"), .no_load = true},
    {COMMAND(dump, "print a line of JSON for each batch"), DATASET_AND_FILES,
     .takes_reader_flags = true},
    {COMMAND(convert, "print its records; the FILE - is standard input"), DATASET_AND_FILES,
     .formats = {"multislot", "multislot-binary"},
     FLAGS("format", "batch-size", "shuffle", "seed", "epoch", "rank", "world", "tail", "start",
           "phase", "shuffle-slot", "split")},
    {COMMAND(bench, "print the rates of loading and of serving"), DATASET_AND_FILES,
     .takes_reader_flags = true, FLAGS("json")},
    {COMMAND(walks, "print a graph's walks"), DATASET_AND_FILES, .formats = {"plain", "paddle"},
     FLAGS("format", "shuffle", "seed", "epoch", "rank", "world", "start", "device", "packer")},
    {COMMAND(keys, "print its distinct ids, rising"), DATASET_AND_FILES,
     FLAGS("devices", "device", "counts")},
    {COMMAND(save, "write a table's rows, by default to its own file"), TABLE_AND_FILE},
    {COMMAND(restore, "replace a table's rows with a file's"), TABLE_AND_FILE},
    {COMMAND(load, "load a new pass"), DATASET_AND_FILES, FLAGS("no-wait")},
    {COMMAND(fit, "load, and fit its vocabularies and scaling again"), DATASET_AND_FILES,
     FLAGS("extend")},
    {COMMAND(export, "write its transforms, fit and side tables, for serving"),
     OPERANDS(2, 2, "DATASET FILE", "a dataset and a file to write"), .no_load = true},
    {COMMAND(cancel, "stop its loads; the pass that serves stays"), DATASET},
    {COMMAND(release, "free its passes, each with its last reader"), DATASET, FLAGS("wait")},
    {COMMAND(reload, "read the config again, and report the outcome"), NOTHING},
    {COMMAND(status, "passes, files, readers, memory, the slowest stage"),
     OPERANDS(0, 1, "[DATASET]", "one dataset at most"), FLAGS("json")},
    {COMMAND(top, "the status every second, with rates"), NOTHING, FLAGS("count")},
    {0},
};

/* ---- The usage, in GNU's layout, which help2man reads ---- */

enum {
    INDENT = 30,
    WIDTH = 90,
};

/* Goes on to the description's column, from a line that has `used` characters. */
static void print_about(FILE *out, int used, const char *about)
{
    if (used + 2 > INDENT)
        fputc('\n', out);
    fprintf(out, "%*s%s\n", used + 2 > INDENT ? INDENT : INDENT - used, "", about);
}

static void print_command(FILE *out, const command_entry *entry)
{
    print_about(out, fprintf(out, "  %s %s", entry->name, entry->syntax), entry->about);
    int used = entry->takes_reader_flags ? fprintf(out, "%*s[a reader's options]", INDENT, "") : 0;
    for (const char *const *flag = entry->flags; flag && *flag; flag++) {
        char text[WIDTH];
        int length = strcmp(*flag, "format") == 0 ? snprintf(text, sizeof text, "[--format %s|%s]",
                                                             entry->formats[0], entry->formats[1])
                                                  : snprintf(text, sizeof text, "[--%s]", *flag);
        if (used + length >= WIDTH) {
            fputc('\n', out);
            used = 0;
        }
        used += fprintf(out, "%*s%s", used ? 1 : INDENT, "", text);
    }
    if (used)
        fputc('\n', out);
}

static void print_flag(FILE *out, const sf_option *option)
{
    print_about(out,
                fprintf(out, "  --%s%s%s", option->flag, *option->help ? " " : "", option->help),
                option->about);
}

void print_synopsis(FILE *out)
{
    fputs("usage: slotfeedctl (--socket PATH | --config FILE) COMMAND [OPTION...]\n"
          "Inspect and control a slotfeedd. FILEs replace a dataset's own. --help lists the "
          "commands.\n",
          out);
}

void print_usage(FILE *out)
{
    print_synopsis(out);
    fputs("\nCommands:\n", out);
    for (const command_entry *entry = commands; entry->name; entry++)
        print_command(out, entry);
    fputs("\nOptions:\n", out);
    for (size_t i = 0; i < SF_COUNT(own_flags); i++)
        print_flag(out, &own_flags[i]);
    fputs("\nA reader's options:\n", out);
    for (const sf_option *option = sf_reader_option_table; option->name; option++)
        if (option->flag)
            print_flag(out, option);
}
