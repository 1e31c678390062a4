#include "graph/chunk_keys.h"

#include "memory/tracker.h"

#define PART_POSITIONS 65536

/* At least two, so that the steps that SF_SPREAD evens out are all in the last part. */
static uint64_t steps_in_part(const sf_plan *plan)
{
    return sf_max(PART_POSITIONS / sf_plan_full_step(plan), 2);
}

static sf_result count_batch(const sf_graph_reader *reader, const sf_pack_task *task,
                             const sf_key_fields *key_fields, sf_local_counter *counter,
                             sf_error *error)
{
    const sf_graph_batch *batch = sf_graph_reader_batch(reader, task);
    bool has_rows = reader->phase != SF_WALKING;
    const uint64_t *nodes = has_rows ? task->selection.list : batch->nodes.at;
    size_t count = has_rows ? task->selection.count : batch->nodes.count;
    for (size_t i = 0; i < count; i++) {
        const sf_block_ref *ref = sf_blocks_find(reader->nodes->index, nodes[i]);
        const char *record = sf_block_ref_record(ref, nodes[i]);
        const char *ids = record + ref->block->values_at;
        for (uint32_t field = 0; field < ref->block->fields[SF_IDS]; field++) {
            size_t length = sf_block_length(ref->block, record, field);
            if (key_fields->fields[field])
                SF_TRY(sf_local_counter_add(counter, ids, length, ref->block->id_bytes, error));
            ids += length * ref->block->id_bytes;
        }
    }
    return SF_OK;
}

static sf_result scan_rank(const sf_key_source *source, const sf_plan *plan, size_t part,
                           sf_pack_task *task, sf_local_counter *counter, sf_error *error)
{
    const sf_graph_reader *reader = ((const sf_graph_chunk *)source->of)->graph_reader;
    uint64_t steps = steps_in_part(plan);
    sf_cursor *cursor;
    SF_TRY(sf_plan_cursor(plan, NULL, &cursor, error));
    sf_cursor_state start = {.position = part * steps * sf_plan_full_step(plan)};
    sf_result result = cursor->restore(cursor, start, error);
    bool is_last = part + 1 == source->parts; /* it runs to the end of the plan */
    for (uint64_t step = 0; result == SF_OK && (step < steps || is_last); step++) {
        result = cursor->next(cursor, &task->selection, NULL, error);
        if (result == SF_OK)
            result = sf_graph_reader_sample(reader, task, error);
        if (result == SF_OK)
            result = count_batch(reader, task, source->choice, counter, error);
    }
    cursor->free(cursor);
    return result == SF_END ? SF_OK : result;
}

static sf_result scan(const sf_key_source *source, size_t part, sf_local_counter *counter,
                      sf_error *error)
{
    sf_plan plan = *((const sf_graph_chunk *)source->of)->plan;
    sf_tracker tracker = sf_tracker_of(sf_local_counter_pool(counter), SF_PASSES);
    sf_pack_task task;
    sf_pack_task_init(&task, &tracker.growth_hook);
    sf_result result = SF_OK;
    for (plan.rank = 0; result == SF_OK && plan.rank < plan.world; plan.rank++)
        result = scan_rank(source, &plan, part, &task, counter, error);
    sf_pack_task_free(&task);
    sf_tracker_clear(&tracker);
    return sf_tracker_explain(&tracker, result, error);
}

sf_key_source sf_keys_of_chunk(const sf_graph_chunk *chunk, const sf_key_fields *key_fields)
{
    const sf_plan *plan = chunk->plan;
    uint64_t positions = plan->stop - plan->start;
    uint64_t parts = sf_max(sf_plan_steps(plan, positions) / steps_in_part(plan), 1);
    return (sf_key_source){
        .parts = parts, .ids = 2 * positions, .scan = scan, .of = chunk, .choice = key_fields};
}
