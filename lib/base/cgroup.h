#pragma once

#include "base/core.h"

/* The lowest memory limit of this process's control group and those above it, in either version of
 * the hierarchy, or UINT64_MAX. `root` stands before /proc and /sys, and is "" but in a test. */
uint64_t sf_cgroup_memory(const char *root);
