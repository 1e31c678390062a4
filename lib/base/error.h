/* An error is a code and a message. The macros evaluate to the code: `return sf_fail(...)`. */
#pragma once

#include "base/core.h"
#include "slotfeed.h"

#define sf_fail(error, code, ...) (sf_error_set(error, code, __VA_ARGS__), (sf_result)(code))
#define sf_fail_errno(error, ...) (sf_error_set_errno(error, __VA_ARGS__), (sf_result)SF_SYSTEM)
#define sf_fail_memory(error) sf_fail(error, SF_SYSTEM, "out of memory")

/* Returns from the caller unless the call gives SF_OK. Only where there is nothing to undo. */
#define SF_TRY(call)                                                                               \
    do {                                                                                           \
        sf_result tried = (call);                                                                  \
        if (tried != SF_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

/* The whole message is escaped by sf_escape, so arguments may hold any of a user's text. */
void sf_error_set(sf_error *error, sf_result code, const char *format, ...) SF_PRINTF(3, 4);

/* SF_SYSTEM, with the message "message: strerror(errno)". */
void sf_error_set_errno(sf_error *error, const char *format, ...) SF_PRINTF(2, 3);

/* Puts "context: " before the message. */
void sf_error_within(sf_error *error, const char *format, ...) SF_PRINTF(2, 3);
