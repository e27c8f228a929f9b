"""The chip's memory map. Addresses count bytes."""

ADDRESS_BITS = 40

HBM = range(216 << 30)
SRAM = range(0x40_0000_0000, 0x40_0000_0000 + (192 << 20))

MEMORIES = (HBM, SRAM)
