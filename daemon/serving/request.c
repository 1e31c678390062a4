#include "daemon/serving/request.h"

#include <stdlib.h>

#include "transform/tokens.h"

#define MAX_EVENTS (1 << 22) /* in a call */

/* A source with one more list: the events of all records. Its handle is this struct. */
typedef struct {
    record_source source;
    record_source *inner;
    SF_VEC(record_node) events;
} event_source;

static record_node item(record_source *base, void *list, size_t nth)
{
    event_source *self = SF_CONTAINER_OF(base, event_source, source);
    return list == self ? self->events.at[nth] : self->inner->item(self->inner, list, nth);
}

static bool member(record_source *base, void *object, const char *name, size_t bytes,
                   record_node *value)
{
    record_source *inner = SF_CONTAINER_OF(base, event_source, source)->inner;
    return inner->member(inner, object, name, bytes, value);
}

static sf_result list_events(event_source *self, record_node records, const sf_history_spec *spec,
                             request_events *out, sf_error *error)
{
    for (size_t nth = 0; nth < records.size; nth++) {
        record_node record = item(&self->source, records.handle, nth), list = {.kind = NODE_NULL};
        if (record.kind == NODE_OBJECT)
            member(&self->source, record.handle, spec->name, strlen(spec->name), &list);
        bool are_events = list.kind == NODE_LIST;
        size_t count = are_events ? sf_min(list.size, spec->last) : 0;
        if (self->events.count + count > MAX_EVENTS)
            return sf_fail(error, SF_LIMIT, "one call takes at most %d events", MAX_EVENTS);
        if (!sf_vec_push(&out->counts, (uint32_t)count) || !sf_vec_reserve(&self->events, count))
            return sf_fail_memory(error);
        for (size_t i = list.size - count; are_events && i < list.size; i++) {
            record_node event = item(&self->source, list.handle, i);
            are_events = event.kind == NODE_OBJECT;
            self->events.at[self->events.count++] = event;
        }
        if (!are_events)
            return sf_fail(error, SF_DATA,
                           "record %zu: '%s' must be a list of events, oldest first, each with the "
                           "keys of a record; [] has none",
                           nth + 1, spec->name);
    }
    return SF_OK;
}

static sf_result write_events(record_source *source, record_node records,
                              const served_history *history, request_events *out, sf_error *error)
{
    event_source self = {{item, member, source->next_key}, source, {0}};
    sf_result result = list_events(&self, records, &history->config->spec, out, error);
    record_node all = {.kind = NODE_LIST, .size = self.events.count, .handle = &self};
    if (result == SF_OK &&
        (result = record_frame_write(&self.source, all, &history->events->frame_columns,
                                     &out->frame, error)) != SF_OK)
        sf_error_within(error, "among the events of '%s'", history->config->spec.name);
    free(self.events.at);
    return result;
}

sf_result serving_request_write(serving_request *self, record_source *source, record_node records,
                                const serving_plan *plan, sf_error *error)
{
    SF_TRY(record_frame_write(source, records, &plan->frame_columns, &self->frame, error));
    for (size_t i = 0; i < plan->history_count; i++)
        SF_TRY(write_events(source, records, &plan->histories[i], &self->events[i], error));
    return SF_OK;
}

void serving_request_free(serving_request *self)
{
    free(self->frame.at);
    for (size_t i = 0; i < MAX_HISTORIES; i++) {
        free(self->events[i].frame.at);
        free(self->events[i].counts.at);
    }
}

/* ---- From the events' block to lists ---- */

/* As pass/history.c copies them: an event without a value has 0, and a key that no side has. */
static bool append_event(const sf_block *block, uint32_t event, const sf_slot *slot, uint32_t width,
                         char *to)
{
    sf_span span = sf_record_span(block, sf_block_record(block, event), slot->field);
    if (span.length > width)
        return false;
    if (slot->kind == SF_FLOATS)
        memcpy(memset(to, 0, width * sizeof(float)), span.at, span.length * sizeof(float));
    for (uint32_t i = 0; slot->kind == SF_IDS && i < width; i++)
        ((uint64_t *)to)[i] = i < span.length        ? sf_span_id(span, i)
                              : slot->name[0] == '@' ? SF_NO_TOKEN
                                                     : 0;
    return true;
}

static sf_result gather_slot(const request_events *events, const sf_block *block,
                             const sf_slot *slot, sf_array *array, sf_error *error)
{
    int32_t length = block ? sf_block_codes(block)[slot->field] : 0;
    uint32_t width = slot->name[0] == '@' && length > 0 ? (uint32_t)length : slot->width, event = 0;
    if (!sf_array_start_lists(array, events->counts.count, sf_value_bytes(slot->kind)))
        return sf_fail_memory(error);
    for (size_t record = 0; record < events->counts.count; record++) {
        size_t count = block ? events->counts.at[record] : 0;
        char *to = sf_array_open_row(array, count * width);
        if (!to)
            return sf_fail_memory(error);
        for (size_t i = 0; i < count; i++, to += (size_t)width * array->value_bytes)
            if (!append_event(block, event++, slot, width, to))
                return sf_fail(error, SF_DATA,
                               "record %zu: an event has several values of slot '%s'", record + 1,
                               sf_slot_label(slot));
        sf_array_close_row(array, count * width);
    }
    return SF_OK;
}

sf_result request_events_gather(const request_events *events, const served_history *history,
                                const sf_block *block, sf_array *arrays, sf_error *error)
{
    const sf_history_spec *spec = &history->config->spec;
    const sf_slot *slots = history->events->config.dataset->schema.slots.at;
    size_t total = 0;
    for (size_t i = 0; i < events->counts.count; i++)
        total += events->counts.at[i];
    if (total != (block ? block->records : 0))
        return sf_fail(error, SF_DATA, "an event has a list to explode, and must have one value");
    for (size_t i = 0; i < spec->slot_count; i++)
        SF_TRY(gather_slot(events, block, &slots[spec->slots[i]], &arrays[history->first_array + i],
                           error));
    return SF_OK;
}
