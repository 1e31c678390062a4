/* Where the time goes, and which stage holds the others back. */
#pragma once

#include "daemon/reader/reader.h"

/* "command", "parse" or "max_commands"; NULL if it has not begun. */
const char *stages_slowest_of_load(const sf_ledger *ledger);

reader_times stages_of_reader(const reader *self, sf_feed_counts counts);

/* "command", "parse", "pack" or "trainer": of late, which is since a call at least five seconds
 * ago, or else since it opened. */
const char *stages_slowest_of_reader(reader *self, reader_times now);
