#include "graph/graph_batch.h"

#include <stdlib.h>

static void release(void *state)
{
    sf_graph_batch *self = state;
    if (self->lane)
        self->sampler->free_lane(self->sampler, self->lane);
    void *arrays[] = {self->in.at,    self->scratch.at, self->out.at,
                      self->nodes.at, self->lengths.at, self->inverse.at};
    for (size_t i = 0; i < SF_COUNT(arrays); i++)
        free(arrays[i]);
    for (sf_hop *hop = self->hops; hop < self->hops + SF_MAX_HOPS; hop++) {
        free(hop->sources.at);
        free(hop->targets.at);
        free(hop->weights.at);
    }
    sf_id_map_free(&self->node_map);
}

sf_graph_batch *sf_graph_batch_add(sf_pack_task *task, const void *owner, const sf_sampler *sampler)
{
    sf_graph_batch *self = sf_pack_task_add_state(task, owner, sizeof *self, release);
    if (!self)
        return NULL;
    sf_growth_hook *hook = task->growth_hook;
    self->sampler = sampler;
    self->in.growth_hook = self->scratch.growth_hook = self->out.growth_hook = hook;
    self->nodes.growth_hook = self->lengths.growth_hook = self->inverse.growth_hook = hook;
    self->node_map.keys.growth_hook = self->node_map.slots.growth_hook = hook;
    for (sf_hop *hop = self->hops; hop < self->hops + SF_MAX_HOPS; hop++)
        hop->sources.growth_hook = hop->targets.growth_hook = hop->weights.growth_hook = hook;
    return self;
}

sf_result sf_graph_batch_run(sf_graph_batch *self, sf_graph_task *task, sf_error *error)
{
    if (!sf_vec_reserve(&self->scratch, task->scratch_count + 1) ||
        !sf_vec_reserve(&self->out, task->out_count + 1))
        return sf_fail_memory(error);
    task->in = self->in.at;
    task->scratch = self->scratch.at;
    task->out = self->out.at;
    return task->out_count ? self->sampler->run(self->sampler, &self->lane, task, error) : SF_OK;
}
