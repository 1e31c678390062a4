#include "log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

static bool quiet;

void log_be_quiet(void)
{
    quiet = true;
}

static void write_line(const char *level, const char *format, va_list arguments)
{
    char raw[4096], line[4096];
    vsnprintf(raw, sizeof raw, format, arguments);
    fprintf(stderr, "slotfeedd: %s%s\n", level, sf_escape(line, sizeof line, raw, strlen(raw)));
}

#define DEFINE_LEVEL(name, level, shown)                                                           \
    void name(const char *format, ...)                                                             \
    {                                                                                              \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        if (shown)                                                                                 \
            write_line(level, format, arguments);                                                  \
        va_end(arguments);                                                                         \
    }

DEFINE_LEVEL(log_info, "", !quiet)
DEFINE_LEVEL(log_warning, "warning: ", true)
DEFINE_LEVEL(log_error, "error: ", !quiet)
