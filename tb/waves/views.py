"""Which signals each block shows, in the order in which a WQE meets them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from msgengine.hw.abi.core import CoreRegister
from msgengine.hw.abi.events import Lane
from msgengine.hw.abi.link import Answer
from msgengine.hw.abi.posted import Kind
from msgengine.hw.abi.registers import ContextState, CoreState, Stall
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import WQES, Compare, DataType, Opcode, Operator
from msgengine.hw.dispatcher.stream import Phase
from msgengine.hw.doorbell.layouts import Action
from msgengine.hw.engine.layouts import Unit
from msgengine.hw.engine.semaphore_slot import SemaphoreState
from msgengine.hw.lib.axi import Response

_NAMED: dict[str, type[Enum]] = {
    "action": Action,
    "answer": Answer,
    "compare": Compare,
    "dtype": DataType,
    "kind": Kind,
    "number": CoreRegister,
    "op": Operator,
    "opcode": Opcode,
    "phase": Phase,
    "resp": Response,
    "stall": Stall,
    "status": Status,
    "unit": Unit,
}
_HEXADECIMAL = (
    "address",
    "event",
    "addr",
    "dst",
    "src",
    "src_a",
    "src_b",
    "data",
    "pending",
    "scale",
    "strb",
    "dest",
)


@dataclass(frozen=True)
class Trace:
    """The signal `name` of the submodule at `module`. Its name decides how it is shown.

    A trace of one of several like submodules is labelled with that submodule, and is left out if
    the signal `used` there never leaves 0.
    """

    module: str
    name: str
    used: str | None = None
    count_bits: bool = False

    @property
    def label(self) -> str:
        name = f"{self.module.rpartition('.')[2]}.{self.name}" if self.used else self.name
        return f"{name} (count)" if self.count_bits else name

    @property
    def path(self) -> str:
        return f"{self.module}.{self.name}".removeprefix(".")

    @property
    def codes(self) -> type[Enum] | None:
        """The names of its values."""
        if self.name == "state" and "core" in self.module:
            return CoreState
        if self.name == "state":
            return SemaphoreState if "semaphore" in self.module else ContextState
        word = self.name.replace(".", "_").rpartition("_")[2]
        return Response if word in ("rresp", "bresp") else _NAMED.get(word)

    @property
    def hexadecimal(self) -> bool:
        return self.name.endswith(_HEXADECIMAL) and not self.count_bits


@dataclass(frozen=True)
class Group:
    """`rows` tell the story. `details` go in a closed group of the same title, further down."""

    title: str
    rows: "Rows"
    details: "Rows" = ()
    closed: bool = False


Rows = Sequence[Trace | Group]


@dataclass(frozen=True)
class View:
    """A block's groups, and the signals that place the markers by leaving 0."""

    groups: list[Group]
    launch: Trace
    ends: list[tuple[Trace, Trace]]
    """Each is a strobe, and the status that it comes with. The last one ends the work."""


def _traces(module: str, names: str, used: str | None = None) -> list[Trace | Group]:
    """`a.{b,c}` stands for `a.b a.c`."""

    def expand(word: str) -> Iterator[str]:
        stem, _, fields = word.removesuffix("}").partition("{")
        return (stem + field for field in fields.split(","))

    return [Trace(module, name, used) for word in names.split() for name in expand(word)]


def _wqe_fields(module: str, wqe: str) -> Group:
    """The fields of all opcodes overlap, so each opcode has its own list."""
    rows: list[Trace | Group] = [
        Group(opcode.name, [Trace(module, f"{wqe}.{f.name}") for f in layout.fields], closed=True)
        for opcode, layout in WQES.items()
    ]
    return Group(f"{wqe}, by opcode", rows, closed=True)


def _by_events(groups: list[Group], *ends: tuple[Trace, Trace]) -> View:
    lanes = [
        (Trace("", f"events[{lane}].valid"), Trace("", f"events[{lane}].status"))
        for lane in (Lane.COMPLETION, Lane.DONE)
    ]
    return View(groups, Trace("", f"events[{Lane.LAUNCH}].valid"), [*ends, *lanes])


def dispatcher(streams: int) -> View:
    def of_streams(names: str) -> list[Trace | Group]:
        return [row for n in range(streams) for row in _traces(f"stream_{n}", names, "phase")]

    details = [
        *of_streams("head epoch running first_error.{status,engine,wqe_index}"),
        *_traces("inbox", "submit__valid submit__payload.{stream,tail}"),
        *_traces("reader", "descriptors__valid"),
        *_traces("reader", "descriptors__payload.descriptor.{engine,context,wqes,wqe_addr,status}"),
        *_traces("launcher", "orders__valid orders__payload.dest.kind done__valid"),
        *_traces("launcher", "done__payload.report.{subgraph,status,wqe_index}"),
        *_traces("recorder", "retired__valid retired__payload.record.{sequence,status}"),
    ]
    return _by_events([Group("dispatcher", of_streams("phase"), details)])


