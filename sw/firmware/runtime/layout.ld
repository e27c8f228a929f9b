/* The build defines image_base and image_end from the core's memory map. */
SECTIONS {
    . = image_base;
    .image : {
        KEEP(*(.header))
        KEEP(*(.entry))
        *(.text .text.*)
        . = ALIGN(4);
        routines = .;
        KEEP(*(.routines))
        routines_end = .;
        *(.rodata .rodata.* .srodata .srodata.* .data .data.* .sdata .sdata.*)
    }
    .zeroed (NOLOAD) : ALIGN(4) {
        zeroed = .;
        *(.sbss .sbss.* .bss .bss.* COMMON)
        . = ALIGN(4);
        zeroed_end = .;
    }
    .uninitialised (NOLOAD) : { *(.uninitialised) }
    ASSERT(. <= image_end, "the code and its variables do not fit in the context SRAM")
    /DISCARD/ : { *(.eh_frame .comment) }
}
