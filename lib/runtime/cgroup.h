/* The lowest limits of this process's cgroup and its ancestors, in cgroup v1 or v2. Each is
 * UINT64_MAX if there is none. `root` is a prefix for /proc and /sys: "" except in tests. */
#pragma once

#include "base/core.h"

uint64_t sf_cgroup_memory(const char *root);

/* The CPU quota, rounded up to whole CPUs. */
uint64_t sf_cgroup_cpus(const char *root);
