"""The classic doorbell: the engine stores a request in its ring, and posts only the index."""

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.posted import ADDRESS, Kind
from msgengine.hw.abi.registers import EngineRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL, SMALL, Config
from msgengine.sw.wqe import Subgraph
from msgengine.tb.benches.engine.rig import DATA, ENGINE, ENGINE_ID, SMALL_ENGINE, Rig
from msgengine.tb.testkit import Run, case

_RINGS = (1 << 33) - 0x1000


class ClassicRig(Rig):
    """Reads the entry that each INDEX names, and checks it as the REQUEST that it stands for."""

    def __init__(self, run: Run, config: Config, *, stall: float = 0, latency: int) -> None:
        super().__init__(run, config, stall=stall)
        self.ring = self._serve("m_axi_request", latency, stall)

    async def map_qps(self, count: int = 4) -> None:
        await self.registers.write(Registers.CLASSIC, addr=_RINGS + LINE_BYTES - 1, enable=1)
        await super().map_qps(count)

    def entry(self, context: int, slot: int) -> range:
        index = (ENGINE_ID * self.config.contexts + context) * self.config.window + slot
        return range(_RINGS + index * LINE_BYTES, _RINGS + (index + 1) * LINE_BYTES)

    def _take_posted(self, beat: dict[str, int]) -> None:
        kind = ADDRESS["kind"]
        assert kind.get(beat["dest"]) != Kind.REQUEST
        if kind.get(beat["dest"]) == Kind.INDEX:
            beat = {"dest": kind.put(beat["dest"], Kind.REQUEST), "data": self._fetch(beat["data"])}
        super()._take_posted(beat)

    def _fetch(self, message: int) -> int:
        fields, held = posted.INDEX.unpack(message), self._to_nics[0]
        entry = self.entry(held.subgraph.context, held.index % self.config.window)
        assert not message & posted.INDEX.reserved_mask
        assert _RINGS + fields["index"] * LINE_BYTES == entry.start
        assert fields["opcode"] == held.wqe["opcode"]
        assert fields["unwritten"] == (entry in self.ring.faulty)
        stored = int.from_bytes(self.memory.read(entry.start, LINE_BYTES), "little")
        wqe = held.subgraph.words[held.index] if fields["unwritten"] else stored
        return wqe | posted.REQUEST.pack(reply_to=fields["reply_to"], tag=fields["tag"])


def _requests(count: int, qp: int) -> Subgraph:
    code = Subgraph()
    for n in range(count):
        (code.recv if n % 3 else code.send)(qp, DATA + n, 100 + n, lkey=7)
    return code


@case(SMALL_ENGINE, cycles=10_000, each={"smooth": 0.0, "stalled": 0.5})
async def classic_laps_the_rings(run: Run, stall: float) -> None:
    """Each entry is whole when its index is posted, in issue order, over many laps."""
    rig = ClassicRig(run, SMALL, stall=stall, latency=11)
    rig.ring.faulty.append(rig.entry(context=1, slot=2))
    await rig.map_qps()
    rig.complete_after(3)
    count = run.size(60, icarus=12)
    subgraphs = [rig.launch(_requests(count, context), context) for context in range(2)]
    for subgraph in subgraphs:
        assert await rig.finish(subgraph) == (Status.OK, 0)
    assert len(rig.doorbell_cycles) == 2 * count


@case(ENGINE, cycles=2_000)
async def classic_latency_and_rate(run: Run) -> None:
    """The figures of docs/blocks/doorbell.md. The engine sleeps while its writes are under way."""
    rig, count, latency = ClassicRig(run, FULL, latency=200), 32, 200
    await rig.map_qps()
    subgraph = rig.launch(_requests(count, 0))
    await rig.settle()
    assert not rig.doorbell_cycles
    rig.complete_after(1)
    await rig.finish(subgraph)
    assert rig.doorbell_cycles == [cycle + latency + 2 for cycle in rig.ring.channels["aw"].cycles]
    assert rig.ring.channels["aw"].cycles == subgraph.issues, "a request waited for the ring"
