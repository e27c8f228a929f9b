"""Writes `NAME.gtkw` and the folder `NAME.filters` beside `NAME.fst`.

GTKWave finds the dump and the filters relative to the save file, so all three can move together.
"""

import io
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from enum import Enum
from itertools import groupby
from pathlib import Path
from typing import Any

from vcd.gtkw import GTKWColor, GTKWFlag, GTKWSave

from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import Stall
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL
from msgengine.sw.outfile import write_file
from msgengine.sw.waves import Top
from msgengine.tb.waves import views
from msgengine.tb.waves.markers import Story, find_story
from msgengine.tb.waves.reader import DumpReader
from msgengine.tb.waves.views import Group, Rows, Trace

_WINDOW_PIXELS = (1600, 1080)
_NAME_PIXELS = 330
_WAVE_PIXELS = 1150
_PIXELS_PER_ZOOM_STEP = 200
_LEAST_CYCLES = 40
_COLOURS: dict[type[Enum] | None, GTKWColor] = {None: GTKWColor.normal, Stall: GTKWColor.orange}
_DOT = "\N{ONE DOT LEADER}"  # GTKWave would cut a label at its last full stop
_ERROR_BACKGROUND = "?DarkRed?"

_SYSTEM_VIEWS = {
    Target.DISPATCHER: views.dispatcher(FULL.streams),
    Target.ENGINE: views.engine(FULL.contexts, whole=True),
    Target.NIC: views.doorbell(),
}
_BLOCK_VIEWS = {
    "msgengine_engine_control": views.engine(FULL.contexts, whole=False),
    "msgengine_engine": _SYSTEM_VIEWS[Target.ENGINE],
    "msgengine_dispatcher": _SYSTEM_VIEWS[Target.DISPATCHER],
    "msgengine_doorbell": _SYSTEM_VIEWS[Target.NIC],
    "msgengine_decoder": views.decoder(),
    "msgengine_nmc": views.nmc(),
}
"""By how the top module's name starts, since benches add a suffix for each configuration."""


def write_save_file(file: Path, scopes: Mapping[Top, str]) -> list[str]:
    """For a cluster. `scopes` has the path of each dumped top's module, as in `rank0.engine1`.

    Returns the signals of the view that the dump lacks, which are left out.
    """
    dump = DumpReader(file)
    story = find_story(dump, {scope: _SYSTEM_VIEWS[top.block] for top, scope in scopes.items()})
    troubled = [top.rank for top, scope in scopes.items() if scope == story.troubled_scope]
    shown = min(troubled or [top.rank for top in scopes])
    rows: list[Trace | Group] = []
    for rank, tops in groupby(sorted(scopes), key=lambda top: top.rank):
        groups = _rank_groups(dump, {top: scopes[top] for top in tops})
        rows.append(Group(f"rank {rank}", groups, closed=rank != shown))
    return _SaveFile(file, dump).write(rows, story)


def write_block_save_file(file: Path, top: str, failed_at: int | None = None) -> list[str]:
    """For the module `top` alone: its own view if it has one, then all its ports."""
    dump = DumpReader(file)
    view = next((view for name, view in _BLOCK_VIEWS.items() if top.startswith(name)), None)
    ports: list[Trace | Group] = [
        Trace(top, name) for name in dump.signals_of(top) if not re.search("^_|__|^clk$", name)
    ]
    groups = [_moved(group, top) for group in view.groups] if view else []
    rows: Rows = [
        Trace(top, "clk"),
        *(Group(group.title, [*group.rows, *group.details]) for group in groups),
        Group("top level", ports, closed=view is not None),
    ]
    return _SaveFile(file, dump).write(rows, find_story(dump, {top: view}), failed_at)


def _rank_groups(dump: DumpReader, scopes: Mapping[Top, str]) -> Rows:
    """Dispatcher, engines, doorbell units, and back to the engines for the completions.

    Of each kind of block, the groups of the first one that had work are open.
    """

    def is_idle(top: Top) -> bool:
        return not dump.raised(f"{scopes[top]}.{_SYSTEM_VIEWS[top.block].launch.path}")

    shown = {top.block: top for top in sorted(scopes, key=is_idle)[::-1]}
    groups = []
    for top, scope in scopes.items():
        owner = {Target.ENGINE: f"engine {top.unit} ", Target.NIC: f"NIC {top.unit} "}
        first = top == shown[top.block]
        groups += [
            replace(
                _moved(each, scope), title=owner.get(top.block, "") + each.title, closed=not first
            )
            for each in _SYSTEM_VIEWS[top.block].groups
        ]
    groups.sort(key=lambda group: group.title.endswith("completions"))
    details = [Group(group.title, group.details, closed=True) for group in groups]
    return [*groups, Group("details", details, closed=True)]