def doorbell() -> View:
    rows = [*_traces("executor", "outcome.taken"), *_traces("store", "request.opcode occupancy")]
    details = [
        *_traces("writes", "writes__valid writes__ready writes__payload.dest.{kind,queue}"),
        *_traces("executor", "executes operation.{action,qp,receive}"),
        *_traces("executor", "outcome.{stored,completed,qp,result.status}"),
        *_traces("store", "request.{length,local_addr,tag}"),
        *_traces("executor", "answers__valid answers__payload.{answer,qp}"),
        *_traces("outlets", "completions__valid completions__ready"),
    ]
    return _by_events([Group("doorbell", rows, details)])


def engine(contexts: int, *, whole: bool) -> View:
    """Only a `whole` engine has its NMC, and the rest below `control`."""
    at = "control." if whole else ""
    fetcher = Group(
        "fetcher",
        _traces(f"{at}fetcher", "start__valid o__valid"),
        [
            *_traces(f"{at}fetcher", "start__payload.{context,addr,wqes} m_axi__ar__valid"),
            *_traces(f"{at}fetcher", "m_axi__ar__payload.{addr,len}"),
            *_traces(f"{at}decoder", "o__valid o__payload.{context,index,wqe.opcode,status}"),
        ],
    )
    nmc = Group(
        "NMC",
        _traces(f"{at}sequencer.nmc_places", "in_use")
        + _traces("", "m_axi_a_rvalid m_axi_s_wvalid" * whole),
        [
            *_traces(f"{at}nmc_port", "command__valid command__payload.{copy,dtype,op,length}"),
            *_traces(f"{at}nmc_port", "command__payload.{dst,src_a,src_b}"),
            *_nmc_memory() * whole,
            *_traces(f"{at}nmc_port", "done__valid done__payload.status"),
        ],
    )
    router = Group(
        "router",
        _traces(f"{at}outbox", "doorbells__valid"),
        _traces(f"{at}router", "o__valid o__payload.{flush,route.nic,route.qp,tag.context}"),
    )
    completions = Group(
        "completions",
        _traces(f"{at}sequencer", "completion_event.valid completion_index")
        + _traces(f"{at}sequencer", "completion__payload.{unit,status}"),
        [
            *_traces(f"{at}completion_queue", "o__valid o__payload.tag.context"),
            *_traces(f"{at}outbox", "done_event.{valid,queue,status,index}"),
        ],
    )
    stops = [Trace(f"{at}sequencer.context{n}", "status") for n in range(contexts)]
    groups = [fetcher, _sequencer(at, contexts), nmc, _core(f"{at}core"), router, completions]
    return _by_events(groups, *zip(stops, stops, strict=True))


def _core(at: str) -> Group:
    details = [
        *_traces(f"{at}.supervisor", "awake halted serving time_left trap_addr"),
        *_traces(f"{at}.supervisor", "outcome__valid outcome__payload has_event event"),
        *_traces(f"{at}.bus", "fetches fetch_address asked address"),
        *_traces(f"{at}.bus", "access.{read,write,number,context,data} fault"),
        *_traces(f"{at}.mover", "m_axi__ar__valid m_axi__aw__valid m_axi__ar__payload.{addr,len}"),
    ]
    return Group("core", _traces(f"{at}.supervisor", "state"), details)


def _sequencer(at: str, contexts: int) -> Group:
    module = f"{at}sequencer"
    rows: list[Trace | Group] = []
    details: list[Trace | Group] = []
    for n in range(contexts):
        context = f"{module}.context{n}"
        rows += _traces(context, "state stall status issued", "state")
        rows.append(Trace(context, "pending", "state", count_bits=True))
        rows += _traces(f"{at}semaphore.slot{n}", "state", "state")
        details += _traces(context, "pending head_valid head.{unit,status,dependency}", "state")
    rows += _traces(module, "strobe.wqe issued.wqe.{opcode,wqe_sync,length,local_addr}")
    details += [*_traces(module, "issue_event.{queue,index}"), _wqe_fields(module, "issued.wqe")]
    return Group("sequencer", rows, details)


def _nmc_memory() -> list[Trace | Group]:
    reads = " ".join(f"m_axi_{port}_{{arvalid,araddr,arlen,rvalid,rdata}}" for port in "ab")
    return _traces("", f"{reads} m_axi_s_{{awvalid,awaddr,awlen,wvalid,wdata,wstrb,bvalid,bresp}}")


def nmc() -> View:
    command = "command_{valid,ready,tag,copy,dtype,op,sources,dst,src_a,src_b,length}"
    groups = [
        Group("command", _traces("", command)),
        Group("memory", _nmc_memory()),
        Group("done", _traces("", "done_{valid,ready,tag,status} busy")),
    ]
    ends = [(Trace("", "done_valid"), Trace("", "done_status"))]
    return View(groups, Trace("", "command_valid"), ends)


def decoder() -> View:
    groups = [
        Group("WQE", [*_traces("", "i_valid i_index wqe.opcode"), _wqe_fields("", "wqe")]),
        Group("verdict", _traces("", "o_valid o_index o__payload.wqe.opcode o_status")),
    ]
    return View(groups, Trace("", "i_valid"), [(Trace("", "o_valid"), Trace("", "o_status"))])
