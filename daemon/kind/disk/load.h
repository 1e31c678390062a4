/* The load of a pass on disk:
 *
 *     survey ─► fill ─► survey ─► steps ─► ready
 *
 * A survey finds the files' entries. A fill, which a later start skips, parses the files that have
 * none. The steps index, fit and sort what has not been. The load goes back to its survey when it
 * finds damage, or after a pause when another load is making what it needs. */
#pragma once

#include "daemon/kind/disk/disk.h"

/* Operations of its kind. */
void disk_init(pass *base);
void disk_start(pass *base);
void disk_cancel(pass *base);
