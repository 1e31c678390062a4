/* libuv 1.44 knows no CPU quota, and reads only the top of a version 1 hierarchy, so that it misses
 * a service's MemoryMax. */
#include "runtime/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint64_t limit_reader(const char *folder);

/* The `nth` word of a file, as a number. "max" and -1 both stand for no limit. */
static uint64_t read_number(const char *folder, const char *name, int nth)
{
    char path[2 * PATH_MAX], words[2][24] = {"", ""}, *end;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return UINT64_MAX;
    int found = fscanf(file, "%23s %23s", words[0], words[1]);
    fclose(file);
    uint64_t number = strtoull(words[nth], &end, 10);
    return found > nth && !*end ? number : UINT64_MAX;
}

static uint64_t memory_in(const char *folder)
{
    return sf_min(read_number(folder, "memory.max", 0),
                  read_number(folder, "memory.limit_in_bytes", 0));
}

static uint64_t cpus_in(const char *folder)
{
    uint64_t quota =
        sf_min(read_number(folder, "cpu.max", 0), read_number(folder, "cpu.cfs_quota_us", 0));
    uint64_t period =
        sf_min(read_number(folder, "cpu.max", 1), read_number(folder, "cpu.cfs_period_us", 0));
    return quota == UINT64_MAX || !period ? UINT64_MAX : sf_max(sf_ceil_div(quota, period), 1);
}

/* The lowest limit of `group` and its ancestors. It truncates `group` as it climbs. */
static uint64_t lowest_above(const char *root, const char *mount, char *group, limit_reader *read)
{
    uint64_t lowest = UINT64_MAX;
    for (char *cut = group + strlen(group); cut; cut = strrchr(group, '/')) {
        char folder[PATH_MAX];
        *cut = '\0';
        int length = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, mount, group);
        if (length < (int)sizeof folder)
            lowest = sf_min(lowest, read(folder));
    }
    return lowest;
}

/* Each line is "number:controllers:group". Version 1 mounts a hierarchy under the names of its
 * controllers, and version 2 has none; a hierarchy without the wanted files gives no limit. */
static uint64_t lowest_limit(const char *root, limit_reader *read)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "re");
    uint64_t lowest = UINT64_MAX;
    while (groups && fgets(line, sizeof line, groups)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        char *group = strsep(&rest, "\n");
        if (group)
            lowest = sf_min(lowest, lowest_above(root, controllers, group, read));
    }
    if (groups)
        fclose(groups);
    return lowest;
}

uint64_t sf_cgroup_memory(const char *root)
{
    return lowest_limit(root, memory_in);
}

uint64_t sf_cgroup_cpus(const char *root)
{
    return lowest_limit(root, cpus_in);
}
