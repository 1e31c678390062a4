/* Where the time goes, and which stage holds the others back. */
#pragma once

#include "daemon/reader/reader.h"

/* "command", "parse" or "max_commands"; NULL if it has not begun. */
const char *bottleneck_of_load(const sf_load_stats *load_stats);

reader_times bottleneck_reader_times(const reader *self, sf_batch_producer_counts counts);

/* "command", "parse", "pack" or "trainer": of late, which is since a call at least five seconds
 * ago, or else since it opened. */
const char *bottleneck_of_reader(reader *self, reader_times now);
