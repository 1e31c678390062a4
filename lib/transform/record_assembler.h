/* Turns a sheet's columns into records. */
#pragma once

#include "transform/cell_batch.h"

typedef struct sf_record_assembler sf_record_assembler;

sf_record_assembler *sf_record_assembler_new(sf_cell_batch *batch);
void sf_record_assembler_free(sf_record_assembler *assembler);

/* Gives the intake the good rows, and its tally the bad ones. False if memory ran out. */
bool sf_record_assembler_run(sf_record_assembler *assembler);
