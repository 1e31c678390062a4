#include "log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/text.h"

static bool is_quiet, is_journal;

void log_open(bool quiet)
{
    const char *journal = getenv("JOURNAL_STREAM");
    char ours[48] = "";
    struct stat file;
    if (fstat(STDERR_FILENO, &file) == 0)
        snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    is_journal = journal && strcmp(journal, ours) == 0;
    is_quiet = quiet;
}

SF_PRINTF(2, 0) static void write_line(const char *prefix, const char *format, va_list arguments)
{
    char raw[4096], line[4096];
    vsnprintf(raw, sizeof raw, format, arguments);
    fprintf(stderr, "%s%s\n", prefix, sf_escape(line, sizeof line, raw, strlen(raw)));
}

#define DEFINE_LEVEL(name, priority, level, shown)                                                 \
    void name(const char *format, ...)                                                             \
    {                                                                                              \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        if (shown)                                                                                 \
            write_line(is_journal ? (priority) : "slotfeedd: " level, format, arguments);          \
        va_end(arguments);                                                                         \
    }

DEFINE_LEVEL(log_info, SD_INFO, "", !is_quiet)
DEFINE_LEVEL(log_warning, SD_WARNING, "warning: ", true)
DEFINE_LEVEL(log_error, SD_ERR, "error: ", !is_quiet)
