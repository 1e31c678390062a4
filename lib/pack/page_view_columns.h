/* The writer of the columns of a batch whose groups are page views: Paddle's "rank_offset" matrix,
 * and "pv_offsets", the row at which each page view starts. */
#pragma once

#include "pack/columns.h"

/* `cmatch` is the slot that a logkey fills; the rank must be the next field. */
sf_result sf_columns_add_page_view_offsets(sf_columns *columns, const sf_slot *cmatch,
                                           sf_error *error);
