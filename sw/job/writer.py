"""Writing a job's folder."""

import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgengine.hw.abi.status import Status
from msgengine.sw.compiler.program import OPERATOR_NAMES
from msgengine.sw.elements import NUMPY_TYPES
from msgengine.sw.errors import UsageError
from msgengine.sw.job.model import MANIFEST, VERSION, Goal, Image, Job, Rank
from msgengine.sw.outfile import check_output_folder
from msgengine.sw.wqe.files import write_listing

_LISTING = "listing.txt"
_OURS = re.compile(rf"{MANIFEST}|rank\d+(/((subgraph|memory|expected)\d+\.bin|{_LISTING}))?")


def check_job_folder(folder: Path) -> None:
    """A folder is replaced whole, so it must hold nothing that `write_job` did not write."""
    check_output_folder(folder)
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if not _OURS.fullmatch(name) or not (folder / MANIFEST).is_file():
            raise UsageError(f"cannot write to {folder}: it holds {name}; name a new folder")


def write_job(job: Job, folder: Path) -> None:
    """Until the new job is whole, the folder keeps the old one."""
    check_job_folder(folder)
    try:
        place = folder.resolve()
        place.parent.mkdir(parents=True, exist_ok=True)
        inside = place.exists()  # Someone may be in it, so it stays and its contents move.
        with tempfile.TemporaryDirectory(
            dir=place if inside else place.parent, prefix="."
        ) as spare:
            draft = Path(spare, "new")
            draft.mkdir()
            (draft / MANIFEST).write_text(_render(_manifest(job, draft)) + "\n")
            if inside:
                _swap(place, draft)
            else:
                draft.rename(place)
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror or error}") from None


def _swap(folder: Path, draft: Path) -> None:
    """The manifest leaves first and comes last, so a mixture is never taken for a job."""
    for old in [*folder.glob(MANIFEST), *folder.glob("rank*")]:
        old.rename(draft.parent / old.name)
    for new in [*draft.glob("rank*"), draft / MANIFEST]:
        new.rename(folder / new.name)


def _manifest(job: Job, folder: Path) -> dict[str, Any]:
    qps = [{"ranks": [a.rank, b.rank], "numbers": [a.qp, b.qp], "nic": n} for a, b, n in job.qps]
    return _given(
        version=VERSION,
        collective=job.collective and _goal(job.collective, len(job.ranks)),
        engines=job.engines,
        watchdog_log2=job.watchdog_log2,
        ranks=[_rank(rank, folder / f"rank{number}") for number, rank in enumerate(job.ranks)],
        qps=qps,
    )


def _goal(goal: Goal, ranks: int) -> dict[str, Any]:
    op, root = OPERATOR_NAMES[goal.op], goal.root or None
    group = None if list(goal.group) == list(range(ranks)) else list(goal.group)
    dtype, counts = NUMPY_TYPES[goal.dtype].name, [list(row) for row in goal.counts]
    return _given(name=goal.name, dtype=dtype, op=op, root=root, group=group, counts=counts)


def _rank(rank: Rank, folder: Path) -> dict[str, Any]:
    folder.mkdir()

    def save(name: str, data: bytes) -> str:
        (folder / name).write_bytes(data)
        return f"{folder.name}/{name}"

    def images(stem: str, listed: Sequence[Image]) -> list[dict[str, Any]]:
        return [
            _given(
                addr=hex(image.addr),
                file=save(f"{stem}{number}.bin", image.read()),
                dtype=image.dtype and NUMPY_TYPES[image.dtype].name,
            )
            for number, image in enumerate(listed)
        ]

    def buffer(span: range) -> dict[str, Any] | None:
        return {"addr": hex(span.start), "size": len(span)} if span else None

    subgraphs = list(enumerate(rank.subgraphs))
    listings = [f"# subgraph {n}\n{write_listing(wqes)}" for n, wqes in subgraphs if wqes]
    save(_LISTING, "\n".join(listings).encode())
    regions = [
        {"key": each.key, "addr": hex(each.addr), "size": each.length}
        | ({} if each.remote_write else {"remote_write": False})
        for each in rank.regions.values()
    ]
    completion = {
        name: value.name if isinstance(value, Status) else value
        for name, value in rank.completion.items()
    }
    return _given(
        subgraphs=[save(f"subgraph{n}.bin", wqes) if wqes else None for n, wqes in subgraphs],
        regions=regions,
        input=buffer(rank.input),
        output=buffer(rank.output),
        memory=images("memory", rank.memory),
        expected=images("expected", rank.expected),
        completion=completion,
    )


def _given(**members: Any) -> dict[str, Any]:
    return {key: value for key, value in members.items() if value not in (None, [], {})}


def _render(value: Any, margin: str = "") -> str:
    """JSON with whatever fits on one line."""
    flat, inner = json.dumps(value), margin + "  "
    if len(flat) <= 80 or not isinstance(value, dict | list):
        return flat
    if isinstance(value, dict):
        lines = [f'"{key}": {_render(each, inner)}' for key, each in value.items()]
    else:
        lines = [_render(each, inner) for each in value]
    return f"{flat[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{margin}{flat[-1]}"
