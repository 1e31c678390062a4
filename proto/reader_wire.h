/* Copies a reader's options into and out of the Open message. Both results borrow their strings and
 * lists from the argument. */
#pragma once

#include "control.pb-c.h"
#include "proto/reader_params.h"
#include "slotfeed.h"

/* Leaves `device` unset: the caller knows the GPU's UUID. */
Sfp__Open sf_reader_options_to_wire(const sf_reader_options *options);

/* An OPTIONAL option that is absent or zero gets its default. Nothing is validated. */
reader_params reader_params_from_wire(const Sfp__Open *open);
