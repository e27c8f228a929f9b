"""Each reader that the project has, and what must hold of whatever it accepts."""

import json
import os
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from msgengine import wqe
from msgengine.hw.abi.wqe import DataType
from msgengine.sw import npy
from msgengine.sw.arguments import compile_collective
from msgengine.sw.elements import element_type, operator
from msgengine.sw.errors import Error, UsageError
from msgengine.sw.faults import read_fault
from msgengine.sw.firmware import Firmware
from msgengine.sw.job.model import Image, Job
from msgengine.sw.job.reader import load_job
from msgengine.sw.job.writer import write_job
from msgengine.sw.msccl.importer import read_msccl
from msgengine.sw.perf.sweep import Sizes
from msgengine.sw.request import Request, prepare
from msgengine.sw.schedule.collective import find_collective
from msgengine.sw.sizes import format_size, parse_size
from msgengine.sw.topology import Topology
from msgengine.sw.topology_file import read_topology
from msgengine.sw.torch.hub.link import Link
from msgengine.sw.torch.options import Options, settings_of
from msgengine.sw.verify.verifier import verify
from msgengine.sw.waves import Waves
from msgengine.tb.fuzz import samples
from msgengine.tb.fuzz.attempt import Reader
from msgengine.tb.fuzz.mutations import JSON, TEXT, in_bytes, in_hex, in_message, in_npy_header
from msgengine.tb.runner import __main__ as runner

_TEXT_FORMATS = ("listing", "json", "xxd", "hexdump", "readmemh", "hex", "c")
_FEW_WQES_BYTES = 1 << 12
_FITS_A_SOCKET = 1 << 16
_REQUEST = Request(
    "all_to_all_v", None, None, (), None, "int8", "sum", False, "auto", 1, "reference", 0
)


def _wqe_file(format: str, path: Path) -> None:
    """Once as the format that it was, and once as whatever it now looks like."""
    for named in [format, "xxd-e"] if format == "xxd" else [format]:
        with suppress(UsageError):
            wqe.read(path, named)
    data = wqe.read(path)[:_FEW_WQES_BYTES]
    for each in _TEXT_FORMATS if format == "binary" else [format]:
        assert wqe.encode(wqe.render(data, each), each) == data, f"{each} does not read back"


def _expectation(path: Path) -> None:
    report = wqe.check(samples.wqes(2), wqe.read(path)[:_FEW_WQES_BYTES], sim="reference")
    report.problems()
    json.dumps(report.as_json())


def _layout(path: Path) -> None:
    assert not wqe.diff(path, path), "it differs from itself"
    whole = path.with_name("whole.json")
    "".join(map(str, wqe.diff(path, whole) + wqe.diff(whole, path))).encode()


def _layouts(folder: Path) -> list[bytes]:
    layouts = samples.layouts(folder)
    (folder / "whole.json").write_bytes(layouts[0])
    return layouts


def _topology(path: Path) -> None:
    topology = read_topology(path, default_ranks=2)
    assert topology.payload_gb_per_s > 0
    path.write_text(samples.toml(topology))
    assert read_topology(path) == topology, "it does not read back"


def _array(path: Path) -> None:
    try:
        array = npy.read_array(path, DataType.BFLOAT16)
    except UsageError:
        array = npy.read_array(path)
    npy.write_arrays(path.parent / "out", [array])
    again = np.load(path.parent / "out/rank0.npy")
    assert (again.shape, again.tobytes()) == (array.shape, array.tobytes()), "it does not read back"


def _contents(job: Job) -> object:
    def read(images: Sequence[Image]) -> object:
        return [(image.addr, image.read(), image.dtype) for image in images]

    ranks = [
        (replace(rank, memory=(), expected=()), read(rank.memory), read(rank.expected))
        for rank in job.ranks
    ]
    return ranks, list(job.qps), job.engines, job.watchdog_log2, job.collective


def _job(path: Path) -> None:
    job = load_job(path.parent)
    str(verify(job)).encode()
    write_job(job, path.parent / "again")
    assert _contents(load_job(path.parent / "again")) == _contents(job), "it does not read back"


def _subgraph(path: Path) -> None:
    path.parent.joinpath("rank0/subgraph0.bin").write_bytes(path.read_bytes())
    str(verify(path.parent)).encode()


def _subgraphs(folder: Path) -> list[bytes]:
    samples.compiled_job(folder)
    return [wqe.render(folder / "rank0/subgraph0.bin").encode()]


def _schedule(path: Path) -> None:
    """One that is judged right must compile."""
    verdict = verify(path)
    str(verdict).encode()
    [(name, function)] = read_msccl(path).items()
    assert verdict.ok, "it is imported, though it is judged wrong"
    topology = Topology(vars(function)["ranks"], engines=1, nics=1)
    try:
        compile_collective(topology, name, 3, DataType.INT8, algorithm=str(path))
    except Error as error:
        raise AssertionError(f"it is judged right, but does not compile: {error}") from error


