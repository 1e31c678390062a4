#include "daemon/table/files.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/core/log.h"
#include "daemon/table/file_op.h"

/* ---- Outcomes ---- */

static void note_absence(table *self)
{
    self->broken.result = SF_OK;
    self->saved.rows = 0;
    log_warning("table '%s': its file %s does not exist, so it goes on with %" PRIu64 " rows",
                self->name, self->file, self->stats.rows);
}

/* A crash leaves no trace of what was trained since the save, so the log says what there is. */
static void log_loaded(const table *self)
{
    const table_stats *stats = &self->stats;
    if (stats->commit.number)
        log_info("table '%s': loaded %" PRIu64 " rows from %s, as of %" PRIu64
                 " pushes and commit %" PRIu64 " (dataset '%s', fingerprint %016" PRIx64 ")",
                 self->name, stats->rows, self->file, stats->steps, stats->commit.number,
                 stats->commit.dataset, stats->commit.fingerprint);
    else
        log_info("table '%s': loaded %" PRIu64 " rows from %s, as of %" PRIu64
                 " pushes and no commit",
                 self->name, stats->rows, self->file, stats->steps);
}

static void note_own_load(table *self, const sf_error *outcome)
{
    if (outcome->result == SF_OK) {
        log_loaded(self);
    } else if (outcome->result == SF_NOT_FOUND) {
        note_absence(self);
    } else if (outcome->result != SF_CANCELLED) {
        self->broken = *outcome;
        log_error("table '%s': %s", self->name, outcome->message);
    }
}

static void note_own_save(table *self, uint64_t writes, const sf_error *outcome)
{
    self->autosaved = sf_max(self->autosaved, writes);
    self->save_error = *outcome;
    if (outcome->result != SF_OK)
        log_error("table '%s' could not save itself: %s", self->name, outcome->message);
}

/* ---- The daemon's own operations ---- */

static sf_result check(void *state, async_op *op, const op_request *request, op_setup *setup,
                       sf_error *error)
{
    daemon_context *daemon = request->daemon;
    file_op *self = state;
    self->base = (table_op){.op = op,
                            .kind = request->kind,
                            .settings = config_table(daemon->config, request->table),
                            .table = table_by_name(daemon, request->table),
                            .pool = daemon->pool,
                            .is_changer = true};
    self->path = strdup(self->base.settings->file);
    if (!self->path)
        return sf_fail_memory(error);
    table_op_retain(&self->base);
    setup->goes_first = request->kind == TABLE_SAVE; /* or a waiting clear would be what is saved */
    return SF_OK;
}

static bool completed(void *state, sf_error *outcome)
{
    file_op *self = state;
    if (self->base.kind == TABLE_SAVE)
        note_own_save(self->base.table, self->base.writes, outcome);
    else if (file_op_is_current(self))
        note_own_load(self->base.table, outcome);
    return file_op_completed(state, outcome);
}

static sf_result submit(table *self, table_op_kind kind, sf_error *error)
{
    static const op_class class = {.state_bytes = sizeof(file_op),
                                   .check = check,
                                   .may_start = file_op_may_start,
                                   .clean_up = file_op_clean_up,
                                   .finished = file_op_finished,
                                   .completed = completed};
    op_request request = {.daemon = self->daemon, .kind = kind, .table = self->name};
    return async_op_submit_own(&class, &request, error);
}

/* ---- When to load and save ---- */

/* A reload that names a file which exists has passed tables_check_reload, so no row is lost. */
static sf_result adopt_file(table *self, const table_config *settings, sf_error *error)
{
    char *file = settings->file ? strdup(settings->file) : NULL;
    if (settings->file && !file)
        return sf_fail_memory(error);
    bool is_untouched = !self->stats.rows && !self->changers;
    bool loads = file && (settings->file_exists || is_untouched);
    if (loads && submit(self, TABLE_LOAD, error) != SF_OK) {
        free(file);
        return error->result;
    }
    free(self->file);
    self->file = file;
    if (file && !loads)
        note_absence(self);
    return SF_OK;
}

sf_result table_open(daemon_context *daemon, const table_config *settings, table **out,
                     sf_error *error)
{
    SF_TRY(table_find(daemon, settings, out, error));
    return table_file_changes(*out, settings) ? adopt_file(*out, settings, error) : SF_OK;
}

static void save(table *self)
{
    sf_error error;
    if (submit(self, TABLE_SAVE, &error) != SF_OK)
        note_own_save(self, self->writes, &error);
}

void table_save_on_stop(table *self)
{
    const table_config *settings = config_table(self->daemon->config, self->name);
    if (self->ops || self->has_tried_last_save || !settings || !settings->saves_on_stop)
        return;
    self->has_tried_last_save = true;
    if (table_is_unsaved(self))
        save(self);
}

bool table_save_on_commit(table *self)
{
    const table_config *settings = config_table(self->daemon->config, self->name);
    if (settings->saves_on_commit)
        save(self);
    return settings->saves_on_commit;
}

sf_result table_await_save(const table *self, uint64_t writes, sf_error *error)
{
    if (self->autosaved < writes)
        return SF_PENDING;
    if (self->save_error.result == SF_OK)
        return SF_OK;
    return sf_fail(error, self->save_error.result, "the pass was written back, but not saved: %s",
                   self->save_error.message);
}
