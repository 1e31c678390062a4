/* Dates and times as text. */
#pragma once

#include "base/number.h"
#include "source/chunk.h"
#include "transform/time_unit.h"

/* Reads a date, 2024-01-02, which may go on with T or a space, hh[:mm[:ss[.fraction]]], and a zone:
 * Z, UTC or an offset. No zone means UTC. With a T, the dashes and colons may be left out. Gives
 * the count since 1970 in `unit`, rounded down. Reads no byte beyond `text`. */
sf_number sf_parse_iso8601(sf_line text, sf_time_unit unit, int64_t *count);
