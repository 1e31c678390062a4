#include "transform/cross.h"

#include <inttypes.h>

#include "transform/tokens.h"

static sf_span part_of(const sf_cross *cross, const sf_stage_io *io, uint32_t nth)
{
    return io->record[io->input_schema->slots.at[cross->parts[nth]].field];
}

/* Saturates. A part that is only the mark of a missing value has none. */
static uint64_t count_tuples(const sf_cross *cross, const sf_stage_io *io)
{
    uint64_t tuples = 1;
    for (uint32_t i = 0; i < cross->part_count; i++) {
        sf_span part = part_of(cross, io, i);
        bool is_missing = part.length == 1 && sf_span_id(part, 0) == SF_NO_TOKEN;
        if (__builtin_mul_overflow(tuples, is_missing ? 0 : part.length, &tuples))
            tuples = UINT64_MAX;
    }
    return tuples;
}

static uint32_t length_of(const sf_cross *cross, uint64_t tuples)
{
    return tuples ? (uint32_t)sf_min(tuples, cross->max_length) : cross->fills;
}

static sf_result check(const sf_cross *cross, const sf_stage_io *io, size_t *values, sf_error *why)
{
    const char *name = io->input_schema->slots.at[cross->slot].name;
    uint32_t length = length_of(cross, count_tuples(cross, io));
    *values += length;
    if (length > SF_MAX_CROSS_VALUES)
        return sf_fail(why, SF_DATA,
                       "slot '%s': the cross has more than %d values; \"max_length\" can cut it",
                       name, SF_MAX_CROSS_VALUES);
    if (cross->width && !length)
        return sf_fail(why, SF_DATA,
                       "slot '%s': a part of the cross is missing; \"default\" gives it a value",
                       name);
    if (cross->width && length != cross->width)
        return sf_fail(why, SF_DATA,
                       "slot '%s': the cross has %" PRIu32
                       " values, but its shape has room for %" PRIu32,
                       name, length, cross->width);
    return SF_OK;
}

/* Tuple n has the digits of n in the mixed radix of the parts' lengths. */
static uint64_t id_of(const sf_cross *cross, const sf_stage_io *io, uint64_t tuple)
{
    uint64_t keys[SF_MAX_CROSS_PARTS];
    for (uint32_t i = cross->part_count; i--;) {
        sf_span part = part_of(cross, io, i);
        keys[i] = sf_span_id(part, part.length == 1 ? 0 : (uint32_t)(tuple % part.length));
        tuple = part.length == 1 ? tuple : tuple / part.length;
    }
    return sf_transform_hash(&cross->transform, (const char *)keys,
                             cross->part_count * sizeof *keys);
}

static bool fill(const sf_cross *cross, sf_stage_io *io, uint64_t *ids)
{
    uint64_t tuples = count_tuples(cross, io);
    uint32_t length = length_of(cross, tuples),
             field = io->input_schema->slots.at[cross->slot].field;
    uint64_t first = cross->keeps_last ? tuples - length : 0;
    for (uint32_t i = 0; i < length; i++)
        ids[i] = tuples ? id_of(cross, io, first + i) : cross->transform.fill.id;
    io->record[field] = (sf_span){(const char *)ids, length, sizeof *ids};
    sf_value_stats altered = {.filled = tuples ? 0 : length, .cut = tuples ? tuples - length : 0};
    return !(altered.filled | altered.cut) || sf_parse_stats_add_values(io->stats, field, altered);
}

/* The new ids are made in the reservation, behind where the record will lie. */
static bool cross_record(const sf_cross_stage *self, sf_stage_io *io)
{
    const sf_cross *end = self->crosses + self->count;
    const sf_schema *schema = io->input_schema;
    size_t made = 0;
    sf_error why;
    for (const sf_cross *cross = self->crosses; cross < end; cross++)
        if (check(cross, io, &made, &why) != SF_OK)
            return sf_stage_reject(io, why.message);
    size_t room = sf_spans_total(io->record, schema->field_count) + made;
    sf_reservation reserved;
    if (!sf_stage_reserve(io, room + made, &reserved))
        return false;
    uint64_t *ids = reserved.ids + room;
    for (const sf_cross *cross = self->crosses; cross < end; cross++) {
        if (!fill(cross, io, ids))
            return false;
        ids += io->record[schema->slots.at[cross->slot].field].length;
    }
    for (const sf_cross *cross = self->crosses; cross < end; cross++)
        for (uint32_t i = 0; i < cross->part_count; i++)
            io->record[schema->slots.at[cross->parts[i]].field].length = 0;
    sf_spans_copy(io->record, schema->fields, &reserved);
    sf_stage_commit(io);
    return true;
}

static bool run(const sf_stage *stage, sf_stage_io *io)
{
    while (sf_stage_next(io))
        if (!cross_record((const sf_cross_stage *)stage, io))
            return false;
    return true;
}

sf_cross_stage sf_cross_stage_of(const sf_cross *crosses, size_t count,
                                 const sf_schema *input_schema)
{
    return (sf_cross_stage){{.run = run, .input_schema = input_schema}, crosses, count};
}
