/* The passes that one client holds. A pass may be held more than once. */
#pragma once

#include "daemon/pass/pass.h"

/* All zeros is an empty list. */
typedef struct {
    LIST_HEAD(, hold) list;
    size_t count;
    struct hold *spare;
} holds;

/* Makes sure that the next holds_add cannot fail. */
sf_result holds_reserve(holds *self, sf_error *error);
void holds_add(holds *self, const budget *user, pass *held);
sf_result holds_drop(holds *self, uint64_t id, sf_error *error);
void holds_free(holds *self);
