#include "daemon/pass/join.h"

#include <stdlib.h>

#include "daemon/pass/load.h"
#include "daemon/pass/pass_internal.h"

typedef struct side_pass {
    pass_ref ref;
    SLIST_ENTRY(side_pass) link;
} side_pass;

void side_passes_release(struct side_passes *sides)
{
    for (side_pass *first; (first = SLIST_FIRST(sides));) {
        SLIST_REMOVE_HEAD(sides, link);
        pass_ref_drop(&first->ref);
        free(first);
    }
}

sf_result side_pass_find(daemon_context *daemon, const char *name, pass **side, sf_error *error)
{
    if (pass_by_name(daemon, name, side, error) != SF_OK) {
        load_params params = {.config = daemon->config,
                              .dataset = config_dataset(daemon->config, name, NULL),
                              .published = true};
        if (!params.dataset || !params.dataset->files.count || params.dataset->was_released)
            return error->result;
        SF_TRY(pass_load(daemon, &params, side, error));
    }
    return pass_outcome(*side, error);
}

static pass *find_kept(const struct side_passes *sides, const char *name)
{
    side_pass *each = sides ? SLIST_FIRST(sides) : NULL;
    while (each && (!each->ref.pass || strcmp(each->ref.pass->dataset->name, name) != 0))
        each = SLIST_NEXT(each, link);
    return each ? each->ref.pass : NULL;
}

static bool keep(struct side_passes *sides, pass *side, pass_ref ref)
{
    side_pass *kept = malloc(sizeof *kept);
    if (!kept)
        return false;
    kept->ref = ref;
    pass_ref_take(&kept->ref, side);
    SLIST_INSERT_HEAD(sides, kept, link);
    return true;
}

bool side_passes_hold(struct side_passes *holds, const struct side_passes *sides,
                      const budget *user)
{
    const side_pass *each;
    SLIST_FOREACH (each, sides, link)
        if (!keep(holds, each->ref.pass, (pass_ref){.role = PASS_HOLD, .user = user}))
            return false;
    return true;
}

join_table pass_join_table(pass *self)
{
    return (join_table){.dataset = self->dataset,
                        .counts = self->join_counts,
                        .table = self->side ? &self->side->table : NULL,
                        .indexes = self->side ? self->side->indexes : NULL,
                        .owner = self};
}

sf_result side_passes_take(daemon_context *daemon, struct side_passes *sides,
                           const struct side_passes *same, const char *name, pass **side,
                           sf_error *error)
{
    if ((*side = find_kept(sides, name)))
        return SF_OK;
    if (!(*side = find_kept(same, name)))
        SF_TRY(side_pass_find(daemon, name, side, error));
    return keep(sides, *side, (pass_ref){.role = PASS_PIN}) ? SF_OK : sf_fail_memory(error);
}

sf_result side_passes_keep(daemon_context *daemon, struct side_passes *sides,
                           const struct side_passes *same, const char *name, join_table *table,
                           sf_error *error)
{
    pass *side;
    if (side_passes_take(daemon, sides, same, name, &side, error) != SF_OK) {
        sf_error_within(error, "the joined dataset '%s'", name);
        return error->result;
    }
    *table = pass_join_table(side);
    return SF_OK;
}
