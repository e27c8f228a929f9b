"""A history as a timeline in the Trace Event format, which ui.perfetto.dev opens."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from msgengine.hw.abi.wqe import NMC_OPCODES, Opcode
from msgengine.sw.debug.history import History, Span
from msgengine.sw.debug.work import Wqe
from msgengine.sw.outfile import write_file
from msgengine.sw.wqe.fields import FIELDS, show

VERSION = 1

Json = dict[str, Any]
_Track = tuple[int, tuple[int, ...], str]  # rank, place among its tracks, name


@dataclass(frozen=True)
class _Slice:
    name: str
    category: str
    span: Span
    args: Json
    transfer: Wqe | None = None


def write_trace(path: Path, history: History, clock_ghz: float, sim: str) -> None:
    """Replace the file in one step."""
    about = {"version": VERSION, "sim": sim, "clock_ghz": clock_ghz}
    events = ",\n".join(json.dumps(event) for event in _events(history, clock_ghz))
    head = f'{{"displayTimeUnit": "ns", "otherData": {json.dumps(about)}, "traceEvents": ['
    write_file(path, f"{head}\n{events}\n]}}\n".encode())


def _events(history: History, clock_ghz: float) -> Iterator[Json]:
    tracks = defaultdict[_Track, list[_Slice]](list)
    for track, each in _slices(history):
        tracks[track].append(each)
    # Viewers take a thread whose number is also that of a process for its main thread.
    threads = count(1 + max((rank + 1 for rank, _, _ in tracks), default=0))
    starts: dict[Wqe, Json] = {}
    for rank in sorted({rank for rank, _, _ in tracks}):
        yield from _naming("process", {"pid": rank + 1}, f"rank {rank}", rank)
    for (rank, _, name), slices in sorted(tracks.items()):
        for number, row in enumerate(_rows(slices, clock_ghz)):
            where = {"pid": rank + 1, "tid": next(threads)}
            yield from _naming("thread", where, name + f" +{number}" * bool(number), where["tid"])
            for each, first_ns, last_ns in row:
                start = {**where, "ts": first_ns / 1000}
                what = {"name": each.name, "cat": each.category, "args": each.args}
                yield {"ph": "X", **start, "dur": (last_ns - first_ns) / 1000, **what}
                if each.transfer:
                    starts[each.transfer] = start
    for number, (wqe, start) in enumerate(starts.items(), 1):
        if wqe.opcode != Opcode.RECV and (recv := history.partners.get(wqe)) in starts:
            arrow = {"name": "message", "cat": "message", "id": number}
            yield {"ph": "s", **start, **arrow}
            yield {"ph": "f", "bp": "e", **starts[recv], **arrow}


def _naming(kind: str, where: Json, name: str, place: int) -> Iterator[Json]:
    yield {"ph": "M", **where, "name": f"{kind}_name", "args": {"name": name}}
    yield {"ph": "M", **where, "name": f"{kind}_sort_index", "args": {"sort_index": place}}


def _rows(slices: list[_Slice], clock_ghz: float) -> list[list[tuple[_Slice, int, int]]]:
    """Slices of one row may not overlap, in the whole nanoseconds that viewers keep."""
    rows: list[list[tuple[_Slice, int, int]]] = []
    for each in sorted(slices, key=lambda each: each.span):
        first, last = (round(cycle / clock_ghz) for cycle in each.span)
        gap = bool(each.transfer)  # so that an arrow's end lies in only one slice
        row = next((row for row in rows if row[-1][2] + gap <= first), None)
        if row is None:
            rows.append(row := [])
        row.append((each, first, max(last, first + 1)))
    return rows


def _slices(history: History) -> Iterator[tuple[_Track, _Slice]]:
    for record in history.records:
        span, args = Span(record.start_cycle, record.end_cycle), {"status": record.status.name}
        yield (record.rank, (0,), "dispatcher"), _Slice("packet", "packet", span, args)
    for subgraph, span in history.subgraphs.items():
        track = subgraph.rank, (1, subgraph.engine, 0), f"engine {subgraph.engine} subgraphs"
        args = {"context": str(subgraph.context), "wqe_addr": f"{subgraph.addr:#x}"}
        yield track, _Slice(f"subgraph {subgraph.number}", "subgraph", span, args)
    nmc_free: dict[tuple[int, int], int] = {}
    for wqe in history.wqes:
        rank, engine, name = wqe.rank, wqe.subgraph.engine, f"{wqe.name} {wqe.index}"
        span = Span(wqe.issued or 0, wqe.completed or history.subgraphs[wqe.subgraph].last)
        yield (rank, (1, engine, 1), f"engine {engine}"), _Slice(name, "wqe", span, _args(wqe))
        if wqe.opcode in NMC_OPCODES:  # which the NMC completes in order
            oldest = Span(max(span.first, nmc_free.get((rank, engine), 0)), span.last)
            nmc_free[rank, engine] = span.last
            yield (rank, (1, engine, 2), f"NMC {engine}"), _Slice(name, "nmc", oldest, _args(wqe))
        if wqe in history.transfers:
            nic, taken = history.transfers[wqe]
            yield (rank, (2, nic), f"NIC {nic}"), _Slice(name, "nic", taken, _args(wqe), wqe)


def _args(wqe: Wqe) -> Json:
    subgraph = wqe.subgraph
    return {
        "rank": wqe.rank,
        "engine": subgraph.engine,
        "context": subgraph.context,
        "subgraph": subgraph.number,
        "index": wqe.index,
        "issue_cycle": wqe.issued,
        "completion_cycle": wqe.completed,
        "status": wqe.status.name if wqe.status is not None else None,
        "fields": {name: show(FIELDS[name], value) for name, value in wqe.fields.items()},
    }
