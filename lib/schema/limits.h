/* The largest schema. */
#pragma once

#define SF_MAX_SLOTS 32768
#define SF_MAX_DENSE_WIDTH (1 << 24)
