/* The limits of this process's control group and those above it, in either version of the
 * hierarchy. Each is UINT64_MAX if there is none. `root` stands before /proc and /sys, and is ""
 * but in a test. */
#pragma once

#include "base/core.h"

uint64_t sf_cgroup_memory(const char *root);

/* The CPU quota, rounded up to whole CPUs. */
uint64_t sf_cgroup_cpus(const char *root);
