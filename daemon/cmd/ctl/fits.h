/* The fits of passes, mapped from the daemon. */
#pragma once

#include "daemon/cmd/ctl/ctl.h"
#include "feature/fit.h"

/* Starts as {.client = client}. */
typedef struct {
    sf_client *client;
    sf_pool *pool;
    struct mapped_fit *first;
} fit_set;

typedef struct {
    const sf_fit *fit;
    const sf_fit_entry *entry; /* NULL if the slot is not fitted */
} slot_fit;

/* `slot` is the description of one of the pass's slots, or of a joined column. */
sf_result fit_set_find(fit_set *fits, uint64_t pass, const json_t *slot, slot_fit *found,
                       sf_error *error);
void fit_set_free(fit_set *fits);

/* A token's text, or else its number, which is written into `digits`. */
typedef char token_digits[24];
const char *token_text(sf_fit_token token, token_digits digits, size_t *bytes);
