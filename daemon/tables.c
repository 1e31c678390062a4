#include "tables.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "log.h"

table *table_by_name(const daemon_state *daemon, const char *name)
{
    table *each = daemon->tables;
    while (each && strcmp(each->name, name) != 0)
        each = each->next;
    return each;
}

static void free_table(table *self)
{
    sf_table_free(self->rows);
    free(self->name);
    free(self);
}

sf_result table_find(daemon_state *daemon, const table_config *settings, table **out, bool *is_new,
                     sf_error *error)
{
    const sf_table_spec *spec = &settings->spec;
    if (!(*is_new = !(*out = table_by_name(daemon, settings->name))))
        return SF_OK;
    table *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (table){strdup(settings->name), spec->width, spec->state_width,
                    sf_table_new(daemon->pool, spec), .next = daemon->tables};
    if (!self->name || !self->rows) {
        free_table(self);
        return sf_fail_memory(error);
    }
    daemon->tables = *out = self;
    return SF_OK;
}

void table_note_facts(table *self)
{
    const sf_table *rows = self->rows;
    self->unsaved |= rows->rows != self->facts.rows;
    self->facts = (table_facts){rows->rows, rows->bytes, rows->steps, rows->commit};
}

static bool fits(const table *self, const config *settings)
{
    const table_config *now = config_table(settings, self->name);
    return now && now->spec.width == self->width && now->spec.state_width == self->state_width;
}

sf_result tables_check_reload(const daemon_state *daemon, const config *new, sf_error *error)
{
    for (const table *each = daemon->tables; each; each = each->next)
        if (!fits(each, new) && (each->facts.rows || each->trays))
            return sf_fail(error, SF_INVALID,
                           "tables.%s: it has rows or is in use: clear it before it is removed or "
                           "its widths change",
                           each->name);
    return SF_OK;
}

void tables_sweep(daemon_state *daemon)
{
    for (table **link = &daemon->tables, *each; (each = *link);) {
        if (each->trays || (fits(each, daemon->config) && !daemon->stopping)) {
            link = &each->next;
            continue;
        }
        if (each->unsaved && each->facts.rows)
            log_warning("table '%s': its %" PRIu64 " rows have changes that were not saved",
                        each->name, each->facts.rows);
        *link = each->next;
        free_table(each);
    }
}
