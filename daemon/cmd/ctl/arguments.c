#include "daemon/cmd/ctl/arguments.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    FIRST_FLAG_CODE = 256, /* for getopt_long, above those of short options */
};

/* ---- Flags ---- */

#define MAX_FLAGS (OWN_FLAG_COUNT + SF_READER_OPTION_COUNT)

/* Both tables of flags, as parallel arrays. */
typedef struct {
    struct option for_getopt[MAX_FLAGS + 1];
    const sf_option *options[MAX_FLAGS];
    bool given[MAX_FLAGS];
    int count;
} flag_set;

static void add_flag(flag_set *flags, const sf_option *option)
{
    int i = flags->count++;
    flags->options[i] = option;
    flags->for_getopt[i] = (struct option){
        .name = option->flag,
        .has_arg = option->type == SF_OPTION_BOOL ? no_argument : required_argument,
        .val = FIRST_FLAG_CODE + i,
    };
}

static bool is_reader_flag(const sf_option *option)
{
    return option->name != NULL;
}

static sf_result parse_number(const char *flag, const char *text, uint64_t min, uint64_t max,
                              uint64_t *out, sf_error *error)
{
    char *end;
    errno = 0;
    *out = strtoull(text, &end, 10);
    if (text[0] < '0' || text[0] > '9' || *end || errno || *out < min || *out > max)
        return sf_fail(error, SF_INVALID, "--%s takes a whole number from %llu to %llu, not '%s'",
                       flag, (unsigned long long)min, (unsigned long long)max, text);
    return SF_OK;
}

static sf_result parse_u32(const char *flag, const char *text, uint64_t min, uint32_t *out,
                           sf_error *error)
{
    uint64_t value;
    SF_TRY(parse_number(flag, text, min, INT32_MAX, &value, error));
    *out = (uint32_t)value;
    return SF_OK;
}

static sf_result append(const char ***list, size_t *count, const char *text, sf_error *error)
{
    const char **longer = reallocarray(*list, *count + 1, sizeof *longer);
    if (!longer)
        return sf_fail_memory(error);
    longer[(*count)++] = text;
    *list = longer;
    return SF_OK;
}

static sf_result parse_flag(const sf_option *option, const char *text, arguments *parsed,
                            sf_error *error)
{
    char *base = is_reader_flag(option) ? (char *)&parsed->call.reader : (char *)parsed;
    void *member = base + option->offset;
    switch (option->type) {
    case SF_OPTION_BOOL: *(bool *)member = true; break;
    case SF_OPTION_TEXT: *(const char **)member = text; break;
    case SF_OPTION_U32: return parse_u32(option->flag, text, 0, member, error);
    case SF_OPTION_COUNT: return parse_u32(option->flag, text, 1, member, error);
    case SF_OPTION_U64: return parse_number(option->flag, text, 0, UINT64_MAX, member, error);
    case SF_OPTION_LIST:
        return append(member, (size_t *)(base + option->count_offset), text, error);
    }
    return SF_OK;
}

/* ---- The command ---- */

static bool takes_flag(const command_entry *entry, const sf_option *option)
{
    return strcmp(option->flag, "socket") == 0 || strcmp(option->flag, "config") == 0 ||
           (entry->takes_reader_flags && is_reader_flag(option)) ||
           (entry->flags && sf_word_index(entry->flags, option->flag) >= 0);
}

/* The daemon would refuse these too, but only after the load. */
static sf_result check_reader(const sf_reader_options *reader, sf_error *error)
{
    static const char *const tails[] = {"spread", "drop", "pad", NULL};
    if (reader->tail && sf_word_index(tails, reader->tail) < 0)
        return sf_fail(error, SF_INVALID, "--tail is spread, drop or pad, not '%s'", reader->tail);
    if (reader->rank >= sf_max(reader->world, 1))
        return sf_fail(error, SF_INVALID, "--rank must be below --world");
    return SF_OK;
}

