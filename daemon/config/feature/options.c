#include "daemon/config/feature/options.h"

#include "base/text.h"
#include "pack/pad.h"

sf_result reader_option_parse(const char *name, const char *text, const char *const *keys,
                              json_node *at, sf_error *error)
{
    static const json_node options; /* a path starts below its root */
    json_error_t why;
    *at =
        (json_node){.value = text ? json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &why)
                                  : json_object(),
                    .parent = &options,
                    .name = name};
    if (!at->value && text)
        return cfg_fail(at, error, "is not JSON: %s", why.text);
    return at->value ? cfg_object(at, keys, error) : sf_fail_memory(error);
}

static sf_result pad_list(const joiner *batch, json_node at, sf_pad_side side, sf_error *error)
{
    uint32_t length;
    SF_TRY(cfg_count(at, 1, SF_MAX_DENSE_WIDTH, &length, error));
    if (!sf_slot_choice_covers(batch->choice, at.name))
        return SF_OK;
    if (!sf_slot_choice_has(batch->choice, at.name))
        return cfg_fail(&at, error, "is not among the slots that are asked for");
    return sf_columns_pad(batch->columns, batch->schema, at.name, length, side, error);
}

sf_result padding_add(const joiner *batch, const char *pad, const char *pad_side, sf_error *error)
{
    int side = pad_side ? sf_word_index((const char *[]){"right", "left", NULL}, pad_side) : 0;
    if (side < 0)
        return sf_fail(error, SF_INVALID, "pad_side is right or left, not '%s'", pad_side);
    json_node at;
    sf_result result = reader_option_parse("pad", pad, NULL, &at, error);
    for (void *each = json_object_iter(at.value); each && result == SF_OK;
         each = json_object_iter_next(at.value, each))
        result = pad_list(batch, cfg_member(&at, json_object_iter_key(each)),
                          side ? SF_PAD_LEFT : SF_PAD_RIGHT, error);
    json_decref(at.value);
    return result;
}
