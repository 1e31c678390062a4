/* The device backend for NVIDIA GPUs, and the only header of gpu/ that the daemon includes. */
#pragma once

#include "pack/device_backend.h"

/* Does not touch the driver, which the first packer loads. NULL if memory ran out. */
sf_device_backend *sf_gpu_backend_new(void);
