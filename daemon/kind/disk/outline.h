/* What readers need to know of a pass on disk: its parts, its windows and slices, and its records
 * as they are served. */
#pragma once

#include "daemon/kind/disk/disk.h"

/* Before the load: finds the parts that "shuffle_within" keeps in order. */
sf_result disk_find_parts(disk_pass *self, sf_error *error);

/* After it, on a worker: sets all the rest. */
sf_result disk_outline(disk_pass *self, sf_error *error);

/* Without what a window adds to each. The same however the files were cut into blocks. */
uint64_t disk_record_bytes(const disk_pass *self);
