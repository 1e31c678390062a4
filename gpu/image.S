    .section .rodata
    .balign 64
    .globl sf_kernel_image, sf_kernel_image_end
sf_kernel_image:
#ifdef SF_FATBIN
    .incbin SF_FATBIN
#endif
sf_kernel_image_end:
    .zero 8
    .section .note.GNU-stack, "", %progbits
