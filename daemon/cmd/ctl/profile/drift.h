/* Drift: the Jensen-Shannon divergence of two columns in bits, from 0 to 1, less the bias that
 * samples of their sizes have (Miller and Madow's correction). Values are compared in the files'
 * terms and not as fitted. Those too rare to say anything share one bin. */
#pragma once

#include "daemon/cmd/ctl/profile/column.h"

/* Each is NaN if the two cannot be compared in it. */
typedef struct {
    double of_values, of_lengths;
} drift;

drift drift_between(const column_profile *one, const column_profile *other);
