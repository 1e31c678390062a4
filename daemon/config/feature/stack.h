/* The option `stack`, as readers and serving take it. */
#pragma once

#include "daemon/config/feature/joiner.h"

/* Hears of each column, and of the slots in it. False if memory ran out. */
typedef bool stack_visitor(joiner *batch, const sf_slot *column, const sf_slot *const *slots,
                           size_t count);

/* Adds its columns to the joiner's, once all others have been offered. `visit` may be NULL. */
sf_result stacks_add(joiner *batch, const char *option, stack_visitor *visit, sf_error *error);
