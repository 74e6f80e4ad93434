SECTIONS
{
    . = ORIGIN_OF_CODE;
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
    /DISCARD/ : { *(.ARM.exidx*) }
    . = ORIGIN_OF_DATA;
    .bss : { *(.bss* .sbss*) }
}
