#include "daemon/server/holds.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_HOLDS 65536

/* It outlasts its reference if the pass is released, so that the client can still drop it. */
typedef struct hold {
    uint64_t pass_id;
    pass_ref ref;
    LIST_ENTRY(hold) link;
} hold;

sf_result holds_reserve(holds *self, sf_error *error)
{
    if (self->count >= MAX_HOLDS)
        return sf_fail(error, SF_LIMIT,
                       "this connection has %d holds on passes, which is the limit", MAX_HOLDS);
    if (!self->spare)
        self->spare = malloc(sizeof *self->spare);
    return self->spare ? SF_OK : sf_fail_memory(error);
}

void holds_add(holds *self, const budget *user, pass *held)
{
    hold *added = self->spare;
    self->spare = NULL;
    *added = (hold){.pass_id = pass_id(held), .ref = {.role = PASS_HOLD, .user = user}};
    pass_ref_take(&added->ref, held);
    LIST_INSERT_HEAD(&self->list, added, link);
    self->count++;
}

static void free_hold(hold *self)
{
    pass_ref_drop(&self->ref);
    free(self);
}

sf_result holds_drop(holds *self, uint64_t id, sf_error *error)
{
    hold *each;
    LIST_FOREACH (each, &self->list, link) {
        if (each->pass_id == id) {
            LIST_REMOVE(each, link);
            self->count--;
            free_hold(each);
            return SF_OK;
        }
    }
    return sf_fail(error, SF_NOT_FOUND, "this client does not hold pass %" PRIu64, id);
}

void holds_free(holds *self)
{
    for (hold *each = LIST_FIRST(&self->list), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        free_hold(each);
    }
    free(self->spare);
}
