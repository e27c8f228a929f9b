"""A builder of subgraphs, one WQE a call."""

from dataclasses import dataclass, field
from numbers import Real
from typing import TypedDict, Unpack

from msgengine.hw.abi.format import LINE_BYTES, VERSION
from msgengine.hw.abi.wqe import CALL_ARGUMENTS, WQES, Compare, Opcode, Operator
from msgengine.sw.checks import whole_number
from msgengine.sw.elements import TypeLike, element_type, operator
from msgengine.sw.errors import UsageError
from msgengine.sw.names import choose
from msgengine.sw.wqe.fields import COMPARISONS, scale_bits, split

CYCLE_LIMIT = 1_000_000
"""How long a routine may run, unless its CALL says otherwise."""


@dataclass(frozen=True)
class Wqe:
    """A WQE that was added to a subgraph. A later one can name it in `wqe_sync`."""

    subgraph: "Subgraph" = field(repr=False)
    index: int


class Flow(TypedDict, total=False):
    """The flow-control fields, which every verb takes."""

    wqe_sync: Wqe | int | None
    """Wait for this WQE, or for the one this many places back."""
    fence: bool
    rx_sync: bool
    sync: bool


class Subgraph:
    """An array of WQEs. Each verb appends one and returns it; `bytes(subgraph)` encodes all.

    Arguments are named as the WQE's fields. A value that does not fit its field is refused. One
    that fits is kept even if it breaks a rule: judging that is the engine's job.
    """

    def __init__(self) -> None:
        self._wqes: list[bytes] = []

    def __len__(self) -> int:
        return len(self._wqes)

    def __bytes__(self) -> bytes:
        return b"".join(self._wqes)

    def nop(self, **flow: Unpack[Flow]) -> Wqe:
        return self._add(Opcode.NOP, flow)

    def send(self, qp: int, local_addr: int, length: int, lkey: int, **flow: Unpack[Flow]) -> Wqe:
        return self._add(Opcode.SEND, flow, qp=qp, local_addr=local_addr, length=length, lkey=lkey)

    def recv(self, qp: int, local_addr: int, length: int, lkey: int, **flow: Unpack[Flow]) -> Wqe:
        return self._add(Opcode.RECV, flow, qp=qp, local_addr=local_addr, length=length, lkey=lkey)

    def write(
        self,
        qp: int,
        local_addr: int,
        length: int,
        lkey: int,
        remote_addr: int,
        rkey: int,
        **flow: Unpack[Flow],
    ) -> Wqe:
        local = {"qp": qp, "local_addr": local_addr, "length": length, "lkey": lkey}
        return self._add(Opcode.WRITE, flow, **local, remote_addr=remote_addr, rkey=rkey)

    def write_imm(
        self,
        qp: int,
        local_addr: int,
        length: int,
        lkey: int,
        remote_addr: int,
        rkey: int,
        imm: int = 0,
        **flow: Unpack[Flow],
    ) -> Wqe:
        local = {"qp": qp, "local_addr": local_addr, "length": length, "lkey": lkey}
        remote = {"remote_addr": remote_addr, "rkey": rkey, "imm": imm}
        return self._add(Opcode.WRITE_IMM, flow, **local, **remote)

    def reduce(
        self,
        dst: int,
        src_a: int,
        src_b: int,
        count: int,
        dtype: TypeLike,
        op: Operator | str = "sum",
        *,
        sources: int = 2,
        stride: int = 0,
        scale: float | None = None,
        **flow: Unpack[Flow],
    ) -> Wqe:
        """Source n, from the second on, is at `src_b + (n - 2) * stride`.

        `scale` is a number, not its bits. The operator "scaled_sum" needs one.
        """
        element, how = element_type(dtype), operator(op)
        place = f"WQE {len(self)} (REDUCE)"
        if (how is Operator.SCALED_SUM) != (scale is not None):
            raise UsageError(f"{place}: scale goes with the operator scaled_sum, and only with it")
        if not isinstance(scale, Real | None):
            raise UsageError(f"{place}: scale must be a number, not {scale!r}")
        try:
            bits = scale_bits(0 if scale is None else scale, element)
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None
        arrays = {"dst": dst, "src_a": src_a, "src_b": src_b, "count": count}
        more = {"sources": sources, "stride": stride, "scale": bits}
        return self._add(Opcode.REDUCE, flow, **arrays, **more, dtype=element, op=how)

    def copy(self, dst: int, src: int, length: int, **flow: Unpack[Flow]) -> Wqe:
        return self._add(Opcode.COPY, flow, dst=dst, src=src, length=length)

    def set(self, addr: int, value: int, *, add: bool = False, **flow: Unpack[Flow]) -> Wqe:
        return self._add(Opcode.SET, flow, addr=addr, value=value, add=add)

    def wait(
        self,
        addr: int,
        compare: Compare | str,
        value: int,
        *,
        subtract: bool = False,
        no_watchdog: bool = False,
        **flow: Unpack[Flow],
    ) -> Wqe:
        """Hold the subgraph until `location compare value`, as in `wait(addr, ">=", 1)`."""
        if not isinstance(compare, Compare):
            compare = choose("comparison", compare, COMPARISONS)
        options = {"subtract": subtract, "no_watchdog": no_watchdog}
        return self._add(Opcode.WAIT, flow, addr=addr, compare=compare, value=value, **options)

    def call(
        self, routine: int, *args: int, cycle_limit: int = CYCLE_LIMIT, **flow: Unpack[Flow]
    ) -> Wqe:
        """Run a firmware routine on up to five unsigned 64-bit arguments. The others are 0."""
        if len(args) > CALL_ARGUMENTS:
            place = f"WQE {len(self)} (CALL)"
            raise UsageError(f"{place}: at most {CALL_ARGUMENTS} arguments fit, not {len(args)}")
        named = {f"arg{n}": value for n, value in enumerate(args)}
        return self._add(Opcode.CALL, flow, routine=routine, cycle_limit=cycle_limit, **named)

    def raw(self, data: bytes) -> Wqe:
        """Append one or more encoded WQEs as they are, and return the last."""
        if not isinstance(data, bytes | bytearray):
            raise UsageError(f"raw WQEs must be bytes, not {type(data).__name__}")
        if not data or len(data) % LINE_BYTES:
            raise UsageError(f"{len(data)} bytes are not one or more WQEs of {LINE_BYTES} bytes")
        self._wqes += split(bytes(data))
        return Wqe(self, len(self) - 1)

    def _add(self, opcode: Opcode, flow: Flow, **fields: int) -> Wqe:
        place = f"WQE {len(self)} ({opcode.name})"
        if unknown := flow.keys() - Flow.__optional_keys__:
            raise UsageError(f"{place}: unknown argument {min(unknown)!r}")
        values = {**flow, **fields, "wqe_sync": self._distance(flow.get("wqe_sync"), place)}
        layout = WQES[opcode]
        checked = {
            name: whole_number(f"{place}: {name}", value, most=layout[name].max)
            for name, value in values.items()
        }
        return self.raw(layout.encode(opcode=opcode, version=VERSION, **checked))

    def _distance(self, target: Wqe | int | None, place: str) -> int:
        if not isinstance(target, Wqe):
            return 0 if target is None else target
        if target.subgraph is not self:
            raise UsageError(f"{place}: wqe_sync names a WQE of another subgraph")
        return len(self) - target.index
