"""The doorbell unit's proofs, on its whole top."""

from amaranth import Cat

from msgengine.hw.abi import posted
from msgengine.hw.abi.posted import Kind, Target
from msgengine.hw.config import Config
from msgengine.hw.doorbell.layouts import STORED_REQUEST, Action
from msgengine.hw.doorbell.ring_reader import Turn
from msgengine.hw.lib.layout import view
from msgengine.tb.formal.doorbell.outlets import Outlets
from msgengine.tb.formal.doorbell.store import Store
from msgengine.tb.formal.doorbell.watched import prove_delivery
from msgengine.tb.formal.harness import Harness, Stuck, every, implies, ones
from msgengine.tb.formal.library import QueueState, prove_registers, stays_awake
from msgengine.tb.formal.protocols import Channel, Reads


def state(h: Harness, config: Config) -> None:
    writes, ring = Channel(h, "s_axis_t"), Reads(h, "m_axi_ring")
    h.assume("inputs_keep_stream_rules", {**writes.rules, **ring.r.rules})
    _prove_intake(h, writes, ring.r)
    store = Store(h, config)
    outlets = Outlets(h, config, store)
    prove_delivery(h, store, outlets)

    completions, link = outlets.completions, outlets.link
    h.prove(
        "streams",
        {**completions.rules, **link.rules, **stays_awake(h, completions, link, ring.ar)},
        given=["outlets"],
        cover=completions.stalled & link.stalled & link.fire & link["data"].any(),
        faults=[Stuck("outlets.taken.o__ready", 1)],
    )
    addresses = QueueState(h, "ring_reader.addresses")
    aligned = Cat(implies(valid, address[:6] == 0) for valid, address in addresses.as_stored())
    h.prove(
        "axi",
        {**ring.rules, **addresses.sound, "queued addresses are aligned": aligned.all()},
        cover=ring.ar.stalled & ring.ar.fire,
        faults=[Stuck("ring_reader.addresses.fifo.w_rdy", 1), Stuck("m_axi_ring_araddr", 1, bit=0)],
    )
    prove_registers(h, "monitor.registers")


def _prove_intake(h: Harness, writes: Channel, ring: Channel) -> None:
    dest, request = view(posted.ADDRESS, writes["dest"]), view(posted.REQUEST, writes["data"])
    accepted = writes.fire & (dest.target == Target.NIC) & (dest.kind == Kind.REQUEST)
    put, stored = h["store.requests.write"], h.view(STORED_REQUEST, "store.requests.write_data")
    same = every(request[name] == stored[name] for name in STORED_REQUEST.members)
    queued = h["writes.queue.i__valid"] & h["writes.queue.i__ready"]
    queued &= h["writes.queue.i__payload.action"] == Action.STORE.value
    turn = h["ring_reader.turn"]
    h.prove(
        "intake",
        {
            "each request or ring entry is stored once": ones([accepted, ring.fire]) == put,
            "and makes one operation": queued == put,
            "a request is stored as it came": implies(
                accepted, same, h["writes.writes__payload.dest"] == writes["dest"]
            ),
            "ring data waits for its turn": implies(turn == Turn.FETCHED.value, ring.valid),
            "the turn is a known one": turn <= Turn.FLUSH.value,
        },
        given=["inputs_keep_stream_rules"],
        cover=accepted & h.past(ring.fire),
        faults=[Stuck("writes.needs_no_entry", 1)],
    )
