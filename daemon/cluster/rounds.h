/* The rounds of an exchange, as operations on a shared buffer of slotfeed-exchange. The messages
 * lie where a table's keys would, in host order. The numbers are each host's message's bytes, and
 * then 1 if the source has records left to send. A round that fails cancels the new pass. */
#pragma once

#include "daemon/op/async_op.h"

extern const op_class round_class;

/* Its kinds. */
enum {
    ROUND_SEND,    /* fills the buffer with the source's next records, and grows it if need be */
    ROUND_RECEIVE, /* adds the buffer's records to the new pass */
};
