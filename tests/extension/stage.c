/* An example of a stage: with "required_slot": NAME, a dataset drops the records in which that slot
 * is empty. They are counted as "filtered".
 *
 * A real one goes in daemon/config/stage. All that it needs besides is this line:
 *
 *     daemon/config/stage/registry.def: STAGE(required_slot)
 */
#include "daemon/config/stage/stage.h"

typedef struct {
    sf_stage stage; /* first */
    uint32_t field;
} required_slot;

/* On any worker, for a few dozen records at a time. */
static bool run(const sf_stage *stage, sf_stage_io *io)
{
    const required_slot *self = (const required_slot *)stage;
    while (sf_stage_next(io))
        if (io->record[self->field].length > 0 && !sf_stage_keep(io))
            return false;
    return true;
}

/* When the config is read, for each dataset. */
static sf_result read_keys(const json_node *at, dataset_config *dataset, sf_error *error)
{
    json_node key = cfg_member(at, "required_slot");
    const char *name = NULL;
    SF_TRY(cfg_string(key, &name, error));
    if (!name)
        return SF_OK;
    const sf_slot *slot = sf_schema_find(&dataset->schema, name);
    if (!slot || !slot->used)
        return cfg_fail(&key, error, "'%s' is not a slot that is used", name);
    required_slot settings = {.stage.run = run, .field = slot->field};
    return stage_append(dataset, &settings.stage, sizeof settings, error);
}

const stage_config required_slot_stage_config = {
    .keys = (const char *const[]){"required_slot", NULL},
    .read = read_keys,
};
