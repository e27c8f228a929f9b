"""Valid inputs, from the project's own writers where it has one."""

import io
import json
import socket
from dataclasses import asdict
from pathlib import Path
from random import Random

import numpy as np

from msgengine import wqe
from msgengine.sw.cluster import Cluster
from msgengine.sw.firmware.image import SHIPPED
from msgengine.sw.job.compile import job_of, with_data
from msgengine.sw.job.model import MANIFEST
from msgengine.sw.job.writer import write_job
from msgengine.sw.topology import Topology
from msgengine.sw.torch.hub.link import Link
from msgengine.sw.torch.hub.messages import Call, Part
from msgengine.sw.wqe.fields import bytes_of
from msgengine.tb.reference.random_wqes import near_legal_wqe

_NOP = b"\x01\x01" + bytes(62)
_BY_HAND = {
    "listing": [
        "version 1\nreduce count=4, dtype=float32 op=scaled_sum sources=2 scale=0.25 fence\n"
        "1: WAIT addr=0x1_000 compare=>= value=1 subtract=true # why\nNOP reserved=19,56-63\n"
    ],
    "json": [
        json.dumps([_NOP.hex(), list(_NOP), {"opcode": "REDUCE", "dtype": 5, "scale": 0.5}]),
        json.dumps({"wqes": [{"opcode": "NOP", "fields": {"sync": 1}}, {"raw": _NOP.hex()}]}),
        '{"opcode": "NOP"}\n// lines\n{"opcode": "SET", "addr": "0x8"}\n',
    ],
    "c": [
        "#include <stdint.h>\nuint64_t w[1][8] = {{0x101ULL, 0, 0, 0, 0, 0, 0, 0}};\n",
        "let w: [u64; 8] = [0x1_01u64, 0, 0, 0, 0b0, 0, 0, 0];\n",
    ],
    "hexdump": [f"00000000  {_NOP[:16].hex(' ')}  |..|\n*\n00000080\n"],
    "readmemh": ["@10 // words\n0000_0000_0000_0101\n" + "0000000000000000\n" * 7],
}


def wqes(seed: int) -> bytes:
    random = Random(seed)
    return b"".join(bytes_of(near_legal_wqe(random)[0]) for _ in range(1 + seed % 3))


def wqe_files(format: str) -> list[bytes]:
    if format == "binary":
        return [wqes(seed) for seed in range(30)]
    written = [wqe.render(wqes(seed), format) for seed in range(6)]
    return [text.encode() for text in (*written, *_BY_HAND.get(format, []) * 2)]


def layouts(_: Path) -> list[bytes]:
    """The whole is slow to read, so each sample has the first few of everything."""
    whole = json.loads(wqe.export("json"))

    def some(value: object, skip: int) -> object:
        if isinstance(value, dict):
            named = all(isinstance(each, dict) for each in value.values())
            kept = list(value.items())[skip % max(1, len(value)) :][:2] if named else value.items()
            return {key: some(each, skip) for key, each in kept}
        return value[:8] if isinstance(value, list) else value

    return [json.dumps(some(whole, skip), indent=0).encode() for skip in range(9)]


def toml(topology: Topology) -> str:
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in asdict(topology).items())


def topologies(_: Path) -> list[bytes]:
    by_hand = "version = 1\nranks = 40 # racks\nScale-Up-NICs = 8\nscale_out_nics = 4\n"
    return [toml(Topology(20)).encode(), by_hand.encode()]


def arrays(_: Path) -> list[bytes]:
    grid = np.arange(6).reshape(2, 3)
    saved = []
    for array in (*map(grid.astype, ("f4", ">i4", "u1", "u2")), grid.T, grid[:0], grid[0, 0]):
        np.save(file := io.BytesIO(), array)
        saved.append(file.getvalue())
    return saved


def firmware_images(_: Path) -> list[bytes]:
    return [SHIPPED.read_bytes()]


