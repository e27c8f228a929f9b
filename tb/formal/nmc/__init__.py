"""The NMC's proofs. Its lanes are left out, so they may compute anything."""

from amaranth import Mux, Value
from amaranth.utils import exact_log2

from msgengine.hw.abi.wqe import DataType, Operator
from msgengine.hw.config import Config
from msgengine.hw.lib.axi import PAGE_BYTES
from msgengine.hw.nmc.bursts import read_burst_beats
from msgengine.hw.nmc.command import command_layout
from msgengine.hw.nmc.job import span_layout
from msgengine.tb.formal.harness import Harness, Stuck, implies
from msgengine.tb.formal.library import QueueState, stays_awake
from msgengine.tb.formal.nmc.commands import Commands
from msgengine.tb.formal.nmc.writes import prove_writes
from msgengine.tb.formal.protocols import Channel, Reads


def state(h: Harness, config: Config) -> None:
    _narrow(h, config)
    done = Channel(h, "done_", h["done__payload"])
    reads = [_prove_reads(h, config, name) for name in "ab"]
    Commands(h, config, done)
    writes = prove_writes(h, config)
    h.prove(
        "streams",
        {
            **done.rules,
            **QueueState(h, "retirer.ended").sound,
            **stays_awake(h, done, *(port.ar for port in reads), writes.aw, writes.w),
        },
        cover=done.stalled & done.fire,
        faults=[Stuck("retirer.ended.fifo.r_port__addr", 0)],
    )


def _narrow(h: Harness, config: Config) -> None:
    """Traces are made of short copies and sums, whose sources start just before a page ends."""
    layout = command_layout(config)
    free = layout.const({"tag": 3, "copy": 1, "length": 0x30, "sources": 1, "dst": 0x70})
    start = PAGE_BYTES - config.nmc_bytes
    fixed = layout.const(
        {
            "dtype": DataType.FLOAT32,
            "op": Operator.SUM,
            "sources": 2,
            "src_a": start,
            "src_b": start,
        }
    )
    h.narrow("command__payload", free.as_bits(), fixed.as_bits())
    for name in ("a_rdata", "a_rresp", "b_rdata", "b_rresp", "s_bresp"):
        h.narrow(f"m_axi_{name}")


def _prove_reads(h: Harness, config: Config, name: str) -> Reads:
    port, path = Reads(h, f"m_axi_{name}"), f"reader_{name}"
    owed, buffer = port.owed(0, config.nmc_buffer_beats), QueueState(h, f"{path}.buffer")
    asked_for = implies(port.r.valid, port.r["id"] == 0, owed)
    h.assume(f"memory_answers_{name}", {"only beats that were asked for": asked_for})
    low = exact_log2(read_burst_beats(config))

    def runs_forward(valid: str, span: str) -> Value:
        lines = h.view(span_layout(config), f"{path}.{span}")
        short = h[f"{path}.{valid}"] & (lines.first[low:] == lines.last[low:])
        return implies(short, lines.first[:low] <= lines.last[:low])

    asking = Mux(port.ar.valid, port.ar["len"] + 1, 0)
    h.prove(
        f"axi_{name}",
        {
            "a span runs forward": runs_forward("span__valid", "span__payload"),
            "and so does its rest": runs_forward("pending", "rest"),
            **port.rules,
            **buffer.sound,
            "room is counted": h[f"{path}.room"] + asking + owed + buffer.level
            == config.nmc_buffer_beats,
            **buffer.never_full,
        },
        given=[f"memory_answers_{name}"],
        cover=port.ar.stalled & port.ar.fire & port.ar["len"].any(),
        faults=[Stuck(f"{path}.more_beats", (1 << low) - 1)],
    )
    return port
