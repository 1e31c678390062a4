#include "daemon/config/config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare_datasets(const void *a, const void *b)
{
    return strcmp(((const dataset_entry *)a)->name, ((const dataset_entry *)b)->name);
}

void config_sort_datasets(config *self)
{
    qsort(self->by_name, self->datasets.count, sizeof *self->by_name, compare_datasets);
}

dataset_config *config_dataset(const config *self, const char *name, sf_error *error)
{
    const dataset_entry *found = bsearch(&(dataset_entry){.name = name}, self->by_name,
                                         self->datasets.count, sizeof *found, compare_datasets);
    if (found || !error)
        return found ? found->dataset : NULL;
    char names[512] = "";
    for (size_t i = 0, used = 0; i < self->datasets.count && used + 1 < sizeof names; i++) {
        snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "",
                 self->datasets.at[i].name);
        used = strlen(names);
    }
    sf_error_set(error, SF_NOT_FOUND, "there is no dataset '%s'; the config has: %s", name, names);
    return NULL;
}

table_config *config_table(const config *self, const char *name)
{
    for (size_t i = 0; i < self->tables.count; i++)
        if (strcmp(self->tables.at[i].name, name) == 0)
            return &self->tables.at[i];
    return NULL;
}

char *config_path(const config *self, const char *path)
{
    char *whole;
    if (path[0] == '/')
        return strdup(path);
    return asprintf(&whole, "%s/%s", self->directory, path) < 0 ? NULL : whole;
}
