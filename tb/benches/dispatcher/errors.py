"""Each way in which a packet can fail, and the work that follows."""

from msgengine.hw.abi.format import LINE_BYTES, Format
from msgengine.hw.abi.packet import DESCRIPTOR, WORK_PACKET
from msgengine.hw.abi.posted import ADDRESS, DONE, SUBMIT, Kind, Target
from msgengine.hw.abi.registers import DispatcherRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL, SMALL
from msgengine.tb.benches.dispatcher.engines import to_stream
from msgengine.tb.benches.dispatcher.packets import Packet, Subgraph
from msgengine.tb.benches.dispatcher.rig import DISPATCHER, SMALL_DISPATCHER, Rig
from msgengine.tb.testkit import Run, case

_DESCRIPTORS = 0x7000


def _malformations(run: Run, format: Format, pointer: str) -> list[int]:
    """Single bits: of the version, below the pointer's alignment, and reserved."""
    reserved = [bit for bit in range(format.bits) if format.reserved_mask >> bit & 1]
    bits = [format["version"].lsb, format["version"].lsb + 7, format[pointer].lsb + 5]
    bits += [reserved[0], reserved[-1], *run.random.sample(reserved, run.size(20, icarus=0))]
    return [1 << bit for bit in bits]


async def _fails(rig: Rig, packet: Packet, status: Status) -> None:
    assert (await rig.run_packet(0, packet))["status"] == status


async def _recovers(rig: Rig) -> None:
    assert (await rig.run_packet(0, Packet([Subgraph(0, 0), Subgraph(1, 0)])))["status"] == 0
    await rig.finish()


@case(SMALL_DISPATCHER, cycles=3_000)
async def bad_packets(run: Run) -> None:
    """A malformed or unreadable packet launches nothing."""
    rig = Rig(run, SMALL)
    stream = await rig.open(0, [0])
    # The last also has another epoch, which means nothing in a packet of another version.
    other_epoch = WORK_PACKET["version"].mask | WORK_PACKET["epoch"].mask
    for flipped in *_malformations(run, WORK_PACKET, "descriptor_addr"), other_epoch:
        packet = Packet([Subgraph(0, 0)], flipped=flipped, refusal=Status.BAD_PACKET)
        await _fails(rig, packet, Status.BAD_PACKET)
    slot = stream.ring + stream.offset(stream.tail)
    rig.port.faulty.append(range(slot, slot + 1))
    unreadable = Packet([Subgraph(0, 0)], refusal=Status.PACKET_FETCH_ERROR)
    await _fails(rig, unreadable, Status.PACKET_FETCH_ERROR)
    await _recovers(rig)


@case(SMALL_DISPATCHER, cycles=5_000)
async def bad_descriptors(run: Run) -> None:
    """What came before a bad descriptor is aborted, and what comes after it never starts."""
    rig = Rig(run, SMALL)
    await rig.open(0, [0, 7])
    malformed = _malformations(run, DESCRIPTOR, "wqe_addr")
    for bad in (
        *(Subgraph(1, 0, flipped=bit, refusal=Status.BAD_DESCRIPTOR) for bit in malformed),
        Subgraph(1, 0, fields={"watchdog_log2": 48}, refusal=Status.BAD_DESCRIPTOR),
        Subgraph(SMALL.engines + 1, 0, refusal=Status.BAD_ENGINE),
        Subgraph(1, 1, refusal=Status.BAD_CONTEXT),  # not the stream's
        Subgraph(1, 7, refusal=Status.BAD_CONTEXT),  # in its mask, but no engine has it
        Subgraph(1, SMALL.contexts, refusal=Status.BAD_CONTEXT),
        Subgraph(0, 0, refusal=Status.BAD_CONTEXT),  # named twice
        Subgraph(1, 0, refusal=Status.PACKET_FETCH_ERROR),
    ):
        if bad.refusal == Status.PACKET_FETCH_ERROR:
            rig.port.faulty.append(range(_DESCRIPTORS + LINE_BYTES, _DESCRIPTORS + LINE_BYTES + 1))
        packet = Packet([Subgraph(0, 0, cycles=None), bad, Subgraph(1, 0)], _DESCRIPTORS)
        await _fails(rig, packet, bad.refusal)
        assert (packet.record["subgraph"], packet.subgraphs[0].aborts) == (1, 1)
    await _recovers(rig)


