/* The stage of Paddle's rules. It lists no keys: "dialect" and "uid_slot" are among every dataset's
 * own, and fingerprints have their own way of counting them. */
#include "daemon/config/stage/stage.h"

static const char *const dialects[] = {"paddle-queue", "paddle-memory", "paddle-slotrecord", NULL};

static bool has_slot_with_rule(const sf_schema *schema)
{
    for (const sf_slot *slot = schema->slots.at; slot < schema->slots.at + schema->slots.count;
         slot++)
        if (slot->computed || slot->expand || slot->inferred)
            return true;
    return false;
}

static sf_result read_rules(const json_node *at, dataset_config *dataset, sf_error *error)
{
    sf_paddle_rules *rules = &dataset->load_spec.format_spec.rules;
    sf_schema *input_schema = &dataset->input_schema;
    json_node uid_key = cfg_member(at, "uid_slot");
    const char *uid = NULL;
    int dialect = -1;
    SF_TRY(cfg_choice(cfg_member(at, "dialect"), dialects, &dialect, error));
    SF_TRY(cfg_string(uid_key, &uid, error));
    const sf_slot *logkey = sf_schema_find(input_schema, "logkey");
    rules->dialect = (sf_dialect)(dialect + 1);
    rules->logkey = logkey && logkey->kind == SF_TEXT ? logkey : NULL;
    rules->uid = uid ? sf_schema_find(input_schema, uid) : NULL;
    if (uid && (!rules->uid || !rules->uid->used || rules->uid->kind != SF_IDS))
        return cfg_fail(&uid_key, error, "'%s' is not a uint64 slot that is used", uid);
    input_schema->negative_is_empty = rules->dialect >= SF_PADDLE_MEMORY;
    if (!rules->dialect && !uid && !has_slot_with_rule(&dataset->schema))
        return SF_OK;
    sf_paddle_stage paddle = sf_paddle_stage_of(*rules, input_schema);
    return stage_append(dataset, &paddle.stage, sizeof paddle, error);
}

const stage_config paddle_stage_config = {.read = read_rules};
