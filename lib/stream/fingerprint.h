#pragma once

#include "load/load_spec.h"
#include "source/files.h"

/* A stream's fingerprint, which cannot wait for its records. It covers the command, the format,
 * mapping, dialect and sample, the number of slots of each kind, each local file's size and its
 * first and last 4 KiB, and each remote file's name. A stored format. Slow. */
sf_result sf_stream_fingerprint(const sf_files *files, const sf_load_spec *load_spec,
                                uint64_t *fingerprint, sf_error *error);