@case(DISPATCHER, cycles=3_000)
async def engines_and_contexts(run: Run) -> None:
    """The strap limits engines. A context is refused if it has run already, or another has it."""
    rig = Rig(run, FULL)
    await rig.open(0, list(range(FULL.contexts)))
    await rig.open(1, [5])
    for strap, engine in (3, 3), (255, FULL.engines):
        run.dut.engine_count.value = strap
        await _fails(
            rig, Packet([Subgraph(engine, 0, refusal=Status.BAD_ENGINE)]), Status.BAD_ENGINE
        )
    beyond = Subgraph(0, FULL.contexts, refusal=Status.BAD_CONTEXT)
    await _fails(rig, Packet([beyond]), Status.BAD_CONTEXT)

    # The first is long done when it is named again, and the packet is as long as one can be.
    subgraphs = [Subgraph(engine, 2) for engine in range(FULL.engines)]
    subgraphs += [Subgraph(0, 2, refusal=Status.BAD_CONTEXT) for _ in range(255 - FULL.engines)]
    await _fails(rig, Packet(subgraphs), Status.BAD_CONTEXT)

    holder = Packet([Subgraph(4, 5, cycles=None)])
    rig.submit(1, holder)
    await run.until(lambda: holder.subgraphs[0].launch_cycle)
    await _fails(rig, Packet([Subgraph(6, 5, refusal=Status.BAD_CONTEXT)]), Status.BAD_CONTEXT)
    rig.engines.stop(holder, 0, Status.OK)
    await _recovers(rig)


@case(DISPATCHER, cycles=3_000)
async def engine_error(run: Run) -> None:
    """It stops the launches, aborts its packet and those behind, and spares other streams."""
    rig = Rig(run, FULL)
    await rig.open(0, [0, 1, 2, 3])
    await rig.open(1, [4])
    bystander = Packet([Subgraph(0, 4, cycles=None)])
    rig.submit(1, bystander)
    subgraphs = [Subgraph(*divmod(place, 4), cycles=None) for place in range(64)]
    subgraphs[2] = Subgraph(0, 2, status=Status.BAD_OPCODE, wqe_index=0xABCDEF)
    failing, behind = Packet(subgraphs), Packet([Subgraph(0, 0)], refusal=Status.ABORTED)
    rig.submit(0, failing, behind)
    await run.until(lambda: behind.record)

    blame = {"status": 3, "engine": 0, "context": 2, "subgraph": 2, "wqe_index": 0xABCDEF}
    assert blame.items() <= failing.record.items()
    assert subgraphs[3].aborts and not subgraphs[20].launch_cycle
    assert (failing.record["epoch"], behind.record["epoch"]) == (0xFFFF, 0xFFFF)
    rig.engines.stop(bystander, 0, Status.OK)
    await _recovers(rig)


@case(SMALL_DISPATCHER, cycles=1_000)
async def refused_record(run: Run) -> None:
    """If memory refuses a record, RETIRED says so."""
    rig = Rig(run, SMALL)
    stream = await rig.open(0, [0])
    slot = stream.records + stream.offset(stream.tail)
    rig.port.faulty.append(range(slot, slot + 1))
    await _fails(rig, Packet([Subgraph(0, 0)]), Status.WRITE_ERROR)
    await _recovers(rig)


@case(SMALL_DISPATCHER, cycles=1_000)
async def drops_nonsense(run: Run) -> None:
    """Stray posted writes are counted, and neither end a packet nor start one."""
    rig = Rig(run, SMALL)
    await rig.open(0, [0])
    packet = Packet([Subgraph(0, 0, cycles=None), Subgraph(1, 0)])
    rig.submit(0, packet)
    await run.until(lambda: packet.subgraphs[1].done_cycle)
    for address, engine, context in (
        (to_stream(Kind.DONE, 0), 1, 0),  # a second time
        (to_stream(Kind.DONE, 0), 0, 1),
        (to_stream(Kind.DONE, 0), SMALL.engines, 0),
        (to_stream(Kind.DONE, 0), 0, SMALL.contexts),
        (to_stream(Kind.DONE, 1), 0, 0),
        (to_stream(Kind.DONE, SMALL.streams), 0, 0),
        (to_stream(Kind.COMPLETION, 0), 0, 0),
        (ADDRESS.pack(kind=Kind.DONE, target=Target.HOST), 0, 0),
    ):
        rig.send_nonsense(address, DONE.pack(status=1, engine=engine, context=context))
    rig.send_nonsense(to_stream(Kind.SUBMIT, 1), SUBMIT.pack(tail=1))  # not enabled
    await run.cycles(30)
    assert (await rig.registers.read(Registers.STREAM_STATUS, 0))["running"] == 1
    rig.engines.stop(packet, 0, Status.OK)
    await _recovers(rig)
