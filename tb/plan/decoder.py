"""The decoder's test plan."""

from msgengine.hw.abi.rules import RULES
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import SOURCES, DataType, Opcode
from msgengine.tb.plan.rows import Point, bins, row

_LEGAL = f"o_valid && o_status == {Status.OK:d}"
_SEARCHED = "$past(bit0_valid)"

ROWS = (
    row(
        "Every legal kind of WQE passes, one a cycle",
        "decoder.agrees_with_reference",
        bins("legal", _LEGAL, "decoded.wqe.opcode", Opcode),
        bins(
            "legal_type",
            f"{_LEGAL} && decoded.wqe.opcode == {Opcode.REDUCE:d}",
            "decoded.wqe.dtype",
            DataType,
        ),
    ),
    row(
        "Each broken rule gives its own status, and the first wins",
        "decoder.agrees_with_reference,decoder.rejects_types_left_out",
        bins("breaks", "o_valid", "o_status", [rule.status for rule in RULES]),
        Point("breaks_two_rules", "broken != first_broken"),
    ),
    row(
        "A failed fetch comes before every rule",
        "decoder.failed_fetch",
        Point("failed_and_broken", f"o_status == {Status.FETCH_ERROR:d} && $past(broken) != 0"),
    ),
    row(
        "The result is compared with whichever strided source is nearest",
        "decoder.agrees_with_reference",
        bins(
            "overlaps_source",
            f"{_SEARCHED} && separate && overlaps",
            "after_bit0.taken",
            range(len(SOURCES)),
            "strides",
        ),
    ),
)
