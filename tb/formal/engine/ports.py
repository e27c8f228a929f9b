"""The stream and AXI rules on the engine's own ports."""

from amaranth import Cat, Signal
from amaranth.hdl import ValueLike

from msgengine.hw.config import Config
from msgengine.hw.engine.semaphore_slot import SemaphoreState
from msgengine.tb.formal.engine.supply import Supply, is_aligned
from msgengine.tb.formal.harness import Conditions, Harness, Stuck, implies, induction, named, ones
from msgengine.tb.formal.library import QueueState, stays_awake
from msgengine.tb.formal.protocols import Channel, Reads, Writes


def prove_ring_writes(h: Harness) -> Writes:
    port, queue = Writes(h, "m_axi_request"), QueueState(h, "router.queue")
    settings = Cat(h["engine_id"], h["ring_writer.classic"])
    offered = h.wire(queue.level.any() & h["ring_writer.to_ring"])
    waited = h.past(offered & ~h["ring_writer.written"])
    still = h.wire(settings == h.past(settings))
    in_use = implies(offered | waited, still, h.past(still))
    h.assume(
        "settings_are_still", {"from 2 cycles before a ring entry until it is written": in_use}
    )
    address_sent, data_sent = h["ring_writer.address_sent"], h["ring_writer.data_sent"]
    h.prove(
        "axi_request",
        {
            **port.rules,
            **port.single_beats(address_sent, data_sent),
            **queue.sound,
            "only a flush looks up its slot": implies(
                h["router.slot_known"], queue.level, h["router.entry.flush"]
            ),
            "half a write stays on offer": implies(
                address_sent | data_sent, offered, waited, address_sent != data_sent
            ),
        },
        given=["settings_are_still"],
        by=induction(3),
        cover=port.w.stalled & (port.lead > 0),
        faults=[Stuck("ring_writer.address_sent", 0)],
    )
    return port


def prove(h: Harness, config: Config, supply: Supply, fetch: Reads, rings: Writes) -> None:
    h.prove(
        "axi_fetch",
        fetch.rules,
        given=["prefetch"],
        cover=fetch.ar.stalled & fetch.ar.fire & fetch.ar["len"].any(),
        faults=[Stuck("fetcher.turn.advance", 1), Stuck("fetcher.size", config.fetch_burst)],
    )
    reads, writes = Reads(h, "m_axi_semaphore"), Writes(h, "m_axi_semaphore")
    conditions = _semaphores(h, config, reads, writes)
    h.prove(
        "axi_semaphore",
        {**conditions, **reads.rules, **writes.rules},
        given=["memory_answers_semaphores", "prefetch", "heads", "accounts"],
        cover=writes.aw.stalled & writes.aw["lock"],
        faults=[Stuck("semaphore.sending", 0)],
    )
    posted = Channel(h, "m_axis_t")
    outputs = posted, fetch.ar, reads.ar, writes.aw, writes.w, rings.aw, rings.w
    h.prove(
        "streams",
        {
            **posted.rules,
            **stays_awake(h, *outputs),
            "writes are always accepted": h["s_axis_tready"],
        },
        cover=posted.stalled & posted.fire,
        faults=[Stuck("outbox.merge.turn.advance", 1)],
    )


def _semaphores(h: Harness, config: Config, reads: Reads, writes: Writes) -> Conditions:
    """Each context has at most one access under way, and its operands stay until that ends."""
    ar, r, aw, w, b = reads.ar, reads.r, writes.aw, writes.w, Channel(h, "m_axi_semaphore_b")
    sender = h["semaphore.sending_context"]
    writing = h.wire(aw.valid | w.valid)
    written = h.wire(writing & (aw.ready | ~aw.valid) & (w.ready | ~w.valid))
    conditions: dict[str, ValueLike] = {
        "one access at a time": ~(ar.valid & writing),
        "a legal semaphore is aligned": implies(
            h["sequencer.strobe.semaphore"], is_aligned(h["sequencer.issued.wqe"])
        ),
        **writes.single_beats(w.valid & ~aw.valid, aw.valid & ~w.valid),
    }
    answers = {}
    for n in range(config.contexts):
        state, reading = h[f"semaphore.slot{n}.state"], reads.owed(n, 1)
        unanswered = Signal(name=f"write_unanswered{n}")
        h.m.d.sync += unanswered.eq(
            written & (aw["id"] == n) | unanswered & ~(b.fire & (b["id"] == n))
        )
        answers[f"a read of {n}"] = implies(r.valid & (r["id"] == n), reading)
        answers[f"a write of {n}"] = implies(b.valid & (b["id"] == n), unanswered)
        was_read = h["semaphore.read_valid"] & (h["semaphore.read.id"] == n)
        was_written = h["semaphore.written_valid"] & (h["semaphore.written.id"] == n)
        read, write = (
            [ar.valid & (sender == n), reading, was_read],
            [writing & (sender == n), unanswered, was_written],
        )
        own = {
            "a read is in one stage": ones(read) == (state == SemaphoreState.READING),
            "a write is in one stage": ones(write) == (state == SemaphoreState.WRITING),
            "its address is aligned": implies(
                state != SemaphoreState.IDLE, h[f"semaphore.operands[{n}]"][:3] == 0
            ),
        }
        conditions |= named(f"context {n}", own)
    h.assume("memory_answers_semaphores", answers)
    return conditions
