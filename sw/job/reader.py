"""Reading a job from a folder, or from the same structure in Python."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from msgengine.hw.abi.packet import MAX_WATCHDOG_LOG2, RECORD, SUBGRAPH_FIELD
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import WQES, Opcode
from msgengine.hw.config import FULL
from msgengine.sw.device import Region
from msgengine.sw.errors import UsageError
from msgengine.sw.job.document import Node, read_document
from msgengine.sw.job.files import Files, memory_span
from msgengine.sw.job.goal import check_sizes, read_goal
from msgengine.sw.job.model import MANIFEST, VERSION, End, Image, Job, Pair, Rank
from msgengine.sw.names import choose
from msgengine.sw.topology import MAX_RANKS

JobLike: TypeAlias = Job | Mapping[str, Any] | str | PathLike[str]

_RECORD_FIELDS = ("subgraph", "wqe_index", "overflow", "invalid")
_STATUSES = {status.name: status for status in Status}


def load_job(job: JobLike) -> Job:
    """From a folder, its manifest, or a dictionary shaped like a manifest."""
    if isinstance(job, Job):
        return job
    if isinstance(job, Mapping):
        return _job(Node({"version": VERSION, **job}, "job"), Files(None))
    if not isinstance(job, str | PathLike):
        raise UsageError(f"a job is a folder or a dictionary, not {type(job).__name__}")
    path = Path(job)
    try:
        if path.is_dir() and not (path / MANIFEST).exists():
            return _job(_bare_folder(path), Files(path))
        manifest = path / MANIFEST if path.is_dir() else path
        if manifest.exists() and not (manifest.is_file() and manifest.suffix.lower() == ".json"):
            raise UsageError(f"{manifest}: not a job; give a folder, or its {MANIFEST}")
        return _job(read_document(manifest), Files(manifest.parent))
    except OSError as error:
        raise UsageError(f"{error.filename or path}: {error.strerror}") from None


def _bare_folder(folder: Path) -> Node:
    """Without a manifest, the files' names say what they are."""
    rank = {}
    for key, stem in (("subgraphs", "wqes"), ("memory", "memory"), ("expected", "expected")):
        rank[key] = sorted(path.name for path in folder.iterdir() if path.stem.lower() == stem)
        if len(rank[key]) > 1:
            raise UsageError(f"{folder}: it has both {' and '.join(rank[key][:2])}; keep one")
    if not rank["subgraphs"]:
        raise UsageError(f"{folder}: not a job: it has neither {MANIFEST} nor a file like wqes.bin")
    return Node({"version": VERSION, "ranks": [rank]}, str(folder))


def _job(top: Node, files: Files) -> Job:
    _check_version(top)
    keys = top.members(
        "version", "ranks", optional=("qps", "engines", "watchdog_log2", "collective")
    )
    rank_nodes = keys["ranks"].items(1, MAX_RANKS)
    ranks = [_rank(node, files) for node in rank_nodes]
    goal = read_goal(keys["collective"], len(ranks)) if "collective" in keys else None
    if goal:
        check_sizes(goal, ranks, rank_nodes)
    watchdog = keys.get("watchdog_log2")
    return Job(
        ranks,
        _pairs(keys["qps"], len(ranks)) if "qps" in keys else (),
        keys["engines"].number(1, FULL.engines) if "engines" in keys else None,
        watchdog.number(0, MAX_WATCHDOG_LOG2) if watchdog else None,
        goal,
    )


def _check_version(top: Node) -> None:
    """Before all else, since a later version may have keys that this one would refuse."""
    if isinstance(top.value, Mapping):
        for key, value in top.value.items():
            node = Node(value, top.source, "version")
            if str(key).strip().lower() == "version" and node.number() != VERSION:
                node.refuse(f"this release reads version {VERSION}, not {value}")


def _rank(node: Node, files: Files) -> Rank:
    keys = node.members(
        optional=("subgraphs", "regions", "memory", "expected", "completion", "input", "output")
    )

    def listed(key: str, most: int | None = None) -> list[Node]:
        if key not in keys:
            return []
        return (
            keys[key].items(0, most) if isinstance(keys[key].value, list | tuple) else [keys[key]]
        )

    return Rank(
        [files.wqes(each) for each in listed("subgraphs", SUBGRAPH_FIELD.max)],
        _regions(listed("regions")),
        _images(listed("memory"), files),
        _images(listed("expected"), files),
        _completion(keys["completion"]) if "completion" in keys else {},
        _buffer(keys.get("input")),
        _buffer(keys.get("output")),
    )


def _regions(nodes: list[Node]) -> dict[int, Region]:
    regions: dict[int, Region] = {}
    for node in nodes:
        keys = node.members("key", "addr", "size", optional=("remote_write",))
        key = keys["key"].number(0, WQES[Opcode.SEND]["lkey"].max)
        if key in regions:
            node.refuse(f"this rank already has a region with key {key}")
        span = memory_span(node, keys["addr"].number(), keys["size"].number())
        remote_write = keys["remote_write"].flag() if "remote_write" in keys else True
        regions[key] = Region(key, span.start, len(span), remote_write)
    return regions


def _images(nodes: list[Node], files: Files) -> list[Image]:
    images = [files.image(node) for node in nodes]
    placed = [(image, node) for image, node in zip(images, nodes, strict=True) if image.size]
    for (low, other), (high, node) in pairwise(sorted(placed, key=lambda each: each[0].addr)):
        if high.addr < low.span.stop:
            node.refuse(f"it overlaps {other.path} at {high.addr:#x}; give each its own 'addr'")
    return images


def _buffer(node: Node | None) -> range:
    if node is None:
        return range(0)
    keys = node.members("addr", "size")
    return memory_span(node, keys["addr"].number(), keys["size"].number())


def _completion(node: Node) -> dict[str, Status | int]:
    keys = node.members(optional=("status", *_RECORD_FIELDS))
    found: dict[str, Status | int] = {"status": Status.OK}
    for name, value in keys.items():
        if name != "status":
            most = RECORD[name].max
            found[name] = value.flag() if most == 1 else value.number(0, most)
        elif isinstance(value.value, Status):
            found[name] = value.value
        else:
            found[name] = value.parsed(partial(choose, "status", choices=_STATUSES))
    return found


def _pairs(node: Node, ranks: int) -> list[Pair]:
    pairs, taken, on_nic = [], dict[End, str](), Counter[tuple[int, int]]()
    for item in node.items():
        keys = item.members("ranks", "numbers", optional=("nic",))
        nic = keys["nic"].number(0, FULL.nics - 1) if "nic" in keys else 0
        a, b = ends = [
            End(rank.number(0, ranks - 1), qp.number(0, FULL.qps - 1))
            for rank, qp in zip(keys["ranks"].items(2, 2), keys["numbers"].items(2, 2), strict=True)
        ]
        for end in ends:
            if end in taken:
                item.refuse(f"QP {end.qp} of rank {end.rank} is already an end of {taken[end]}")
            taken[end] = item.path
            on_nic[end.rank, nic] += 1
            if on_nic[end.rank, nic] > FULL.qps_per_nic:
                item.refuse(f"NIC {nic} of rank {end.rank} has only {FULL.qps_per_nic} QPs")
        pairs.append(Pair(a, b, nic))
    return pairs
