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
        if (!params.dataset || !params.dataset->files.count)
            return error->result;
        SF_TRY(pass_load(daemon, &params, side, error));
    }
    return pass_outcome(*side, error);
}

static pass *find_kept(const struct side_passes *sides, const char *name)
{
    side_pass *each = sides ? SLIST_FIRST(sides) : NULL;
    while (each && strcmp(each->ref.pass->dataset->name, name) != 0)
        each = SLIST_NEXT(each, link);
    return each ? each->ref.pass : NULL;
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
    side_pass *kept = calloc(1, sizeof *kept);
    if (!kept)
        return sf_fail_memory(error);
    kept->ref.role = PASS_PIN;
    pass_ref_take(&kept->ref, *side);
    SLIST_INSERT_HEAD(sides, kept, link);
    return SF_OK;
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
