/* The secure aliases of the board's memories. The emulator loads the data, and zeroes the rest. */
SECTIONS {
    . = 0x10000000;
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
    . = 0x38000000;
    .data : { *(.data*) }
    .bss : { *(.bss*) }
    stack_top = ALIGN(8) + 0x4000;
}
