/* The reply that describes a pass with all its files, of which there may be a million.
 *
 * It is made a page of files at a time, one page for each turn of the loop. A frame starts with its
 * length, so all pages are written before the first is sent; they wait compressed, at a few percent
 * of their size. The totals are taken first, so in a pass that is still being read the files'
 * counts may be ahead of them. */
#pragma once

#include "daemon/pass/pass.h"

typedef struct description description;

/* It keeps no reference to the pass: if that goes before the last page is written, the reply says
 * so. */
sf_result description_start(daemon_context *daemon, pass *subject, description **out,
                            sf_error *error);

/* Writes or sends one page. SF_PENDING until the whole reply has gone. */
sf_result description_continue(description *self, int socket, sf_error *error);

void description_free(description *self);
