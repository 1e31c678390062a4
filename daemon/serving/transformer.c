#include "daemon/serving/transformer.h"

#include <pthread.h>
#include <stdlib.h>

#include "daemon/serving/json_records.h"

#define KEPT_BYTES (8 * SF_MIB) /* of a call's input and batch, for its memory to be kept */

struct sf_transformer {
    serving_plan plan;
    pthread_mutex_t lock;
    SF_VEC(serving_call *) idle; /* as many as there have been calls at once */
};

static sf_result take_call(sf_transformer *self, serving_call **call, sf_error *error)
{
    pthread_mutex_lock(&self->lock);
    *call = self->idle.count ? self->idle.at[--self->idle.count] : NULL;
    pthread_mutex_unlock(&self->lock);
    return *call ? SF_OK : serving_call_new(&self->plan, call, error);
}

static void keep_call(sf_transformer *self, serving_call *call)
{
    pthread_mutex_lock(&self->lock);
    bool is_kept = sf_vec_push(&self->idle, call);
    pthread_mutex_unlock(&self->lock);
    if (!is_kept)
        serving_call_free(call);
}

static sf_result create(export *source, const sf_transformer_options *given, sf_transformer **out,
                        sf_error *error)
{
    sf_transformer_options options = {0};
    if (given)
        memcpy(&options, given, sf_min(given->struct_size, sizeof options));
    sf_transformer *self = calloc(1, sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    pthread_mutex_init(&self->lock, NULL);
    serving_call *first; /* now, so that a wrong header is refused now */
    sf_result result = serving_plan_open(&self->plan, source, &options, error);
    if (result != SF_OK || (result = take_call(self, &first, error)) != SF_OK) {
        sf_transformer_close(self);
        return result;
    }
    keep_call(self, first);
    *out = self;
    return SF_OK;
}

sf_result sf_transformer_open(const char *path, const sf_transformer_options *options,
                              sf_transformer **out, sf_error *error)
{
    export *source;
    SF_TRY(export_open(path, &source, error));
    sf_result result = create(source, options, out, error);
    export_unreference(source);
    return result;
}

sf_result sf_transformer_derive(const sf_transformer *model, const sf_transformer_options *options,
                                sf_transformer **out, sf_error *error)
{
    return create(model->plan.export, options, out, error);
}

void sf_transformer_close(sf_transformer *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < self->idle.count; i++)
        serving_call_free(self->idle.at[i]);
    free(self->idle.at);
    pthread_mutex_destroy(&self->lock);
    serving_plan_close(&self->plan);
    free(self);
}

const serving_plan *transformer_plan(const sf_transformer *self)
{
    return &self->plan;
}

static sf_result run(sf_transformer *self, input_kind kind, const char *input, size_t bytes,
                     const request_events *events, const sf_batch **batch, sf_error *error)
{
    serving_call *call;
    SF_TRY(take_call(self, &call, error));
    sf_result result = serving_call_run(call, kind, input, bytes, events, batch, error);
    if (result == SF_OK && bytes + (*batch)->data_bytes <= KEPT_BYTES)
        keep_call(self, call);
    else
        serving_call_free(call);
    return result;
}

sf_result transform_frames(sf_transformer *self, const char *frames, size_t bytes,
                           const sf_batch **batch, sf_error *error)
{
    return run(self, FROM_FRAMES, frames, bytes, NULL, batch, error);
}

sf_result transform_request(sf_transformer *self, const serving_request *request,
                            const sf_batch **batch, sf_error *error)
{
    return run(self, FROM_FRAMES, request->frame.at, request->frame.count, request->events, batch,
               error);
}

sf_result sf_transform_json(sf_transformer *self, const char *text, size_t bytes,
                            const sf_batch **batch, sf_error *error)
{
    serving_request request = {0};
    sf_result result = json_records_to_request(text, bytes, &self->plan, &request, error);
    if (result == SF_OK)
        result = transform_request(self, &request, batch, error);
    serving_request_free(&request);
    return result;
}

sf_result sf_transform_text(sf_transformer *self, const char *text, size_t bytes,
                            const sf_batch **batch, sf_error *error)
{
    if (self->plan.specs[FROM_TEXT].format->flags & SF_FORMAT_DECODED)
        return sf_transform_json(self, text, bytes, batch, error);
    return run(self, FROM_TEXT, text, bytes, NULL, batch, error);
}
