"""AXI4, AXI4-Lite and AXI-Stream ports, as streams.

Signatures are seen from the manager. A port named `m_axi...` or `s_axi...` gets the conventional
flat names in Verilog: `m_axi_a.ar.payload.addr` becomes `m_axi_a_araddr`.
"""

from enum import IntEnum
from typing import Protocol

from amaranth import Module, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import LINE_BITS
from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.registers import REGISTER_ADDRESS_BITS, REGISTER_BYTES
from msgengine.hw.lib.layout import layout_of

PAGE_BYTES = 4096
"""No burst may cross a multiple of this."""

BURST_INCR = 0b01


class Response(IntEnum):
    OKAY = 0
    EXOKAY = 1
    SLVERR = 2
    DECERR = 3


def is_error(response: Value) -> Value:
    return response[1]


def _channel(**fields: int) -> stream.Signature:
    return stream.Signature(data.StructLayout(fields))


class AxiPort(Protocol):
    """The type of an AXI4 or AXI4-Lite port, for annotations."""

    ar: stream.Interface
    r: stream.Interface
    aw: stream.Interface
    w: stream.Interface
    b: stream.Interface

    @property
    def signature(self) -> wiring.Signature: ...


class AxiSignature(wiring.Signature):
    """An AXI4 manager, with the read channels, the write channels or both."""

    def __init__(
        self, data_bytes: int, *, id_bits: int = 1, read: bool = True, write: bool = True
    ) -> None:
        self.data_bytes = data_bytes
        address = _channel(id=id_bits, addr=ADDRESS_BITS, len=8, size=3, burst=2, lock=1)
        members = {}
        if read:
            members["ar"] = Out(address)
            members["r"] = In(_channel(id=id_bits, data=8 * data_bytes, resp=2, last=1))
        if write:
            members["aw"] = Out(address)
            members["w"] = Out(_channel(data=8 * data_bytes, strb=data_bytes, last=1))
            members["b"] = In(_channel(id=id_bits, resp=2))
        super().__init__(members)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AxiSignature) and self.members == other.members


def full_width_bursts(m: Module, channel: stream.Interface, data_bytes: int) -> None:
    """Drive the constant fields of an address channel."""
    m.d.comb += [
        channel.payload.size.eq(exact_log2(data_bytes)),
        channel.payload.burst.eq(BURST_INCR),
    ]


AXI_LITE = wiring.Signature(
    {
        "aw": Out(_channel(addr=REGISTER_ADDRESS_BITS)),
        "w": Out(_channel(data=8 * REGISTER_BYTES, strb=REGISTER_BYTES)),
        "b": In(_channel(resp=2)),
        "ar": Out(_channel(addr=REGISTER_ADDRESS_BITS)),
        "r": In(_channel(data=8 * REGISTER_BYTES, resp=2)),
    }
)

POSTED_WRITE = data.StructLayout({"data": LINE_BITS, "dest": layout_of(posted.ADDRESS)})
POSTED = stream.Signature(POSTED_WRITE)
