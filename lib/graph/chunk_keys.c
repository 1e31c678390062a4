/* A chunk's keys are found by drawing its batches, which its readers will then draw again. */
#include "graph/graph_reader.h"
#include "memory/tracker.h"

#define PART_POSITIONS 65536

/* At least two, so that the steps that a tail evens out are all in the last part. */
static uint64_t steps_in_part(const sf_plan *plan)
{
    return sf_max(PART_POSITIONS / sf_plan_full_step(plan), 2);
}

static sf_result count_batch(const sf_drawing *drawing, const sf_job *job, const sf_keyed *keyed,
                             sf_counter *counter, sf_error *error)
{
    const sf_graph_batch *batch = sf_graph_batch_of(job);
    bool has_rows = drawing->phase != SF_WALKING;
    const uint64_t *nodes = has_rows ? job->selection.list : batch->nodes.at;
    for (size_t i = 0; i < (has_rows ? job->selection.count : batch->nodes.count); i++) {
        const sf_block_ref *ref = sf_blocks_find(drawing->nodes->index, nodes[i]);
        const char *record = sf_block_ref_record(ref, nodes[i]);
        const char *ids = record + ref->block->values_at;
        for (uint32_t field = 0; field < ref->block->fields[SF_IDS]; field++) {
            size_t length = sf_block_length(ref->block, record, field);
            if (keyed->fields[field])
                SF_TRY(sf_counter_add(counter, ids, length, ref->block->id_bytes, error));
            ids += length * ref->block->id_bytes;
        }
    }
    return SF_OK;
}

static sf_result scan_rank(const sf_key_source *source, const sf_plan *plan, size_t part,
                           sf_job *job, sf_counter *counter, sf_error *error)
{
    const sf_drawing *drawing = ((const sf_chunk_of_graph *)source->of)->drawing;
    uint64_t steps = steps_in_part(plan);
    sf_cursor *cursor;
    SF_TRY(sf_plan_cursor(plan, &drawing->positions, &cursor, error));
    sf_result result = cursor->restore(
        cursor, (sf_cursor_state){0, part * steps * sf_plan_full_step(plan)}, error);
    for (uint64_t step = 0; result == SF_OK && (step < steps || part + 1 == source->parts);
         step++) {
        if ((result = cursor->next(cursor, &job->selection, NULL, error)) == SF_OK &&
            (result = drawing->drawer.draw(&drawing->drawer, job, error)) == SF_OK)
            result = count_batch(drawing, job, source->choice, counter, error);
    }
    cursor->free(cursor);
    return result == SF_END ? SF_OK : result;
}

static sf_result scan(const sf_key_source *source, size_t part, sf_counter *counter,
                      sf_error *error)
{
    sf_plan plan = *((const sf_chunk_of_graph *)source->of)->plan;
    sf_meter meter = sf_meter_of(sf_counter_pool(counter), SF_PASSES);
    sf_job job;
    sf_job_init(&job, &meter.payer);
    sf_result result = SF_OK;
    for (plan.rank = 0; result == SF_OK && plan.rank < plan.world; plan.rank++)
        result = scan_rank(source, &plan, part, &job, counter, error);
    sf_job_free(&job);
    sf_meter_clear(&meter);
    return sf_meter_explain(&meter, result, error);
}

sf_key_source sf_keys_of_chunk(const sf_chunk_of_graph *chunk, const sf_keyed *keyed)
{
    const sf_plan *plan = chunk->plan;
    uint64_t positions = plan->stop - plan->start;
    return (sf_key_source){sf_max(sf_plan_steps(plan, positions) / steps_in_part(plan), 1),
                           2 * positions, scan, chunk, keyed};
}