/* For the command keys, --device is an index among --devices. */
static sf_result parse_device_index(invocation *call, sf_error *error)
{
    if (!call->devices != !call->reader.device)
        return sf_fail(error, SF_INVALID, "give both --devices and --device");
    call->devices = call->devices ? call->devices : 1;
    if (call->reader.device)
        SF_TRY(parse_u32("device", call->reader.device, 0, &call->device, error));
    if (call->device >= call->devices)
        return sf_fail(error, SF_INVALID, "--device must be below --devices");
    return SF_OK;
}

static sf_result parse_command(char **words, int count, const flag_set *flags, arguments *parsed,
                               sf_error *error)
{
    if (count == 0)
        return sf_fail(error, SF_INVALID, "name a command");
    const command_entry *entry = commands;
    while (strcmp(entry->name, words[0]) != 0)
        if (!(++entry)->name)
            return sf_fail(error, SF_INVALID, "there is no command '%s'", words[0]);
    if (count - 1 < entry->min_operands || count - 1 > entry->max_operands)
        return sf_fail(error, SF_INVALID, "%s takes %s", entry->name, entry->operands);
    for (int i = 0; i < flags->count; i++)
        if (flags->given[i] && !takes_flag(entry, flags->options[i]))
            return sf_fail(error, SF_INVALID, "%s does not take --%s", entry->name,
                           flags->options[i]->flag);
    parsed->run = entry->run;
    parsed->no_load = entry->no_load;
    parsed->needs_daemon = entry->run != run_init;
    if (parsed->needs_daemon && !parsed->socket == !parsed->config)
        return sf_fail(error, SF_INVALID, "give one of --socket and --config");
    int first_file = entry->run == run_init || count == 1 ? 1 : 2;
    parsed->call.dataset = count > 1 ? words[1] : NULL;
    parsed->call.files = words + first_file;
    parsed->call.file_count = (size_t)(count - first_file);
    const char *format = parsed->call.format;
    if (format && sf_word_index(entry->formats, format) < 0)
        return sf_fail(error, SF_INVALID, "--format is %s or %s, not '%s'", entry->formats[0],
                       entry->formats[1], format);
    if (parsed->call.json && parsed->call.html)
        return sf_fail(error, SF_INVALID, "give one of --json and --html");
    if (entry->run == run_keys)
        SF_TRY(parse_device_index(&parsed->call, error));
    return check_reader(&parsed->call.reader, error);
}

sf_result arguments_parse(int argc, char **argv, arguments *parsed, sf_error *error)
{
    *parsed = (arguments){.call.reader.struct_size = sizeof(sf_reader_options)};
    flag_set flags = {0};
    for (size_t i = 0; i < SF_COUNT(own_flags); i++)
        add_flag(&flags, &own_flags[i]);
    for (const sf_option *option = sf_reader_option_table; option->name; option++)
        if (option->flag)
            add_flag(&flags, option);

    for (int code; (code = getopt_long(argc, argv, ":h", flags.for_getopt, NULL)) != -1;) {
        if (code == '?' || code == ':')
            return sf_fail(error, SF_INVALID, "'%s' %s", argv[optind - 1],
                           code == ':' ? "needs a value" : "is not an option");
        if (code >= FIRST_FLAG_CODE) {
            flags.given[code - FIRST_FLAG_CODE] = true;
            SF_TRY(parse_flag(flags.options[code - FIRST_FLAG_CODE], optarg, parsed, error));
        }
        if (code == 'h' || parsed->help) {
            print_usage(stdout);
            return SF_END;
        }
        if (parsed->version) {
            puts("slotfeedctl " SF_VERSION);
            return SF_END;
        }
    }
    return parse_command(argv + optind, argc - optind, &flags, parsed, error);
}

void arguments_free(arguments *parsed)
{
    for (const sf_option *option = sf_reader_option_table; option->name; option++)
        if (option->type == SF_OPTION_LIST)
            free(*(const char ***)((char *)&parsed->call.reader + option->offset));
}
