#include "daemon/cmd/ctl/init/foreign.h"

#include <regex.h>

#include "daemon/cmd/ctl/init/or_exit.h"
#include "format/first_bytes.h"

#define HEAD_BYTES 4096
#define NUL "\x7F" /* stands for a zero byte, which a pattern cannot have */
#define CONTROL "[\4-\10\16-\31]"
#define PAIR "[A-Za-z0-9_]+:[A-Za-z0-9_.+-]+"

/* The first that matches the start of a file counts. */
static const struct {
    const char *pattern; /* POSIX, extended */
    const char *what, *command;
} signatures[] = {
    {"^BZh[1-9]1AY&SY", "it is compressed with bzip2", "bzip2 -dc"},
    {"^\xFD"
     "7zXZ",
     "it is compressed with xz", "xz -dc"},
    {"^.{257}ustar[ " NUL "]", "it is a tar archive", "tar -xO"},
    {"^PK\3\4", "it is a zip archive or a workbook: unpack it, or save the sheet as CSV", NULL},
    {"^Obj\1", "it is Avro: write it as Parquet", NULL},
    {"^\x93NUMPY", "it is a NumPy array: write it as Parquet or CSV", NULL},
    {"^[^\n]*" NUL "|" NUL ".*" CONTROL "|" CONTROL ".*" NUL, /* a NUL alone may pad a cell */
     "it is binary, and in no format that init knows", NULL},
    {"^[[:space:]]*<(!doctype|html|\\?xml)", "it is HTML or XML, as a failed download may be",
     NULL},
    {"^%%?MatrixMarket", "it is a Matrix Market file, which is for a dataset's \"graph\"", NULL},
    {"^[^\n\"]*(\"[^\n\"]*\"[^\n\"]*)*\r[^\r\n]",
     "its lines end in a carriage return (CR) alone, and must end in LF or CRLF", "tr '\\r' '\\n'"},
    {"^[[:space:]]*(\\[[[:space:]]*[{]|[{]\r?\n)",
     "it is one JSON document, and not JSON Lines: write one object on each line", NULL},
    {"^[{]u?'", "its lines are Python's dictionaries, and not JSON: write them with json.dumps",
     NULL},
    {"^[-+]?[0-9.]+ [^|\t,;\n]*\\|([A-Za-z_][^ |\n]* [^ |\n]| [^ |\n]+:[-0-9.])",
     "it is Vowpal Wabbit's format, which needs a pipe command that prints each line as a label "
     "and name:value tokens",
     NULL},
    {"^[^\1\2\3\n]*,[^\1\2\3\n]*\2[^\1\2\3\n]*\3",
     "it has features as field^Bid^Cweight, like Ali-CCP, which need a pipe command; this one "
     "drops the weights",
     "sed 's/\\x03[-+.0-9eE]*//g' | tr ',\\001\\002' '  :'"},
    {"^([A-Za-z0-9_.+-]+,)*([0-9]{3,}|[A-Za-z_][A-Za-z0-9_]*):[A-Za-z0-9_.+-]+(," PAIR ")+\r?\n",
     "it has name:value tokens with commas between them, where spaces belong", "tr , ' '"},
};

static bool matches(const char *pattern, const char *text)
{
    regex_t compiled;
    exit_unless(regcomp(&compiled, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) == 0);
    bool is_match = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return is_match;
}

sf_result refuse_with_command(const sample *from, const char *what, const char *command,
                              sf_error *error)
{
    if (from->command)
        return sf_fail(error, SF_DATA, "%s. Add \"| %s\" to the pipe command", what, command);
    return sf_fail(error, SF_DATA,
                   "%s. Run init with --pipe-command \"%s\", which sets \"pipe_command\"", what,
                   command);
}

static sf_result examine(const sample *from, const file_sample *file, sf_error *error)
{
    sf_error cause;
    if (sf_check_first_bytes((sf_chunk){(char *)file->text.start, length_of(file->text)}, true,
                             &cause) != SF_OK)
        return sf_fail(
            error, SF_DATA, "%s%s", cause.message,
            strstr(cause.message, "pipe_command") ? ", which init takes as --pipe-command" : "");
    char head[HEAD_BYTES] = "";
    const char *start = file->text.start;
    start += strncmp(start, SF_BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    for (size_t i = 0; i + 1 < sizeof head && start + i < file->text.end; i++)
        head[i] = (char)(start[i] ? start[i] : NUL[0]);
    for (size_t i = 0; i < SF_COUNT(signatures); i++) {
        if (!matches(signatures[i].pattern, head))
            continue;
        if (signatures[i].command)
            return refuse_with_command(from, signatures[i].what, signatures[i].command, error);
        return sf_fail(error, SF_DATA, "%s", signatures[i].what);
    }
    return SF_OK;
}

sf_result refuse_foreign(const sample *from, sf_error *error)
{
    bool is_text = !from->format || sample_is(from, "jsonl");
    for (size_t i = 0; is_text && i < from->files.count; i++) {
        if (examine(from, &from->files.at[i], error) != SF_OK) {
            sf_error_within(error, "%s", from->files.at[i].path);
            return SF_DATA;
        }
    }
    return SF_OK;
}
