#include "daemon/core/machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "runtime/cgroup.h"

static machine surveyed;

/* Its resident pages, less those that files back. 0 if that cannot be read. */
static uint64_t memory_of_parent(void)
{
    char text[128], *at = text;
    snprintf(text, sizeof text, "/proc/%d/statm", (int)getppid());
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    bool was_read = fgets(text, sizeof text, file) != NULL;
    fclose(file);
    uint64_t pages[3] = {0}; /* all, resident, shared */
    for (size_t i = 0; was_read && i < SF_COUNT(pages); i++)
        pages[i] = strtoull(at, &at, 10);
    return (pages[1] - pages[2]) * (uint64_t)sysconf(_SC_PAGESIZE);
}

void machine_survey(bool is_private)
{
    uint64_t memory = sf_min(sf_cgroup_memory(""), uv_get_total_memory());
    uint64_t left = memory - sf_min(memory_of_parent(), memory);
    surveyed = (machine){.cpus = sf_min(uv_available_parallelism(), sf_cgroup_cpus("")),
                         .memory = is_private ? left / 3 * 2 : memory / 10 * 9};
}

machine machine_get(void)
{
    if (!surveyed.cpus)
        machine_survey(false);
    return surveyed;
}
