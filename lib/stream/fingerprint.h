/* The fingerprint of a stream, which cannot wait for its records. It is a stored format. */
#pragma once

#include "load/load_spec.h"
#include "source/files.h"

/* Covers the command, the format, mapping, dialect, stages and sample, the number of slots of each
 * kind, each local file's size and its first and last 4 KiB, and each remote file's name and
 * version, if it has one. Slow. */
sf_result sf_stream_fingerprint(const sf_files *files, const sf_load_spec *spec,
                                uint64_t *fingerprint, sf_error *error);

/* Adds a local file's size and its first and last 4 KiB to `*hash`. */
sf_result sf_hash_file_ends(const sf_files *files, size_t index, uint64_t *hash, sf_error *error);
