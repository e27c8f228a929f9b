"""What the routines of an AllToAllv with its counts in device memory share.

Each rank has a table: a `count_table` header, then three arrays of one 64-bit word a rank. They
hold the items that this rank sends to each rank, those that it receives from each, and each rank's
`count_verdict`. Every routine takes the table's address as arg0, and the number of ranks, 1 to 256,
as arg1. Blocks lie in rank order, without gaps.

A *lane* moves one slice of every block. Slices are as long as an equal share, rounded up to 128
bytes, until the block runs out. A lane's WQEs are a COPY of the rank's own block and then, for each
distance d from 1 up, a RECV from the rank d before and a SEND to the rank d after.
"""

from msgengine.hw.abi.format import LINE_BITS, Code, Field, Format
from msgengine.hw.abi.memory import ADDRESS_BITS

COUNT_BYTES = 8
SLICE_BYTES = 128

COUNT_TABLE = Format(
    "count_table",
    LINE_BITS,
    "What does not change from run to run. Neither buffer may reach 4 GiB.",
    (
        Field("rank", 0, 32, "This rank's position in the arrays."),
        Field("lanes", 32, 32, "Number of lanes, 1 to 256."),
        Field("item_bytes", 64, 32, "Size of what is counted."),
        Field("input_items", 96, 32, "Items that the input holds."),
        Field("output_items", 128, 32, "Items that the output holds."),
        Field("input_addr", 192, ADDRESS_BITS, "First byte of the input."),
        Field("output_addr", 256, ADDRESS_BITS, "First byte of the output."),
    ),
)


class CountVerdict(Code):
    FITS = 0, "Both buffers hold their counts."
    OUTPUT_FULL = 1, "The input holds its counts, but the output does not."
    INPUT_SHORT = 2, "The counts to send, as unsigned numbers, add up to more than the input holds."
