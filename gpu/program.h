/* The daemon's part in the packer "trainer": it compiles the reader's columns, shares what they
 * need on the GPU, and then only selects each batch's records. */
#pragma once

#include "gpu/resident.h"

sf_result sf_program_packer_new(const sf_device_packer_spec *spec, sf_card *card,
                                sf_packer **packer, sf_error *error);
