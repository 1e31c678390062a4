/* A candidate config, with what init has to say about it. */
#pragma once

#include "base/error.h"
#include "daemon/cmd/ctl/init/or_exit.h"

typedef struct {
    json_t *dataset; /* a detector finds the user's own keys here, and obeys them */
    json_t *choices; /* for each slot: its "name", the "choice" in words, and perhaps a "doubt" */
    json_t *scalars; /* of each list that has one id at most: whether 0 can stand for none */
    json_t *doubts;  /* sentences about the dataset as a whole */
    size_t records;  /* that the choices rest on */
} guess;

guess guess_new(void);
guess guess_copy(const guess *self);
void guess_free(guess *self);

/* The arguments are safe to print. */
void guess_doubt(guess *self, const char *format, ...) SF_PRINTF(2, 3);

/* Of objects that have a "name", merges neighbours that differ only in its final number, as in
 * C{1..26}. Returns a new array. */
json_t *merge_runs(const json_t *named);

/* The config goes to standard output, and the rest to standard error. */
void guess_print(const guess *self, size_t files_sampled, size_t files);

/* The same as one object, for programs. */
sf_result guess_print_json(const guess *self, sf_error *error);
