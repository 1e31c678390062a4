/* Folders such as day=3/ as columns. */
#pragma once

#include "daemon/cmd/ctl/init/sample.h"
#include "daemon/cmd/ctl/init/table.h"

/* Gives the rows from `first` on a cell for each of the file's folders that is not also a column
 * of the files. */
void add_partitions(table *rows, const file_sample *file, size_t first);
