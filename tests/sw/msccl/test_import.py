"""The rules of the MSCCL format, on small files written here."""

import numpy as np
import pytest

from msgengine import Cluster, UsageError, verify


def step(kind, src="i0", dst="o0", cnt=1, after=(-1, -1), hasdep=1):
    return (
        f'type="{kind}" srcbuf="{src[0]}" srcoff="{src[1:]}" dstbuf="{dst[0]}" dstoff="{dst[1:]}" '
        f'cnt="{cnt}" depid="{after[0]}" deps="{after[1]}" hasdep="{hasdep}"'
    )


def algo(coll, ranks, chunks, blocks_of, inplace=0, scratch=1):
    """`blocks_of(rank)` gives its blocks, each as (send, recv, chan, steps)."""
    lines = [f'<algo coll="{coll}" ngpus="{ranks}" nchunksperloop="{chunks}" inplace="{inplace}">']
    for rank in range(ranks):
        lines.append(f'<gpu id="{rank}" i_chunks="0" o_chunks="0" s_chunks="{scratch}">')
        for number, (send, recv, chan, steps) in enumerate(blocks_of(rank)):
            lines.append(f'<tb id="{number}" send="{send}" recv="{recv}" chan="{chan}">')
            lines += [f'<step s="{index}" {each}/>' for index, each in enumerate(steps)]
            lines.append("</tb>")
        lines.append("</gpu>")
    return "\n".join([*lines, "</algo>"])


def pair(*steps, local=(), **options):
    """An AllReduce of one chunk, in which both ranks do the same."""
    return algo(
        "allreduce", 2, 1, lambda r: [(1 - r, 1 - r, 0, steps), (-1, -1, 0, local)], **options
    )


def ring_reduce_scatter(ranks, channels, inplace):
    def blocks(rank):
        for chan in range(channels):
            shares = [(rank - 1 - hop) % ranks for hop in range(ranks)]
            first, *middle, last = (f"i{share * channels + chan}" for share in shares)
            steps = [step("s", first), *(step("rrs", each, each) for each in middle)]
            yield (
                (rank + 1) % ranks,
                (rank - 1) % ranks,
                chan,
                [*steps, step("rrc", last, f"o{chan}")],
            )

    return algo("reducescatter", ranks, ranks * channels, blocks, inplace)


GOOD = pair(step("s"), step("rrc"))


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        path = tmp_path / "algorithm.XML"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("declared", [0, 1])
@pytest.mark.parametrize(("ranks", "count", "sim"), [(3, 1, "reference"), (5, 7, "native")])
def test_reduce_scatter_on_odd_ranks(saved, ranks, count, sim, declared, in_place, random_arrays):
    path, arrays = (
        saved(ring_reduce_scatter(ranks, 2, declared)),
        random_arrays(ranks, ranks * count),
    )
    with Cluster(ranks, sim) as cluster:
        outputs = cluster.reduce_scatter(arrays, algorithm=path, in_place=in_place).outputs
    shares = np.reshape(arrays, (ranks, ranks, count))
    for rank, output in enumerate(outputs):
        in_ring_order = (shares[(rank + hop) % ranks, rank] for hop in range(1, ranks + 1))
        np.testing.assert_array_equal(output, sum(in_ring_order))


def test_64_blocks_and_1408_steps_a_rank(saved, random_arrays):
    def blocks(rank):
        for n in range(64):
            hops = [step("s", f"s{n}"), step("r", dst=f"s{n}")] * 10
            first, last = step("cpy", f"i{n}", f"s{n}"), step("re", f"s{n}", f"i{n}")
            yield (rank + 1) % 3, (rank - 1) % 3, n, [first, *hops, last]

    # After 10 hops round 3 ranks, each holds its neighbour's input: one is missing from the sum.
    assert verify(saved(algo("allreduce", 3, 64, blocks, 1, 64))).problems[0].kind == "wrong_result"

    def whole(rank):
        for send, recv, n, steps in blocks(rank):
            yield send, recv, n, [*steps, step("s", f"s{n}"), step("rrc", f"i{n}", f"i{n}")]

    arrays = random_arrays(3, 640, "int32")
    with Cluster(3, "reference") as cluster:
        result = cluster.all_reduce(arrays, algorithm=saved(algo("allreduce", 3, 64, whole, 1, 64)))
    np.testing.assert_array_equal(result.outputs, [sum(arrays)] * 3)


@pytest.mark.parametrize("seed", range(5))
def test_a_send_is_buffered(saved, seed):
    """Each rank overwrites what it has sent, whether or not its peer has received it."""

    def swap(rank):
        other = f"i{1 - rank}"
        return [(1 - rank, 1 - rank, 0, [step("s", other, "s99"), step("r", "s-1", other)])]

    path = saved(algo("alltoall", 2, 2, swap, inplace=1))
    with Cluster(2, "reference", seed=seed) as cluster:
        result = cluster.all_to_all(np.int32([[1, 2], [3, 4]]), algorithm=path, in_place=True)
    assert [output.tolist() for output in result.outputs] == [[1, 3], [2, 4]]


