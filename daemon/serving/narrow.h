/* Reduces a dataset's config to the slots that are asked for. It has been read whole, as in the
 * daemon, because one slot's keys can shape another, as max_length does a pair's other side. Slots
 * that are not needed then become empty lists that read no column. */
#pragma once

#include "daemon/config/config.h"
#include "pack/slots.h"

/* Changes the dataset, and its mapping for frames. `is_stacked` is as in sf_columns. */
sf_result narrow_to(const sf_slot_choice *choice, const bool *is_stacked, dataset_config *dataset,
                    sf_mapping *of_frames, sf_error *error);
