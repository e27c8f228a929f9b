/* The build defines the symbols that are not set here, from the core's memory map. */
SECTIONS {
    . = msgengine_image_base;
    .image : {
        KEEP(*(.header))
        KEEP(*(.entry))
        *(.text .text.*)
        *(.rodata .rodata.* .srodata .srodata.* .data .data.* .sdata .sdata.*)
        /* Last, so that the header tells an image that was cut short. */
        . = ALIGN(4);
        msgengine_routines = .;
        KEEP(*(.routines))
        msgengine_routines_end = .;
    }
    .zeroed (NOLOAD) : ALIGN(4) {
        msgengine_zeroed = .;
        *(.sbss .sbss.* .bss .bss.* COMMON)
        . = ALIGN(4);
        msgengine_zeroed_end = .;
    }
    .uninitialised (NOLOAD) : { *(.uninitialised) }
    ASSERT(. <= msgengine_image_end, "the code and its variables do not fit in the context SRAM")

    .constructors : { KEEP(*(.preinit_array .init_array .init_array.*)) }
    ASSERT(SIZEOF(.constructors) == 0, "nothing runs a constructor; call it from a routine")
    .tdata : { *(.tdata .tdata.* .tbss .tbss.*) }
    ASSERT(SIZEOF(.tdata) == 0, "there are no thread-local variables; use a static one")

    .kept msgengine_kept_base (NOLOAD) : { *(.kept) }
    /DISCARD/ : { *(.eh_frame .comment) }
}
