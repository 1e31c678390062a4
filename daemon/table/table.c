#include "daemon/table/table.h"

#include <stdlib.h>
#include <string.h>

table *table_by_name(const daemon_context *daemon, const char *name)
{
    table *each;
    LIST_FOREACH (each, &daemon->tables->all, link)
        if (strcmp(each->name, name) == 0)
            break;
    return each;
}

void table_free(table *self)
{
    sf_row_table_free(self->rows);
    free(self->known.at);
    free(self->file);
    free(self->name);
    free(self);
}

sf_result table_find(daemon_context *daemon, const table_config *settings, table **out,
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
                    .rows = sf_row_table_new(daemon->pool, spec)};
    if (!self->name || !self->rows) {
        table_free(self);
        return sf_fail_memory(error);
    }
    TAILQ_INIT(&self->ranks);
    LIST_INSERT_HEAD(&daemon->tables->all, self, link);
    *out = self;
    return SF_OK;
}

bool table_is_unsaved(const table *self)
{
    return self->writes != self->saved.writes || self->stats.rows != self->saved.rows;
}

bool table_file_changes(const table *self, const table_config *settings)
{
    if (!self->file || !settings->file)
        return self->file != settings->file;
    return strcmp(self->file, settings->file) != 0;
}
