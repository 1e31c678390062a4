#include "pack/item_index.h"

#include <stdlib.h>

#include "runtime/sigbus.h"

static bool is_same(const sf_item_index_spec *one, const sf_item_index_spec *other)
{
    return one->pool == other->pool && one->field == other->field &&
           one->has_sampler == other->has_sampler && one->power == other->power &&
           one->counted.splits == other->counted.splits && one->has_users == other->has_users &&
           one->by.field == other->by.field && one->seen.splits == other->seen.splits;
}

sf_item_index *sf_item_index_take(sf_item_indexes *all, const sf_item_index_spec *spec)
{
    sf_item_index *self = LIST_FIRST(all);
    while (self && !is_same(&self->spec, spec))
        self = LIST_NEXT(self, link);
    if (!self && (self = malloc(sizeof *self))) {
        *self = (sf_item_index){.spec = *spec, .lock = PTHREAD_MUTEX_INITIALIZER};
        LIST_INSERT_HEAD(all, self, link);
    }
    if (self)
        self->references++;
    return self;
}

static void clear(sf_item_index *self)
{
    sf_item_sampler_free(&self->sampler);
    sf_seen_free(&self->seen);
    sf_exclusion_free(&self->exclusion);
}

void sf_item_index_release(sf_item_index *self)
{
    if (!self || --self->references)
        return;
    LIST_REMOVE(self, link);
    clear(self);
    free(self);
}

static sf_result build_sampler(sf_item_index *self, sf_error *error)
{
    const sf_item_index_spec *spec = &self->spec;
    if (spec->vocabulary)
        return sf_item_sampler_of_vocabulary(&self->sampler, spec->fit, spec->vocabulary,
                                             spec->power, spec->pool, error);
    sf_key_table counts = {.pool = spec->pool};
    sf_result result = sf_record_set_count(spec->counted, spec->field, &counts, error);
    if (result == SF_OK)
        result = sf_item_sampler_of_counts(&self->sampler, &counts, spec->power, error);
    sf_key_table_free(&counts);
    return result;
}

static sf_result build(void *context, sf_error *error)
{
    sf_item_index *self = context;
    const sf_item_index_spec *spec = &self->spec;
    if (spec->has_sampler)
        SF_TRY(build_sampler(self, error));
    if (!spec->has_users)
        return SF_OK;
    SF_TRY(sf_seen_build(&self->seen, spec->seen, spec->by, spec->field,
                         spec->has_sampler ? &self->sampler : NULL, spec->pool, error));
    if (!spec->has_sampler)
        return SF_OK;
    SF_TRY(sf_exclusion_build(&self->exclusion, &self->seen, &self->sampler, spec->pool, error));
    sf_region_free(&self->seen.starts);
    sf_region_free(&self->seen.values);
    return SF_OK;
}

sf_result sf_item_index_build(sf_item_index *self, sf_error *error)
{
    pthread_mutex_lock(&self->lock);
    sf_result result = self->is_built ? SF_OK : sf_sigbus_guard(build, self, error);
    if (!(self->is_built = result == SF_OK))
        clear(self);
    pthread_mutex_unlock(&self->lock);
    return result;
}
