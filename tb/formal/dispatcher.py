"""The dispatcher's proofs, on its whole top. They assume nothing."""

from msgengine.hw.config import Config
from msgengine.tb.formal.harness import Harness, Stuck, implies
from msgengine.tb.formal.library import QueueState, prove_registers, stays_awake
from msgengine.tb.formal.protocols import Channel, Reads, Writes


def state(h: Harness, config: Config) -> None:
    posted, reads, writes = Channel(h, "m_axis_t"), Reads(h, "m_axi"), Writes(h, "m_axi")
    h.prove(
        "streams",
        {
            **posted.rules,
            **stays_awake(h, posted, reads.ar, writes.aw, writes.w),
            "writes are always accepted": h["s_axis_tready"],
        },
        cover=posted.stalled & posted.fire,
        faults=[Stuck("outbox.turn.advance", 1)],
    )
    address_sent, data_sent = h["recorder.address_sent"], h["recorder.data_sent"]
    offered = h["recorder.turns.o__valid"] & h["recorder.unanswered.i__ready"]
    h.prove(
        "axi",
        {
            **reads.rules,
            **writes.rules,
            **writes.single_beats(address_sent, data_sent),
            **QueueState(h, "recorder.unanswered").sound,
            "half a write stays on offer": implies(
                address_sent | data_sent, offered, address_sent != data_sent
            ),
        },
        cover=writes.aw.stalled & (writes.lead < 0) & h.latest(1, reads.ar["len"] > 1, "burst"),
        faults=[Stuck("stream_0.bursts.is_last", 1), Stuck("recorder.data_sent", 0)],
    )
    prove_registers(h, "monitor.registers")
