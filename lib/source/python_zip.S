    .section .rodata
    .globl sf_python_zip, sf_python_zip_end
    .hidden sf_python_zip, sf_python_zip_end
sf_python_zip:
    .incbin SF_PYTHON_ZIP
sf_python_zip_end:
    .section .note.GNU-stack, "", %progbits