def _firmware(path: Path) -> None:
    firmware = Firmware.load(path)
    firmware.save(path)
    again = Firmware.load(path)
    assert (again, again.routines) == (firmware, firmware.routines), "it does not read back"


def _message(path: Path) -> None:
    """A link promises that every failure is an OSError."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(path.read_bytes()[:_FITS_A_SOCKET])
        theirs.shutdown(socket.SHUT_WR)
        try:
            Link(ours).receive()
        except OSError as error:
            raise UsageError(f"{path}: {error}") from error


def _settings(text: str) -> None:
    sim, topology, engines, algorithm, *_ = [*text.split("\n"), "", "", ""]
    options = Options(sim=sim, topology=topology, engines=engines, algorithm=algorithm)
    json.dumps(settings_of(options, 2))


def _make_variable(text: str) -> None:
    readers: dict[str, Callable[[str], object]] = {
        "SIM": runner._simulators,
        "SHARD": runner._shard,
        "WAVES": runner._dumping,
    }
    name, _, value = text.partition("=")
    readers.get(name, partial(runner._number, "SEED", least=0))(value)


def _size(text: str) -> None:
    size = parse_size(text)
    assert parse_size(format_size(size).replace(",", "")) == size, "it does not read back"


def _sweep(text: str) -> None:
    least, most, step, *_ = [*text.split("\n"), None, None]
    Sizes.parse(least, most, step, 1).each()


def _fault(text: str) -> None:
    fault = read_fault(text, Topology(4))
    assert read_fault(str(fault), Topology(4)) == fault, "it does not read back"


def _waves(text: str) -> None:
    Waves.parse(Path("a.fst"), *text.split("\n")[:3]).tops(Topology(4))


def _name(text: str) -> None:
    for find in (find_collective, operator):
        with suppress(UsageError):
            find(text)
            return
    element_type(text)


def _option(read: Callable[[str], object], *valid: str, place: str = "") -> Reader:
    """The text is what Python makes of these bytes on a command line."""
    encoded = [text.encode() for text in valid]
    return Reader(lambda path: read(os.fsdecode(path.read_bytes())), lambda _: encoded, place=place)


def _wqe_reader(format: str) -> Reader:
    file = "wqes.mem" if format == "readmemh" else "wqes"
    mutations = {"binary": [in_bytes], "json": JSON}.get(format, TEXT)
    return Reader(partial(_wqe_file, format), lambda _: samples.wqe_files(format), file, mutations)


READERS = {
    **{f"wqe.{format}": _wqe_reader(format) for format in ("binary", *_TEXT_FORMATS)},
    "expectation": Reader(_expectation, lambda _: samples.wqe_files("listing"), "meant.txt"),
    "layout": Reader(_layout, _layouts, "layout.json", JSON),
    "job": Reader(_job, samples.manifests, "job.json", JSON),
    "job.subgraph": Reader(_subgraph, _subgraphs, "draft.txt"),
    "topology": Reader(_topology, samples.topologies, "topology.toml"),
    "msccl": Reader(_schedule, samples.schedules, "schedule.xml"),
    "npy": Reader(_array, samples.arrays, "array.npy", [in_npy_header, in_npy_header, in_bytes]),
    "firmware": Reader(_firmware, samples.firmware_images, "image.hex", [in_hex, in_hex, *TEXT]),
    "torch.message": Reader(_message, samples.messages, "sent", [in_message, in_message, in_bytes]),
    "torch.settings": _option(_settings, "native\nracks.toml\n2\nring", "\n\n16", place="engines"),
    "size": _option(_size, "4096", "64K", "1.5 MiB", "2gb", place="size"),
    "sweep": _option(_sweep, "1K\n64K\n4K", "8\n8", place="-"),
    "counts": _option(lambda text: prepare(replace(_REQUEST, counts=text)), "1,2/3,0", "5 0; 0 7"),
    "group": _option(
        lambda text: prepare(replace(_REQUEST, collective="barrier", ranks=4, group=text)), "3,0,1"
    ),
    "fault": _option(
        _fault,
        "loss:rate=0.01,rank=2,nic=1",
        "Slow-Rank: rank=1, rate=50%, at=10, until=900",
        "read_error:rank=0,port=fetch,engine=1",
        "full_queue:rank=3,at=7",
        "corruption",
        place="fault",
    ),
    "waves": _option(_waves, "0,2-3\n0 1\n100:500", "1\n\n1_000-"),
    "make": _option(
        _make_variable, "SIM=icarus,verilator", "SHARD=2/3", "WAVES=1", "SEED=7", place="="
    ),
    "name": _option(_name, "All-Reduce", "bf16", "float8_e4m3fn", "max", place="unknown"),
}