@pytest.mark.parametrize("root", range(3))
def test_the_files_root_is_found_and_moved(saved, root):
    chain = {1: (2, -1, 0, [step("s")]), 2: (0, 1, 0, [step("rcs")]), 0: (-1, 2, 0, [step("r")])}
    path = saved(algo("broadcast", 3, 1, lambda rank: [chain[rank]], inplace=1))
    with Cluster(3, "reference") as cluster:
        result = cluster.broadcast(np.int32([[0], [1], [2]]), root=root, algorithm=path)
        with pytest.raises(UsageError, match="exactly 3 ranks"):
            cluster.group([0, 1]).broadcast(np.int32([[0], [1]]), algorithm=path)
    assert [output.tolist() for output in result.outputs] == [[root]] * 3


RECEIVE = [step("s"), step("r", dst="s0"), step("cpy")]


@pytest.mark.parametrize(
    ("text", "kind", "cause"),
    [
        (GOOD, None, ""),
        (pair(*RECEIVE, local=[step("re", "s0", after=(0, 2))]), None, ""),
        (pair(*RECEIVE, local=[step("re", "s0", after=(0, 1))]), "race", "nothing orders"),
        (pair(step("rrc"), step("s")), "deadlock", "gpu 0 tb 0 step 0 (rrc, line 4) waits for"),
        (pair(step("s", hasdep=0), step("rrc"), local=[step("nop", after=(0, 0))]), None, ""),
        (pair(step("s"), step("rrc", hasdep=0), local=[step("nop", after=(0, 1))]), "deadlock", ""),
        (pair(step("s"), step("rrc"), local=[step("nop", after=(7, 0))]), "deadlock", "tb 7"),
        (pair(step("s", cnt=2), step("rrc", cnt=2)), "bounds", "chunks 0 to 1 of buffer i"),
        (pair(step("s"), step("r", dst="s0", cnt=2), scratch=2), "mismatch", "has cnt 1"),
        (pair(step("s"), step("s"), step("rrc")), "mismatch", "no partner"),
        (pair(step("s"), step("rrc"), local=[step("s")]), "illegal", "needs a peer"),
        (pair(step("s"), step("r")), "wrong_result", "holds chunk 0 of rank 1's input"),
        (pair(step("s"), step("rrc"), step("re")), "wrong_result", "counts gpu 0 twice"),
        (pair(step("s"), step("rrc", "o0")), "wrong_result", "before anything was there"),
        (pair(step("s"), step("rrc", "o0"), inplace=1), None, ""),
        (pair(step("s"), step("rrc", "o0"), inplace='1" outofplace="1'), "wrong_result", "out of"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_verdicts(saved, text, kind, cause):
    problems = verify(saved(text)).problems
    assert [(problem.kind, cause in problem.message) for problem in problems[:1]] == (
        [(kind, True)] if kind else []
    )


def test_an_operand_that_the_compiler_means_otherwise_is_noted(saved):
    assert "line 5" in verify(saved(GOOD)).notes[0]
    assert not verify(saved(pair(step("s"), step("rrc", dst="i0"), inplace=1))).notes


@pytest.mark.parametrize(
    "content",
    [
        GOOD.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        GOOD.upper(),
        '<?xml version="1.0"?>\n<!-- <algo> -->' + GOOD.replace('"', "'"),
    ],
    ids=["bom and crlf", "utf-16", "capitals", "prologue"],
)
def test_spellings(saved, content):
    verify(saved(content)).check()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        (GOOD[:200], "line 4: not well-formed"),
        ('<!DOCTYPE algo [<!ENTITY a "b">]>' + GOOD, "line 1: a DOCTYPE"),
        (GOOD.replace("allreduce", "&a;"), "undefined entity"),
        ('<?xml version="1.0" encoding="nonsense"?>' + GOOD, "line 1: unknown encoding"),
        ("<algo>" * 100_000, "lacks the attribute ngpus"),
        (GOOD.replace("<step", "<op", 1), "line 4: <op> is out of place"),
        (GOOD.replace('"rrc"', '"ra"'), "unknown type 'ra'"),
        (GOOD.replace("allreduce", "custom"), "unknown coll 'custom'"),
        (GOOD.replace("allreduce", "allgather"), "cannot share 1 chunks"),
        (GOOD.replace('ngpus="2"', 'ngpus="3"'), "gpu 2 is missing"),
        (GOOD.replace('ngpus="2"', 'ngpus="1000000000"'), "ngpus must be from 1 to 256"),
        (GOOD.replace('loop="1"', 'loop="1000000000"'), "nchunksperloop must be from"),
        (GOOD.replace('s_chunks="1"', f's_chunks="{"9" * 5000}"'), "up to 18 digits"),
        (GOOD.replace('cnt="1"', 'cnt="1000000000"'), "which is the limit"),
        (GOOD.replace('send="1"', 'send="0"'), "its own peer"),
        (GOOD.replace('step s="1"', 'step s="2"'), "s is 2, but this is step 1"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_refusals(saved, text, cause):
    with pytest.raises(UsageError, match=r"algorithm\.XML: ") as caught:
        verify(saved(text))
    assert cause in str(caught.value)
