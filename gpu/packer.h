/* The packer for entries on a GPU. It resolves the mode, and gives each lane a CUDA stream. */
#pragma once

#include "gpu/resident.h"

sf_result sf_gpu_packer_new(const sf_device_packer_spec *spec, sf_card *card, sf_packer **packer,
                            sf_error *error);
