"""Where the runner's waves go."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from msgengine.sw.errors import ToolError
from msgengine.sw.waves import Waves
from msgengine.tb.build import Build, Design, Dump, dump
from msgengine.tb.runner.result import Result


@dataclass(frozen=True)
class Tracing:
    """Each case gets a folder below `folder`, which holds all that GTKWave needs."""

    folder: Path
    window: Dump

    @classmethod
    def into(cls, folder: Path) -> "Tracing":
        """The environment may choose cycles. A host case reads its ranks and engines there too."""
        waves = Waves.from_environment(folder.with_suffix(".fst"))
        assert waves
        return cls(folder, Dump({}, waves.first_cycle, waves.last_cycle))

    def dump(self, design: Design) -> Dump:
        """All of a block."""
        return replace(self.window, scopes={design.top: design})

    def fresh_file(self, sim: str, name: str) -> Path:
        """The dump's place, in an empty folder."""
        folder = self.folder / sim / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder / "waves.fst"


def collect(file: Path, folder: Path, built: Build | None, result: Result) -> Path | None:
    """The save file of a case that ran in `folder`. A host case has written its own."""
    if built and (folder / dump.FILE).exists():
        # Loaded late, as it takes Amaranth with it.
        from msgengine.tb.waves.delivery import warn_of
        from msgengine.tb.waves.save_file import write_block_save_file

        shutil.move(folder / dump.FILE, file)
        try:
            warn_of(write_block_save_file(file, built.top, result.cycle if result.bad else None))
        except ToolError:  # a simulator that is killed leaves half a dump
            file.unlink()
    save_file = file.with_suffix(".gtkw")
    return save_file if save_file.exists() else None
