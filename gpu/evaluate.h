/* Evaluates the expressions of pack/expression.h, on one thread. Each case mirrors the selector
 * that it was compiled from, and the tests compare their bytes. */
#pragma once

#include "feature/draws.h"
#include "gpu/block.h"
#include "pack/expression.h"

#define SF_TABLE(launch, type, at) ((const type *)((launch)->tables + (at)))
#define SF_STEP(launch, type, part) ((type *)((launch)->step + (launch)->at.part))

/* One row of an expression's source. */
typedef struct {
    uint64_t start; /* the address of its values or, if they are computed, its record's number */
    uint32_t length;
} sf_source_row;

SF_ON_DEVICE const sf_device_program *sf_program_of(const sf_launch *launch)
{
    return SF_TABLE(launch, sf_device_program, 0);
}

SF_ON_DEVICE const sf_device_selection *sf_selection_of(const sf_launch *launch)
{
    return (const sf_device_selection *)launch->step;
}

SF_ON_DEVICE uint64_t sf_find_record(const sf_launch *launch, uint32_t row)
{
    const sf_device_selection *rows = sf_selection_of(launch);
    uint64_t members_at = sf_program_of(launch)->members_at;
    uint64_t nth = rows->has_list ? SF_STEP(launch, uint64_t, list_at)[row]
                                  : sf_order_record(&rows->order, rows->first + row);
    return members_at == SF_ABSENT ? nth : SF_TABLE(launch, uint32_t, members_at)[nth];
}

SF_ON_DEVICE uint64_t sf_load_value(const char *values, uint64_t nth, uint32_t bytes)
{
    return bytes == 8   ? ((const uint64_t *)values)[nth]
           : bytes == 4 ? ((const uint32_t *)values)[nth]
           : bytes == 2 ? ((const uint16_t *)values)[nth]
                        : ((const uint8_t *)values)[nth];
}

SF_ON_DEVICE void sf_store_value(char *values, uint32_t nth, uint32_t bytes, uint64_t value)
{
    if (bytes == 8)
        ((uint64_t *)values)[nth] = value;
    else if (bytes == 4)
        ((uint32_t *)values)[nth] = (uint32_t)value;
    else
        ((uint8_t *)values)[nth] = (uint8_t)value;
}

/* ---- Sources ---- */

SF_ON_DEVICE sf_source_row sf_open_row(const sf_launch *launch, const sf_expression *of,
                                       uint64_t record)
{
    const sf_device_program *program = sf_program_of(launch);
    sf_source_row row = {record, (uint32_t)of->source.length};
    if (of->source.kind == SF_FROM_FIELD && program->pitch) {
        row.start = (uint64_t)(launch->records + record * program->pitch + of->source.field_at);
    } else if (of->source.kind == SF_FROM_FIELD) {
        const char *own = launch->records + ((const uint64_t *)launch->records)[record];
        uint32_t start = (uint32_t)sf_load_value(own, of->source.field, program->offset_bytes),
                 end = (uint32_t)sf_load_value(own, of->source.field + 1, program->offset_bytes);
        row.start = (uint64_t)(own + start);
        row.length =
            (end - start) >> (of->source.value_bytes == 8 ? 3 : of->source.value_bytes / 2);
    } else if (of->source.kind == SF_FROM_EVENTS) {
        /* An sf_event_places: where the user's events start, and where the earlier ones end. */
        const uint32_t *places = SF_TABLE(launch, uint32_t, of->source.places_at) +
                                 3 * (sf_selection_of(launch)->base + record);
        uint64_t events = sf_min(places[1] - places[0], of->source.last),
                 first = places[1] - events;
        row.start = (uint64_t)(launch->tables + of->source.values_at +
                               first * of->source.event_width * of->source.value_bytes);
        row.length = (uint32_t)events * of->source.event_width;
    }
    return row;
}

SF_ON_DEVICE bool sf_has_seen(const sf_item_bucket *set, uint32_t count, uint32_t item)
{
    for (uint32_t at = sf_item_set_home(count, item); count; at = at + 1 < count ? at + 1 : 0) {
        for (uint32_t i = 0; i < SF_BUCKET_ITEMS; i++)
            if (set[at].items[i] == item + 1 || !set[at].items[i])
                return set[at].items[i];
    }
    return false;
}

SF_ON_DEVICE uint64_t sf_draw_negative(const sf_launch *launch, sf_source_kind part,
                                       uint64_t record, uint32_t nth)
{
    const sf_device_draws *how = &sf_program_of(launch)->draws;
    const sf_device_selection *rows = sf_selection_of(launch);
    uint64_t epoch_key = sf_epoch_key(how->seed, how->is_fixed ? 0 : rows->epoch), point;
    uint64_t bits = sf_mix_in(sf_record_key(epoch_key, how->host, rows->base + record), nth);
    sf_excluded user = {0};
    if (how->users_at != SF_ABSENT)
        user = SF_TABLE(
            launch, sf_excluded,
            how->excluded_at)[SF_TABLE(launch, uint32_t, how->users_at)[rows->base + record]];
    const sf_item_bucket *seen = SF_TABLE(launch, sf_item_bucket, how->buckets_at) + user.first;

    sf_draw draw = {how->no_token, 0, 0};
    bool is_drawn = true;
    if (!user.is_listed) {
        for (;; bits = sf_mix_in(bits, 0)) {
            draw = sf_draw_by_alias(SF_TABLE(launch, sf_alias_entry, how->aliases_at),
                                    how->item_count, bits);
            if (!sf_has_seen(seen, user.count, draw.item))
                break;
        }
    } else if ((is_drawn = sf_draw_unseen_point((const sf_listed_item *)seen, user.count,
                                                how->total_weight, bits, &point))) {
        draw = sf_draw_at(SF_TABLE(launch, sf_weighted_item, how->items_at),
                          SF_TABLE(launch, float, how->log_q_at), how->item_count, point);
    }
    if (part == SF_FROM_DRAWN_LOG_Q) {
        union {
            float real;
            uint32_t bits;
        } log_q = {draw.log_q + user.correction};
        return log_q.bits;
    }
    if (part == SF_FROM_DRAWN_KEYS)
        return draw.key;
    return !is_drawn ? 0 : how->first_id ? draw.item + how->first_id : draw.key;
}