def messages(_: Path) -> list[bytes]:
    """What a rank sends to the hub, with and without payloads."""
    call = Call("all_reduce", members=[0, 1], parts=[Part("all_reduce", 2, "int32")])
    sent = []
    for header, payloads in (([7, call], [bytes(8), b""]), (["key", 1], []), (0, [b"ab", b"c"])):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            Link(ours).send(header, payloads)
            sent.append(theirs.recv(1 << 12))
    return sent


def compiled_job(folder: Path) -> bytes:
    """Write an AllReduce's job into the folder, and return its manifest."""
    with Cluster(2, "reference", engines=1) as cluster:
        program = cluster.compile("all_reduce", 4, "int32", algorithm="ring")
    write_job(with_data(job_of(program), program, [np.arange(4, dtype=np.int32)] * 2), folder)
    return (folder / MANIFEST).read_bytes()


def manifests(folder: Path) -> list[bytes]:
    compiled = compiled_job(folder)
    np.save(folder / "a.npy", np.arange(2, dtype=np.uint16))
    (folder / "a.txt").write_text("COPY length=4 src=0 dst=64")
    rank = {
        "subgraphs": ["a.txt", None],
        "regions": {"key": 1, "addr": 0, "size": "4K", "remote_write": False},
        "memory": [{"file": "a.npy", "dtype": "bf16"}, {"addr": "0x20", "data": "00 ff"}],
        "expected": {"addr": 64, "file": "a.npy", "dtype": "bf16"},
        "completion": {"status": "ok", "wqe_index": 0, "overflow": False},
        "input": {"addr": 0, "size": 4},
        "output": {"addr": 64, "size": 4},
    }
    goal = {"name": "all_to_all_v", "dtype": "int32", "counts": [[1]], "group": [0], "root": 0}
    by_hand = {"version": 1, "engines": 1, "watchdog_log2": 9, "ranks": [rank], "collective": goal}
    return [compiled, json.dumps(by_hand, indent=0).encode()]


def schedules(_: Path) -> list[bytes]:
    """An AllReduce and an AllGather on a ring of three, which have most kinds of step."""

    def step(number: int, kind: str, src: str, dst: str, after: int = -1) -> str:
        ends = f'srcbuf="{src[0]}" srcoff="{src[1:]}" dstbuf="{dst[0]}" dstoff="{dst[1:]}"'
        waits = f'depid="{after}" deps="{max(after, -1)}" hasdep="1"'
        return f'<step s="{number}" type="{kind}" {ends} cnt="1" {waits}/>'

    def steps(collective: str, rank: int) -> list[str]:
        if collective == "allgather":
            places = [f"o{(rank - hop) % 3}" for hop in range(3)]
            sources = ["i0", "i0", *places[1:]]
            parts = zip(("cpy", "s", "rcs", "r"), sources, [places[0], *places], strict=True)
        else:
            chunks = [(rank - hop) % 3 for hop in range(5)]
            kinds = ("s", "rrs", "rrcs", "rcs", "r")
            parts = zip(kinds, *([f"{b}{n}" for n in chunks] for b in "io"), strict=True)
        return [step(number, *part) for number, part in enumerate(parts)]

    def algorithm(collective: str) -> bytes:
        lines = ['<?xml version="1.0" encoding="utf-8"?>']
        lines += [f'<algo coll="{collective}" ngpus="3" nchunksperloop="3" inplace="0">']
        for rank in range(3):
            peers = f'send="{(rank + 1) % 3}" recv="{(rank - 1) % 3}"'
            lines += [f'<gpu id="{rank}" s_chunks="1">', f'<tb id="0" {peers} chan="0">']
            lines += [*steps(collective, rank), "</tb>", '<tb id="1" send="-1" recv="-1" chan="0">']
            lines += [step(0, "cpy", "i0", "s0", after=0), "</tb>", "</gpu>"]
        return "\n".join([*lines, "</algo>"]).encode()

    return [algorithm("allreduce"), algorithm("allgather")]
