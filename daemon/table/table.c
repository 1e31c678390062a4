#include "daemon/table/table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/core/log.h"

table *table_by_name(const daemon_state *daemon, const char *name)
{
    table *each = daemon->tables;
    while (each && strcmp(each->name, name) != 0)
        each = each->next;
    return each;
}

static void free_table(table *self)
{
    sf_row_table_free(self->rows);
    free(self->known.at);
    free(self->file);
    free(self->name);
    free(self);
}

sf_result table_find(daemon_state *daemon, const table_config *settings, table **out,
                     sf_error *error)
{
    const sf_row_table_spec *spec = &settings->spec;
    if ((*out = table_by_name(daemon, settings->name)))
        return SF_OK;
    table *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (table){.daemon = daemon,
                    .name = strdup(settings->name),
                    .width = spec->width,
                    .state_width = spec->state_width,
                    .rows = sf_row_table_new(daemon->pool, spec),
                    .next = daemon->tables};
    if (!self->name || !self->rows) {
        free_table(self);
        return sf_fail_memory(error);
    }
    daemon->tables = *out = self;
    return SF_OK;
}

void table_update_stats(table *self)
{
    const sf_row_table *rows = self->rows;
    self->facts = (table_stats){rows->rows, rows->bytes, rows->steps, rows->commit};
}

bool table_is_unsaved(const table *self)
{
    return self->writes != self->saved.writes || self->facts.rows != self->saved.rows;
}

bool table_file_changes(const table *self, const table_config *settings)
{
    if (!self->file || !settings->file)
        return self->file != settings->file;
    return strcmp(self->file, settings->file) != 0;
}

static bool has_rows_to_lose(const table *self)
{
    return self->facts.rows && table_is_unsaved(self);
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
        if (!self->facts.rows && !self->async_ops)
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

sf_result tables_check_reload(const daemon_state *daemon, const config *new, sf_error *error)
{
    for (const table *each = daemon->tables; each; each = each->next)
        SF_TRY(check_reload(each, new, error));
    return SF_OK;
}

/* ---- The end ---- */

static void report_loss(const table *self)
{
    const sf_error *failure = &self->save_error;
    if (failure->result != SF_OK)
        log_warning("table '%s': its %" PRIu64 " rows have changes that were not saved: %s",
                    self->name, self->facts.rows, failure->message);
    else if (has_rows_to_lose(self))
        log_warning("table '%s': its %" PRIu64 " rows have changes that were not saved", self->name,
                    self->facts.rows);
    else
        return;
    self->daemon->has_lost_rows |= self->file && self->daemon->stopping;
}

static void free_rows(async_work *trip)
{
    table *self = SF_CONTAINER_OF(trip, table, async_work);
    sf_row_table_free(self->rows);
    self->rows = NULL;
}

static void on_freed(async_work *trip)
{
    table *self = SF_CONTAINER_OF(trip, table, async_work);
    self->daemon->tables_being_freed--;
    free_table(self);
}

void tables_collect(daemon_state *daemon)
{
    for (table **link = &daemon->tables, *each; (each = *link);) {
        if (each->async_ops || (fits(each, daemon->config) && !daemon->stopping)) {
            link = &each->next;
            continue;
        }
        report_loss(each);
        *link = each->next;
        daemon->tables_being_freed++;
        async_work_run(&each->async_work, &daemon->completion_queue, free_rows, on_freed);
    }
}