SF_ON_DEVICE uint64_t sf_source_value(const sf_launch *launch, const sf_expression *of,
                                      sf_source_row row, uint32_t nth)
{
    const uint32_t one = 0x3F800000; /* as a float */
    switch (of->source.kind) {
    case SF_FROM_FIELD:
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a device address
    case SF_FROM_EVENTS: return sf_load_value((const char *)row.start, nth, of->source.value_bytes);
    case SF_FROM_INDEX: return sf_selection_of(launch)->base + row.start;
    case SF_FROM_SAMPLE_RATE:
        return SF_TABLE(launch, uint8_t, of->source.values_at)[row.start] ? of->source.rate_bits
                                                                          : one;
    default: return sf_draw_negative(launch, of->source.kind, row.start, nth);
    }
}

/* ---- Lookups and takes ---- */

SF_ON_DEVICE uint64_t sf_look_up(const sf_launch *launch, const sf_expression *of, uint64_t key)
{
    if (of->lookup.kind == SF_NO_LOOKUP)
        return key;
    if (of->lookup.kind == SF_BY_TOKEN_ID)
        return sf_min(key - of->lookup.first_id, of->lookup.miss);
    if (of->lookup.table_at == SF_ABSENT)
        return of->lookup.miss;
    const uint64_t *entries = SF_TABLE(launch, uint64_t, of->lookup.table_at),
                   *keys = SF_TABLE(launch, uint64_t, of->lookup.keys_at);
    bool is_index = of->lookup.kind == SF_BY_KEY_INDEX;
    for (uint64_t at = sf_hash_key(key, of->lookup.bits);;
         at = (at + 1) & ((1ULL << of->lookup.bits) - 1)) {
        uint64_t next_row = is_index ? ((const uint32_t *)entries)[at] : entries[2 * at + 1];
        if (!next_row)
            return of->lookup.miss;
        if ((is_index ? keys[next_row - 1] : entries[2 * at]) == key)
            return next_row - 1;
    }
}

SF_ON_DEVICE uint64_t sf_looked_up(const sf_launch *launch, const sf_expression *of,
                                   sf_source_row row, uint32_t nth)
{
    return sf_look_up(launch, of, sf_source_value(launch, of, row, nth));
}

SF_ON_DEVICE uint64_t sf_taken_start(const sf_launch *launch, const sf_expression *of,
                                     uint64_t side_row)
{
    return of->take.offsets_at == SF_ABSENT
               ? side_row * of->take.length
               : SF_TABLE(launch, uint32_t, of->take.offsets_at)[side_row];
}

SF_ON_DEVICE uint32_t sf_taken_length(const sf_launch *launch, const sf_expression *of,
                                      uint64_t side_row)
{
    return (uint32_t)(sf_taken_start(launch, of, side_row + 1) -
                      sf_taken_start(launch, of, side_row));
}

SF_ON_DEVICE uint32_t sf_row_length(const sf_launch *launch, const sf_expression *of,
                                    sf_source_row row)
{
    if (of->take.kind != SF_TAKE_VALUES)
        return row.length;
    if (of->take.offsets_at == SF_ABSENT)
        return (uint32_t)sf_min((uint64_t)row.length * of->take.length, UINT32_MAX);
    uint32_t length = 0;
    for (uint32_t i = 0; i < row.length; i++)
        length = sf_add_saturating(length,
                                   sf_taken_length(launch, of, sf_looked_up(launch, of, row, i)));
    return length;
}

/* Where a list of keys joins lists, a value is found by walking the keys before it. */
SF_ON_DEVICE uint64_t sf_row_value(const sf_launch *launch, const sf_expression *of,
                                   sf_source_row row, uint32_t nth)
{
    bool takes_values = of->take.kind == SF_TAKE_VALUES;
    uint32_t key = takes_values ? 0 : nth;
    if (takes_values && of->take.offsets_at == SF_ABSENT) {
        key = nth / of->take.length;
        nth %= of->take.length;
    }
    for (;; key++) {
        uint64_t found = sf_looked_up(launch, of, row, key);
        if (of->take.kind == SF_NO_TAKE)
            return found;
        if (of->take.kind == SF_TAKE_MATCHES)
            return found != of->lookup.miss;
        uint32_t length = sf_taken_length(launch, of, found);
        if (!takes_values)
            return length;
        if (nth < length)
            return sf_load_value(launch->tables + of->take.values_at,
                                 sf_taken_start(launch, of, found) + nth, of->take.value_bytes);
        nth -= length;
    }
}
