/* Anonymous memory, aligned for transparent huge pages and left out of core dumps. */
#pragma once

#include "base/core.h"

#define SF_HUGE_PAGE (2 * SF_MIB)

/* Maps zeros, for munmap to free. `bytes` is a multiple of SF_HUGE_PAGE. NULL with errno on
 * failure. */
void *sf_pages_map(size_t bytes);
