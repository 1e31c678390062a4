/* The formats libsvm and libffm. A label may also be label:weight.
 *
 *     libsvm   PREFIX... label [qid:n] id:weight...
 *     libffm   PREFIX... label field:id:weight... */
#pragma once

#include "format/format.h"

extern const sf_format_ops sf_format_libsvm, sf_format_libffm;

/* The names of the input columns. The label's goes by number, after the prefixes. A libffm field
 * has one for its ids, named by its number, and the next one for its weights. */
#define SF_SVM_LABEL_WEIGHT "label_weight"
#define SF_SVM_QID "qid"
#define SF_SVM_IDS "ids"
#define SF_SVM_WEIGHTS "weights"
#define SF_SVM_FIELDS "fields"
