#include "daemon/pass/reader_source.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

void reader_source_free(reader_source *self)
{
    if (self->cursor)
        self->cursor->free(self->cursor);
    sf_columns_free(&self->columns);
    json_decref(self->gathered);
    sf_item_index_release(self->negatives);
    sf_item_index_release(self->seen);
    free(self->state);
}

sf_result reader_source_prepare(reader_source *self, sf_error *error)
{
    if (self->negatives)
        SF_TRY(sf_item_index_build(self->negatives, error));
    return self->seen ? sf_item_index_build(self->seen, error) : SF_OK;
}

sf_result reader_source_choose_phase(reader_source *self, const reader_params *params,
                                     const dataset_config *dataset, sf_error *error)
{
    if (strcmp(params->phase, "update") == 0)
        return SF_OK;
    if (strcmp(params->phase, "join") != 0)
        return sf_fail(error, SF_INVALID, "phase is join or update, not '%s'", params->phase);
    if (!dataset->pv_batch_size)
        return sf_fail(error, SF_INVALID, "the join phase needs a dataset with page_views");
    self->has_page_views = true;
    self->usual_batch_size = (uint32_t)dataset->pv_batch_size;
    return SF_OK;
}

sf_result reader_source_plan(reader_source *self, const reader_params *params, uint64_t positions,
                             sf_error *error)
{
    int tail = sf_word_index(sf_tail_names, params->tail);
    if (tail < 0)
        return sf_fail(error, SF_INVALID, "tail is spread, drop or pad, not '%s'", params->tail);
    uint64_t stop = params->stop ? params->stop : positions;
    self->plan =
        (sf_plan){.start = params->start,
                  .stop = stop,
                  .shuffle = params->shuffle,
                  .seed = params->seed,
                  .batch_size = params->batch_size ? params->batch_size : self->usual_batch_size,
                  .rank = params->rank,
                  .world = params->world,
                  .tail = (sf_tail)tail};
    self->records = stop == SF_UNKNOWN ? SF_UNKNOWN : stop - params->start;
    return SF_OK;
}
