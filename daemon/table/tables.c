#include "daemon/table/tables.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/core/log.h"
#include "daemon/core/to_json.h"
#include "daemon/table/files.h"

bool tables_open(daemon_context *daemon)
{
    daemon->tables = calloc(1, sizeof *daemon->tables);
    if (daemon->tables)
        uv_timer_init(&daemon->loop, &daemon->tables->rank_timer);
    return daemon->tables;
}

void tables_stop(daemon_context *daemon)
{
    uv_close((uv_handle_t *)&daemon->tables->rank_timer, NULL);
}

void tables_close(daemon_context *daemon)
{
    free(daemon->tables);
}

static bool has_rows_to_lose(const table *self)
{
    return self->stats.rows && table_is_unsaved(self);
}

/* ---- Reloads ---- */

static bool fits(const table *self, const config *settings)
{
    const table_config *now = config_table(settings, self->name);
    return now && now->spec.width == self->width && now->spec.state_width == self->state_width;
}

static sf_result check_reload(const table *self, const config *new, sf_error *error)
{
    if (!fits(self, new)) {
        if (!self->stats.rows && !self->ops)
            return SF_OK;
        return sf_fail(error, SF_INVALID,
                       "tables.%s: it has rows or is in use: clear it before it is removed or "
                       "its widths change",
                       self->name);
    }
    const table_config *settings = config_table(new, self->name);
    if (!settings->file_exists || !table_file_changes(self, settings))
        return SF_OK;
    if (self->changers)
        return sf_fail(error, SF_INVALID,
                       "tables.%s.file: loading %s would replace rows that are in use: reload once "
                       "the work on them has ended",
                       self->name, settings->file);
    if (has_rows_to_lose(self))
        return sf_fail(error, SF_INVALID,
                       "tables.%s.file: loading %s would replace rows that are not saved: %s the "
                       "table first",
                       self->name, settings->file, self->file ? "save or clear" : "clear");
    return SF_OK;
}

sf_result tables_check_reload(const daemon_context *daemon, const config *new, sf_error *error)
{
    const table *each;
    LIST_FOREACH (each, &daemon->tables->all, link)
        SF_TRY(check_reload(each, new, error));
    return SF_OK;
}

/* ---- Freeing ---- */

static void report_loss(const table *self)
{
    const sf_error *failure = &self->save_error;
    if (failure->result != SF_OK)
        log_warning("table '%s': its %" PRIu64 " rows have changes that were not saved: %s",
                    self->name, self->stats.rows, failure->message);
    else if (has_rows_to_lose(self))
        log_warning("table '%s': its %" PRIu64 " rows have changes that were not saved", self->name,
                    self->stats.rows);
    else
        return;
    self->daemon->has_lost_rows |= self->file && self->daemon->stopping;
}

static void free_rows(async_work *work)
{
    table *self = SF_CONTAINER_OF(work, table, work);
    sf_row_table_free(self->rows);
    self->rows = NULL;
}

static void on_rows_freed(async_work *work)
{
    table *self = SF_CONTAINER_OF(work, table, work);
    self->daemon->tables->being_freed--;
    table_free(self);
}

void tables_advance(daemon_context *daemon)
{
    for (table *each = LIST_FIRST(&daemon->tables->all), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (daemon->stopping)
            table_save_on_stop(each);
        if (each->ops || (fits(each, daemon->config) && !daemon->stopping))
            continue;
        report_loss(each);
        LIST_REMOVE(each, link);
        daemon->tables->being_freed++;
        async_work_run(&each->work, &daemon->completion_queue, free_rows, on_rows_freed);
    }
    /* With `no_load`, a table waits for its first use. A failure is retried at the next request. */
    for (size_t i = 0; i < daemon->config->tables.count && !daemon->stopping; i++) {
        const table_config *settings = &daemon->config->tables.at[i];
        if (!daemon->options.no_load || table_by_name(daemon, settings->name))
            table_open(daemon, settings, &(table *){NULL}, &(sf_error){0});
    }
}

bool tables_are_being_freed(const daemon_context *daemon)
{
    return daemon->tables->being_freed;
}

/* ---- Status ---- */

static json_t *commit_to_json(const sf_commit *commit)
{
    if (!commit->number)
        return json_null();
    return OBJECT({"number", count_to_json(commit->number)},
                  {"dataset", bytes_to_json(commit->dataset)},
                  {"fingerprint", digest_to_json(commit->fingerprint)});
}

json_t *table_to_json(const daemon_context *daemon, const table_config *settings)
{
    static const table unused;
    const table *found = table_by_name(daemon, settings->name), *self = found ? found : &unused;
    json_t *open_pass = TAILQ_EMPTY(&self->ranks) ? json_null() : count_to_json(self->open_pass);
    return OBJECT(
        {"id", json_string(settings->name)}, {"width", count_to_json(settings->spec.width)},
        {"state_width", count_to_json(settings->spec.state_width)},
        {"frozen", json_boolean(settings->spec.frozen)}, {"rows", count_to_json(self->stats.rows)},
        {"bytes", count_to_json(self->stats.bytes)}, {"steps", count_to_json(self->stats.steps)},
        {"ignored_gradients", count_to_json(self->ignored)},
        {"last_commit", commit_to_json(&self->stats.commit)}, {"open_pass", open_pass},
        {"busy", json_boolean(self->lock.is_exclusive || self->lock.is_on_file)},
        {"unsaved", json_boolean(table_is_unsaved(self))}, {"error", error_to_json(&self->broken)},
        {"save_error", error_to_json(&self->save_error)});
}
