/* One file's text from its commands, which may stall, fail and be run again. One thread at a time
 * reads it. */
#pragma once

#include "load/load_spec.h"
#include "source/chunk.h"

typedef struct sf_command_reader sf_command_reader;

/* With `streaming`, chunks are served as they come and cannot be taken back: lines do not wait long
 * for a full chunk, and a retry skips those that were delivered. Without it, a retry starts over.
 * Close the reader even if this fails. */
sf_result sf_command_reader_open(const sf_source_spec *origin, const sf_load_spec *spec,
                                 bool streaming, sf_command_reader **command_reader,
                                 sf_error *error);
void sf_command_reader_close(sf_command_reader *command_reader);

/* As sf_chunk_of_source. If the commands failed and will be run again, it gives SF_PENDING, sets
 * `*retrying` and leaves their failure in `error`. */
sf_result sf_command_reader_read(sf_command_reader *command_reader, sf_chunk_buffer *text,
                                 sf_chunk *chunk, bool *retrying, sf_error *error);

/* After SF_PENDING, runs `task` when there is reason to read again. The task must call
 * sf_command_reader_woken: only the time in between counts as a stall, so back-pressure does not.
 */
sf_result sf_command_reader_watch(sf_command_reader *command_reader, sf_workers *workers,
                                  sf_task *task, sf_error *error);
void sf_command_reader_woken(sf_command_reader *command_reader);

/* Ends a watch early. */
void sf_command_reader_wake(sf_command_reader *command_reader);
