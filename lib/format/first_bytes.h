/* Recognizes, by its first bytes, a file that cannot be what its dataset expects. */
#pragma once

#include "source/chunk.h"

/* Refuses a Git LFS pointer, and if the format `is_text`, UTF-16 and UTF-32. */
sf_result sf_check_first_bytes(sf_chunk first, bool is_text, sf_error *error);
