/* Lines of words between white space, cut into a sheet.
 *
 *     name:value   BARE... name:value...         libsvm   PREFIX... label [qid:n] id:weight...
 *     value:name   BARE... value:name...         libffm   PREFIX... label field:id:weight...
 *
 * A label may be label:weight. A bare word's address is its number. MultiSlot comes this way too,
 * if it has a mapping. */
#pragma once

#include "format/format.h"
#include "transform/cell_batch.h"

typedef struct sf_words sf_words;

sf_words *sf_words_new(sf_cell_batch *batch, sf_format format);
void sf_words_free(sf_words *words);

void sf_words_cut(sf_words *words, sf_chunk chunk);
