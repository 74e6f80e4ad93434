/* Linked at 0 and loaded elsewhere, as enclaves are. */
SECTIONS {
    . = 0;
    .text : { *(.text.start) *(.text*) *(.rodata*) }
    . = ALIGN(0x10000);
    .data : { *(.data*) *(.got*) }
    image_end = .;
    .bss : { *(.bss*) }
    .note : { *(.note*) }
}
