#pragma once

/* The fat binary of kernels.cu. In a build without nvcc, it is empty. */
extern const char sf_kernel_image[], sf_kernel_image_end[];
