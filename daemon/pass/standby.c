#include "daemon/pass/standby.h"

#include <string.h>

#include "daemon/pass/load.h"
#include "daemon/pass/pass_internal.h"

static bool same_definition(const config *a_config, const dataset_config *a, const config *b_config,
                            const dataset_config *b)
{
    return a && b && json_equal(a->definition, b->definition) &&
           strcmp(a_config->directory, b_config->directory) == 0;
}

/* The pass's dataset in the new config; NULL if it has changed. */
static dataset_config *successor(const pass *self, const config *new)
{
    dataset_config *now = config_dataset(new, self->dataset->name, NULL);
    return same_definition(self->config, self->dataset, new, now) ? now : NULL;
}

static bool is_being_loaded(const daemon_context *daemon, const dataset_config *dataset)
{
    const pass *each;
    PASS_FOREACH (each, daemon)
        if (each->published && each->state == PASS_LOADING && !each->cancelled &&
            each->files.signature == dataset->loaded_signature &&
            strcmp(each->dataset->name, dataset->name) == 0)
            return true;
    return false;
}

/* A new timeout or number of retries may be meant for a load that is stuck. */
static bool can_keep(const pass *standby, const dataset_config *now)
{
    return now && !standby->cancelled && standby->state != PASS_FAILED &&
           standby->load_spec.timeout_ns == now->load_spec.timeout_ns &&
           standby->load_spec.retries == now->load_spec.retries;
}

/* Changed files restart loads once. After that a load runs to its end and another reload follows,
 * or else no data would land while files and requests kept coming. */
static void keep_standby_loads(standby_state *self, daemon_context *daemon, const config *new)
{
    bool may_restart = !self->has_restarted;
    pass *each;
    PASS_FOREACH (each, daemon) {
        if (!each->standby)
            continue;
        dataset_config *now = successor(each, new);
        uint64_t signature = each->dataset->loaded_signature;
        if (!can_keep(each, now)) {
            each->standby = false;
        } else if (signature != now->loaded_signature && may_restart) {
            each->standby = false;
            self->has_restarted = true;
        } else {
            self->is_stale |= signature != now->loaded_signature;
            now->loaded_signature = signature;
            now->has_standby = true;
        }
    }
}

sf_result standby_load(standby_state *self, daemon_context *daemon, config *new, sf_error *error)
{
    keep_standby_loads(self, daemon, new);
    for (size_t i = 0; i < new->datasets.count; i++) {
        dataset_config *dataset = &new->datasets.at[i];
        const dataset_config *old = config_dataset(daemon->config, dataset->name, NULL);
        if (daemon->options.no_load || !dataset_has_input(dataset) || dataset->has_standby)
            continue;
        if (same_definition(daemon->config, old, new, dataset) &&
            (old->loaded_signature == dataset->loaded_signature ||
             is_being_loaded(daemon, dataset))) {
            dataset->loaded_signature = old->loaded_signature;
            dataset->was_released = old->was_released;
            continue;
        }
        pass *loading;
        SF_TRY(
            pass_load(daemon, &(load_params){.config = new, .dataset = dataset}, &loading, error));
        loading->standby = dataset->has_standby = true;
    }
    return SF_OK;
}

sf_result standby_outcome(const daemon_context *daemon, sf_error *error)
{
    sf_result outcome = SF_OK;
    const pass *each;
    PASS_FOREACH (each, daemon) {
        sf_error why;
        sf_result result = each->standby ? pass_outcome(each, &why) : SF_OK;
        if (result == SF_PENDING) {
            outcome = SF_PENDING;
        } else if (result != SF_OK) {
            *error = why;
            sf_error_within(error, "dataset '%s'", each->dataset->name);
            return result;
        }
    }
    return outcome;
}

static bool stays_published(const pass *self, const config *new)
{
    return (self->published || self->standby) && !self->released && successor(self, new);
}

uint64_t standby_kept_bytes(const daemon_context *daemon, const config *new)
{
    uint64_t bytes = 0;
    pass *each;
    PASS_FOREACH (each, daemon) {
        bool will_serve =
            stays_published(each, new) && (each->standby || !successor(each, new)->has_standby);
        if ((will_serve || !LIST_EMPTY(&each->refs)) && !pass_can(each, REREADS_FILES))
            bytes += pass_bytes(each);
    }
    return bytes;
}

void standby_commit(daemon_context *daemon, const config *new)
{
    sf_semaphore_resize(&daemon->passes->commands, new->max_commands);
    pass *each;
    PASS_FOREACH (each, daemon) {
        const dataset_config *now = successor(each, new);
        each->published = stays_published(each, new);
        each->outdated |= !now;
        if (now && each->state == PASS_READY && each->kind->reconfigure)
            each->kind->reconfigure(each, new, now);
    }
}

void standby_end(daemon_context *daemon)
{
    pass *each;
    PASS_FOREACH (each, daemon)
        each->standby = false;
}
