#include "transform/explode.h"

#include <inttypes.h>

static sf_result count_places(const sf_stage_io *io, uint32_t *places, sf_error *why)
{
    const sf_slot *first = NULL;
    for (uint32_t field = 0; field < io->input_schema->field_count; field++) {
        const sf_slot *slot = io->input_schema->by_field[field];
        uint32_t length = io->record[field].length, width = slot->place_width;
        if (!width)
            continue;
        if (length % width)
            return sf_fail(why, SF_DATA,
                           "slot '%s': %" PRIu32
                           " values cannot be exploded into shapes of %" PRIu32,
                           sf_slot_label(slot), length, width);
        if (first && length / width != *places)
            return sf_fail(why, SF_DATA,
                           "explode: slot '%s' has %" PRIu32 " places, but '%s' has %" PRIu32,
                           sf_slot_label(first), *places, sf_slot_label(slot), length / width);
        first = first ? first : slot;
        *places = length / width;
    }
    return SF_OK;
}

/* The record's spans slide along the lists. */
static bool explode(sf_stage_io *io, uint32_t places)
{
    const sf_schema *schema = io->input_schema;
    for (uint32_t place = 0; place < places; place++) {
        for (uint32_t field = 0; field < schema->field_count; field++) {
            uint32_t width = schema->by_field[field]->place_width;
            sf_span *span = &io->record[field];
            span->at += place ? (size_t)width * span->value_bytes : 0;
            span->length = width ? width : span->length;
        }
        if (!sf_stage_keep(io))
            return false;
    }
    return true;
}

static bool run(const sf_stage *stage, sf_stage_io *io)
{
    while (sf_stage_next(io)) {
        uint32_t places = 0;
        sf_error why;
        if (count_places(io, &places, &why) == SF_OK ? !explode(io, places)
                                                     : !sf_stage_reject(io, why.message))
            return false;
    }
    return true;
}

sf_stage sf_explode_stage_of(const sf_schema *input_schema)
{
    return (sf_stage){.run = run, .input_schema = input_schema};
}
