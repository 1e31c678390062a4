/* The fat binary of kernels.cu, which image.S embeds. In a build without nvcc, it is empty. */
#pragma once

#include "base/core.h"

extern const char sf_kernel_image[], sf_kernel_image_end[];

static inline bool sf_gpu_has_kernels(void)
{
    return (uintptr_t)sf_kernel_image_end > (uintptr_t)sf_kernel_image;
}
