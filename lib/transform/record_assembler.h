/* Turns the columns of a cell batch into records, whenever the batch is full. Good rows go to the
 * batch's record writer, and bad rows to its stats. */
#pragma once

#include "transform/cell_batch.h"

typedef struct sf_record_assembler sf_record_assembler;

/* Borrows the batch. NULL if memory ran out. */
sf_record_assembler *sf_record_assembler_new(sf_cell_batch *batch);
void sf_record_assembler_free(sf_record_assembler *assembler);

/* Starts the batch's next row, for the line that was counted last, and returns the row's number. */
size_t sf_record_assembler_add_row(sf_record_assembler *assembler, sf_line line);

/* Assembles the rows that are left. False if memory ran out since the last call. */
bool sf_record_assembler_finish(sf_record_assembler *assembler);
