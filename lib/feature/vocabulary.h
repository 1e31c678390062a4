/* Numbers the tokens that have been counted. */
#pragma once

#include "feature/fit.h"
#include "feature/token_counts.h"

typedef struct {
    const sf_fitted_slot *settings;
    const sf_token_table *counts, *texts;
    const sf_fit *earlier;    /* with `kept`: */
    const sf_fit_entry *kept; /* a vocabulary whose ids stay, or NULL */
} sf_vocabulary_source;

/* Writes a vocabulary's data, as feature/fit.h lays it out, and gives its count of tokens. New
 * tokens come commonest first; among ties, numbers by value and then text by its bytes. */
sf_result sf_vocabulary_write(sf_vocabulary_source source, sf_pool *pool, sf_region *data,
                              uint64_t *bytes, uint64_t *count, sf_error *error);
