"""The decoder alone, against the reference's reading of the same rules."""

from collections import Counter

from msgengine.hw.abi.format import VERSION
from msgengine.hw.abi.rules import RULES
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import WQES, DataType, Opcode
from msgengine.hw.config import FULL, Config
from msgengine.sw.wqe.legality import check
from msgengine.tb.build import block
from msgengine.tb.designs import DESIGNS
from msgengine.tb.reference.random_wqes import near_legal_wqe
from msgengine.tb.testkit import Run, Sink, Source, case

_FLOATS_ONLY = Config(data_types=(DataType.FLOAT32, DataType.BFLOAT16))


async def _compare(run: Run, config: Config, wqes: list[tuple[int, int]]) -> Counter[Status]:
    source, sink = Source(run, "i"), Sink(run, "o")
    for word, index in wqes:
        source.send(wqe=word, index=index, context=index % config.contexts)
    verdicts: Counter[Status] = Counter()
    for word, index in wqes:
        found, status = await sink.receive(), check(word, index, config)
        context = index % config.contexts
        assert found == {"wqe": word, "index": index, "context": context, "status": status}, (
            f"{word:#0130x} at {index} is {status.name}, not {Status(found['status']).name}"
        )
        verdicts[status] += 1
    assert sink.cycles == [cycle + 6 for cycle in source.cycles]
    assert sink.cycles[-1] - sink.cycles[0] == len(wqes) - 1
    return verdicts


@case(DESIGNS["decoder"], cycles=20_000)
async def agrees_with_reference(run: Run) -> None:
    """WQEs near every rule's edge get the reference's verdict, one a cycle, after 6 cycles."""
    wqes = [near_legal_wqe(run.random) for _ in range(run.size(15_000, icarus=600))]
    verdicts = await _compare(run, FULL, wqes)
    if not run.shrunk:
        assert set(verdicts) == {Status.OK, *(rule.status for rule in RULES)}


@case(DESIGNS["decoder"], cycles=300)
async def failed_fetch(run: Run) -> None:
    """A WQE that memory refused is a FETCH_ERROR, whatever its bytes. Its neighbours are not."""
    source, sink = Source(run, "i"), Sink(run, "o")
    expected = []
    for _ in range(60):
        (word, index), failed = near_legal_wqe(run.random), run.random.getrandbits(1)
        source.send(wqe=word, index=index, failed=failed)
        expected.append(Status.FETCH_ERROR if failed else check(word, index, FULL))
    assert [found["status"] for found in await sink.collect(len(expected))] == expected


@case(block("decoder_floats", "msgengine.hw.engine.decoder:Decoder", _FLOATS_ONLY), cycles=300)
async def rejects_types_left_out(run: Run) -> None:
    """Only the element types that the configuration builds in are legal."""
    header = {"opcode": Opcode.REDUCE, "version": VERSION, "op": 1, "sources": 2}
    wqes = [(WQES[Opcode.REDUCE].pack(**header, dtype=dtype), 0) for dtype in range(256)]
    assert await _compare(run, _FLOATS_ONLY, wqes) == {Status.OK: 2, Status.BAD_DTYPE: 254}
