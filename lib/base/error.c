#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

SF_PRINTF(3, 0)
static void compose(sf_error *error, const char *suffix, const char *format, va_list arguments)
{
    char raw[2 * sizeof error->message];
    vsnprintf(raw, sizeof error->message, format, arguments);
    size_t length = strlen(raw);
    if (suffix)
        snprintf(raw + length, sizeof raw - length, ": %s", suffix);
    sf_escape(error->message, sizeof error->message, raw, strlen(raw));
}

void sf_error_set(sf_error *error, sf_result code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error->result = code;
    compose(error, NULL, format, arguments);
    va_end(arguments);
}

void sf_error_set_errno(sf_error *error, const char *format, ...)
{
    char space[128];
    const char *reason = strerror_r(errno, space, sizeof space);
    va_list arguments;
    va_start(arguments, format);
    error->result = SF_SYSTEM;
    compose(error, reason, format, arguments);
    va_end(arguments);
}

void sf_error_within(sf_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error, error->message, format, arguments);
    va_end(arguments);
}
