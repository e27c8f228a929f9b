"""The decoders that `--sim` names."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL
from msgengine.sw.errors import ToolError, UsageError
from msgengine.sw.names import choose
from msgengine.sw.wqe import legality
from msgengine.sw.wqe.check import Decoder, Reading
from msgengine.tb.build import SIMULATORS, Build, block, build, launch
from msgengine.tb.decoding import ANSWERS, QUESTIONS

PROBE = block("decoder_probe", "msgengine.hw.engine.decoder_probe:DecoderProbe", FULL)

_DRIVER = "msgengine.tb.decoding.cocotb_driver"
_LEAST_TIMEOUT_S = 300


class ReferenceDecoder:
    name = "reference"

    def read(self, wqes: Sequence[tuple[int, int]]) -> list[Reading]:
        return [Reading(legality.check(word, at), legality.decode(word)) for word, at in wqes]


class RtlDecoder:
    """Builds the decoder alone if need be, and starts a simulator for each call."""

    def __init__(self, name: str) -> None:
        self.name = name

    def read(self, wqes: Sequence[tuple[int, int]]) -> list[Reading]:
        built = build(PROBE, self.name)
        with tempfile.TemporaryDirectory(prefix="msgengine-decoder-") as scratch:
            folder = Path(scratch)
            (folder / QUESTIONS).write_text(json.dumps(wqes))
            ending = _wait(launch(built, _DRIVER, folder), len(wqes))
            if ending or not (folder / ANSWERS).exists():
                log = shutil.copy(folder / Build.LOG, tempfile.mkdtemp(prefix="msgengine-"))
                raise ToolError(f"{self.name} {ending or 'gave no verdicts'}\nIts log is {log}")
            answers = json.loads((folder / ANSWERS).read_text())
        return [Reading(Status(status), fields) for status, fields in answers]


def _wait(process: subprocess.Popen[bytes], wqes: int) -> str | None:
    """What went wrong with the simulator, if anything. It has ended when this returns."""
    try:
        status = process.wait(_LEAST_TIMEOUT_S + wqes / 10)
    except subprocess.TimeoutExpired:
        return "stopped advancing"
    finally:
        process.kill()
        process.wait()
    return f"ended with status {status}" if status else None


def decoder_named(sim: str) -> Decoder:
    decoders: dict[str, Decoder] = {name: RtlDecoder(name) for name in SIMULATORS}
    decoders["reference"] = ReferenceDecoder()
    if sim == "native":
        raise UsageError(f"native cannot run the decoder alone; choose from {', '.join(decoders)}")
    return choose("simulator", sim, decoders)
