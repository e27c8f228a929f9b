"""The engine's proofs, on all of it but the NMC. The processor may do anything on its buses."""

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import VERSION
from msgengine.hw.abi.wqe import HEADER, WQES, Opcode
from msgengine.hw.config import Config
from msgengine.tb.formal.engine import completions, ordering, ports
from msgengine.tb.formal.engine.flight import Flight
from msgengine.tb.formal.engine.supply import Supply
from msgengine.tb.formal.harness import Harness
from msgengine.tb.formal.library import prove_registers
from msgengine.tb.formal.protocols import Reads


def state(h: Harness, config: Config) -> None:
    # No proof depends on these, and without them a search need not work out addresses or times.
    h.cut("timers.trailing_ones", "route_table.row_count", "route_table.table.read_data")
    h.cut(*(f"decoder.strides.{name}" for name in ("separate", "end", "overlaps")))
    h.cut(*(f"decoder.end_of_word{word}" for word in (2, 3, 4)))
    _narrow(h)
    _one_subgraph(h, "window", config.window + 1, Opcode.NOP, Opcode.COPY)
    _one_subgraph(h, "axi_semaphore", 1, Opcode.SET, Opcode.SET)

    fetch = Reads(h, "m_axi_fetch")
    supply = Supply(h, config, fetch)
    h.steer("window", fetch.r.valid == supply.owed[0].any())
    flight = Flight(h, config, supply)
    rings = ports.prove_ring_writes(h)
    completions.prove(h, config, supply, flight)
    ordering.prove(h, config, supply, flight)
    ports.prove(h, config, supply, fetch, rings)
    prove_registers(h, "monitor.registers")


def _narrow(h: Harness) -> None:
    """Traces are made of WQEs that move no bytes, at address 0, while the processor is silent."""
    chosen = {"opcode": 0x7F, "fence": 1, "rx_sync": 1, "sync": 1, "wqe_sync": 3}
    free = WQES[Opcode.WAIT].pack(**chosen, compare=1, subtract=1)
    h.narrow("m_axi_fetch_rdata", free, HEADER.pack(version=VERSION))
    for name in ("m_axi_semaphore_rdata", "m_axi_core_rvalid", "m_axi_core_bvalid", "now"):
        h.narrow(name)
    message = posted.LAUNCH.pack(version=VERSION, wqes=7) | posted.COMPLETION.pack(
        opcode=0x7F, tag=3
    )
    h.narrow("s_axis_tdata", message, but=["axi_fetch"])
    h.narrow("m_axi_fetch_arready", value=1, but=["axi_fetch"])
    h.narrow("m_axi_fetch_rresp")
    for name in ("s_axil_awvalid", "s_axil_wvalid"):
        h.narrow(name, but=["axi_lite", "axi_request", "queue_has_room"])
    for name in ("ibus__stb", "dbus__stb"):
        h.narrow(f"core.bus.{name}")


def _one_subgraph(h: Harness, claim: str, wqes: int, one: Opcode, other: Opcode) -> None:
    """For the longest traces: one context, launched at once, with a choice of two opcodes."""
    held = {
        "s_axis_tvalid": 1,
        "s_axis_tdest": posted.ADDRESS.pack(kind=posted.Kind.LAUNCH),
        "s_axis_tdata": posted.LAUNCH.pack(version=VERSION, wqes=wqes),
        "m_axis_tready": 1,
        "m_axi_fetch_rid": 0,
        "nmc_done_tag": 0,
        "nmc_done_status": 0,
    }
    for name, value in held.items():
        h.narrow(name, value=value, only=[claim])
    free = WQES[Opcode.SET].pack(opcode=one ^ other, add=1)
    h.narrow("m_axi_fetch_rdata", free, HEADER.pack(version=VERSION, opcode=one), only=[claim])
