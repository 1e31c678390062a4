/* libuv 1.44 reads only the top of a version 1 hierarchy, and so misses a service's MemoryMax. */
#include "base/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t read_limit(const char *path)
{
    char text[32] = "", *end;
    FILE *file = fopen(path, "re");
    if (!file)
        return UINT64_MAX;
    bool was_read = fgets(text, sizeof text, file) != NULL;
    fclose(file);
    uint64_t limit = strtoull(text, &end, 10);
    return was_read && end > text ? limit : UINT64_MAX; /* or it says "max" */
}

/* Cuts `group` down as it climbs. */
static uint64_t lowest_above(const char *root, const char *mount, char *group, const char *name)
{
    uint64_t lowest = UINT64_MAX;
    for (char *cut = group + strlen(group); cut; cut = strrchr(group, '/')) {
        char path[PATH_MAX];
        *cut = '\0';
        if (snprintf(path, sizeof path, "%s%s%s/%s", root, mount, group, name) < (int)sizeof path)
            lowest = sf_min(lowest, read_limit(path));
    }
    return lowest;
}

uint64_t sf_cgroup_memory(const char *root)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "re");
    uint64_t lowest = UINT64_MAX;
    while (groups && fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        char *old = strstr(line, ":memory:");
        if (strncmp(line, "0::", 3) == 0)
            lowest = sf_min(lowest, lowest_above(root, "/sys/fs/cgroup", line + 3, "memory.max"));
        else if (old)
            lowest =
                sf_min(lowest, lowest_above(root, "/sys/fs/cgroup/memory", old + strlen(":memory:"),
                                            "memory.limit_in_bytes"));
    }
    if (groups)
        fclose(groups);
    return lowest;
}