def _moved(group: Group, scope: str) -> Group:
    def move(row: Trace | Group) -> Trace | Group:
        if isinstance(row, Group):
            return _moved(row, scope)
        return replace(row, module=f"{scope}.{row.module}".removesuffix("."))

    return replace(group, rows=[*map(move, group.rows)], details=[*map(move, group.details)])


class _SaveFile:
    def __init__(self, file: Path, dump: DumpReader) -> None:
        self._file = file.absolute()
        self._dump = dump
        self._text = io.StringIO()
        self._save = GTKWSave(self._text)
        self._filters: dict[Path, str] = {}
        self._missing: list[str] = []

    def write(self, rows: Rows, story: Story, failed_at: int | None = None) -> list[str]:
        path = self._file.with_suffix(".gtkw")
        self._save.dumpfile(str(self._file))
        self._save.savefile(str(path))
        self._save.size(*_WINDOW_PIXELS)
        self._frame(story, failed_at)
        self._save.sst_expanded(False)
        self._save.signals_width(_NAME_PIXELS)
        self._add(rows)
        for name, text in self._filters.items():
            write_file(name, text.encode())
        write_file(path, self._text.getvalue().encode())
        return self._missing

    def _frame(self, story: Story, failed_at: int | None) -> None:
        """Zoom to the work, and put the cursor where there is most to learn."""
        steps = self._dump.steps_per_cycle
        first = story.shown[0]
        last = max(story.shown[1], failed_at or 0, first + _LEAST_CYCLES)
        margin = (last - first) / 25
        per_pixel = (last - first + 2 * margin) * steps / _WAVE_PIXELS
        named = {
            "launch": story.launch,
            "first error": story.first_error,
            "completion": story.completion,
            "failure": failed_at,
        }
        times = {name: round(cycle * steps) for name, cycle in named.items() if cycle is not None}
        hung = story.first_error is not None and story.first_error > last
        cursor = round(last * steps) if hung else times.get("failure", times.get("first error", -1))
        letters = dict(zip("abcd", times, strict=False))
        markers: dict[str, Any] = {letter: times[name] for letter, name in letters.items()}
        self._save.timestart(round(max(0, first - margin) * steps))
        self._save.zoom_markers(
            -math.log2(per_pixel * _PIXELS_PER_ZOOM_STEP),
            cursor,
            **markers,
        )
        for letter, name in letters.items():
            self._text.write(f"[markername] {letter.upper()}{name}\n")

    def _add(self, rows: Rows) -> None:
        for row in rows:
            if isinstance(row, Group):
                with self._save.group(row.title, closed=row.closed):
                    self._add(row.rows)
            elif row.used is None or self._dump.raised(f"{row.module}.{row.used}"):
                self._add_trace(row)

    def _add_trace(self, trace: Trace) -> None:
        if trace.path not in self._dump:
            self._missing.append(trace.path)
            return
        width, codes = self._dump.width(trace.path), trace.codes
        self._save.trace(
            self._dump.gtkwave_name(trace.path),
            alias=trace.label.replace(".", _DOT),
            color=_COLOURS.get(codes, GTKWColor.yellow),
            datafmt="bin" if width == 1 else "hex" if trace.hexadecimal or width > 64 else "dec",
            extraflags=GTKWFlag.popcnt if trace.count_bits else GTKWFlag(0),
            translate_filter_file=str(self._filter(codes)) if codes else None,
        )

    def _filter(self, codes: type[Enum]) -> Path:
        path = self._file.with_suffix(".filters") / f"{codes.__name__}.txt"
        self._filters[path] = "".join(
            f"{code.value} {_ERROR_BACKGROUND if codes is Status and code.value else ''}{name}\n"
            for name, code in codes.__members__.items()
        )
        return path
