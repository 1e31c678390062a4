/* pread and pwrite of a whole range. */
#pragma once

#include "base/error.h"

/* False if the file ends first, or cannot be read. */
bool sf_read_at(int fd, void *into, size_t bytes, uint64_t at);

sf_result sf_write_at(int fd, const void *data, size_t bytes, uint64_t at, sf_error *error);
