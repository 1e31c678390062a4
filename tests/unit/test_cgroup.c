#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/cgroup.h"
#include "support.h"

static void put(const char *root, const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "we");
    fputs(text, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

START_TEST(the_lowest_limit_above_the_process_counts_in_either_hierarchy)
{
    char root[] = "/tmp/sf-cgroup-XXXXXX";
    ck_assert(mkdtemp(root));
    ck_assert_uint_eq(sf_cgroup_memory(root), UINT64_MAX);

    put(root, "proc/self/cgroup", "0::/system.slice/slotfeed.service\n");
    put(root, "sys/fs/cgroup/system.slice/slotfeed.service/memory.max", "max\n");
    put(root, "sys/fs/cgroup/user.slice/memory.max", "1\n");
    ck_assert_uint_eq(sf_cgroup_memory(root), UINT64_MAX);
    put(root, "sys/fs/cgroup/system.slice/memory.max", "5000\n");
    ck_assert_uint_eq(sf_cgroup_memory(root), 5000);
    put(root, "sys/fs/cgroup/system.slice/slotfeed.service/memory.max", "4000\n");
    ck_assert_uint_eq(sf_cgroup_memory(root), 4000);

    /* A container is told its host's path, but sees its own group at the top. */
    put(root, "proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/1f\n0::/\n");
    put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n");
    ck_assert_uint_eq(sf_cgroup_memory(root), 3000);
    nftw(root, remove_entry, 8, FTW_DEPTH);
}
END_TEST

START_TEST(a_cpu_quota_is_rounded_up_in_either_hierarchy)
{
    char root[] = "/tmp/sf-cgroup-XXXXXX";
    ck_assert(mkdtemp(root));
    put(root, "proc/self/cgroup", "0::/pod/app\n");
    put(root, "sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
    ck_assert_uint_eq(sf_cgroup_cpus(root), UINT64_MAX);
    put(root, "sys/fs/cgroup/pod/cpu.max", "750000 100000\n");
    ck_assert_uint_eq(sf_cgroup_cpus(root), 8);

    put(root, "proc/self/cgroup", "3:cpu,cpuacct:/docker/1f\n");
    put(root, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put(root, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    ck_assert_uint_eq(sf_cgroup_cpus(root), UINT64_MAX);
    put(root, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "20000\n");
    ck_assert_uint_eq(sf_cgroup_cpus(root), 1);
    nftw(root, remove_entry, 8, FTW_DEPTH);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_cpu_quota_is_rounded_up_in_either_hierarchy);
    tcase_add_test(tests, the_lowest_limit_above_the_process_counts_in_either_hierarchy);
}
