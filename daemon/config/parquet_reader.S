    .section .rodata
    .globl parquet_reader_text
parquet_reader_text:
    .incbin "lib/python/slotfeed/_parquet.py"
    .zero 1
    .section .note.GNU-stack, "", %progbits
