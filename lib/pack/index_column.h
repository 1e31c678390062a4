/* The writer of the column "index": each record's position in file order. */
#pragma once

#include "pack/columns.h"

sf_result sf_columns_add_index(sf_columns *columns, sf_error *error);
