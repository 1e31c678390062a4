#include "daemon/table/files.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/core/log.h"

const work_kind table_load_work = {sf_load_phases, ALONE | ON_FILE | WRITES | STARTS_AFRESH};
const work_kind table_save_work = {sf_save_phases, SAVES | ON_FILE};

static sf_result order_own(table *self, const table_config *settings, const work_kind *kind,
                           sf_error *error)
{
    async_op *own = async_op_new(self->daemon, 0, OWN_ASYNC_OP, NULL);
    if (!own || !(own->path = strdup(settings->file))) {
        if (own)
            async_op_discard(own);
        return sf_fail_memory(error);
    }
    own->operation.spec = &settings->spec;
    own->operation.own_path = settings->file;
    own->operation.pool = self->daemon->pool;
    async_op_refer(own, self, NULL, NULL, true);
    if (kind == &table_save_work) /* or a clear that is waiting would be what is saved */
        async_op_queue_first(own, kind);
    else
        async_op_queue(own, kind);
    return SF_OK;
}

/* ---- Loading ---- */

static void note_absence(table *self)
{
    self->broken.result = SF_OK;
    self->saved.rows = 0;
    log_warning("table '%s': its file %s does not exist, so it goes on with %" PRIu64 " rows",
                self->name, self->file, self->facts.rows);
}

/* A crash leaves no trace of what was trained since the save, so the log says what there is. */
static void log_loaded(const table *self)
{
    const table_stats *facts = &self->facts;
    if (facts->commit.number)
        log_info("table '%s': loaded %" PRIu64 " rows from %s, as of %" PRIu64
                 " pushes and commit %" PRIu64 " (dataset '%s', fingerprint %016" PRIx64 ")",
                 self->name, facts->rows, self->file, facts->steps, facts->commit.number,
                 facts->commit.dataset, facts->commit.fingerprint);
    else
        log_info("table '%s': loaded %" PRIu64 " rows from %s, as of %" PRIu64
                 " pushes and no commit",
                 self->name, facts->rows, self->file, facts->steps);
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

/* A reload that names a file which exists has passed tables_check_reload, so no row is lost. */
static sf_result adopt_file(table *self, const table_config *settings, sf_error *error)
{
    char *file = settings->file ? strdup(settings->file) : NULL;
    if (settings->file && !file)
        return sf_fail_memory(error);
    bool is_untouched = !self->facts.rows && !self->changers;
    bool loads = file && (settings->file_exists || is_untouched);
    if (loads && order_own(self, settings, &table_load_work, error) != SF_OK) {
        free(file);
        return error->result;
    }
    free(self->file);
    self->file = file;
    if (file && !loads)
        note_absence(self);
    return SF_OK;
}

sf_result table_open(daemon_state *daemon, const table_config *settings, table **out,
                     sf_error *error)
{
    SF_TRY(table_find(daemon, settings, out, error));
    return table_file_changes(*out, settings) ? adopt_file(*out, settings, error) : SF_OK;
}

/* After a failure, the next order for the table tries again before it is carried out. */
void table_files_open_all(daemon_state *daemon)
{
    for (size_t i = 0; i < daemon->config->tables.count; i++) {
        const table_config *settings = &daemon->config->tables.at[i];
        if (!daemon->options.no_load || table_by_name(daemon, settings->name))
            table_open(daemon, settings, &(table *){NULL}, &(sf_error){0});
    }
}

/* ---- Saving ---- */

static void note_own_save(table *self, uint64_t writes, const sf_error *outcome)
{
    self->autosaved = sf_max(self->autosaved, writes);
    self->save_error = *outcome;
    if (outcome->result != SF_OK)
        log_error("table '%s' could not save itself: %s", self->name, outcome->message);
}

static void save(table *self, const table_config *settings)
{
    sf_error error;
    if (order_own(self, settings, &table_save_work, &error) != SF_OK)
        note_own_save(self, self->writes, &error);
}

void table_files_save_on_stop(daemon_state *daemon)
{
    for (table *each = daemon->tables; each; each = each->next) {
        const table_config *settings = config_table(daemon->config, each->name);
        if (each->async_ops || each->has_tried_last_save || !settings || !settings->saves_on_stop)
            continue;
        each->has_tried_last_save = true;
        if (table_is_unsaved(each))
            save(each, settings);
    }
}

bool table_files_save_on_commit(table *self)
{
    const table_config *settings = config_table(self->daemon->config, self->name);
    if (settings->saves_on_commit)
        save(self, settings);
    return settings->saves_on_commit;
}

sf_result table_files_await_save(const table *self, uint64_t writes, sf_error *error)
{
    if (self->autosaved < writes)
        return SF_PENDING;
    if (self->save_error.result == SF_OK)
        return SF_OK;
    return sf_fail(error, self->save_error.result, "the pass was written back, but not saved: %s",
                   self->save_error.message);
}

/* ---- Either ---- */

void table_files_worked(const async_op *work, const sf_error *outcome)
{
    table *self = work->table;
    bool is_save = work->kind == &table_save_work, is_load = work->kind == &table_load_work;
    const char *own_path = work->operation.own_path;
    bool is_current = own_path && self->file && strcmp(own_path, self->file) == 0; /* or reloaded */
    if (outcome->result == SF_OK && is_current && work->operation.is_own_file &&
        (is_save || is_load)) {
        self->saved = is_save ? (table_version){work->writes, work->operation.snapshot.rows}
                              : (table_version){self->writes, self->facts.rows};
        self->save_error.result = SF_OK;
    }
    if (work->number == OWN_ASYNC_OP && is_save)
        note_own_save(self, work->writes, outcome);
    else if (work->number == OWN_ASYNC_OP && is_current)
        note_own_load(self, outcome);
}
