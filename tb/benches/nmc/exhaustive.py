"""The shipped lanes' sums on every pair of narrow floats, and on millions of wide ones."""

import subprocess
from pathlib import Path

from msgengine.hw.abi.wqe import ELEMENT_BYTES, FLOAT_TYPES, DataType, Operator
from msgengine.tb.benches.nmc.harness import NMC
from msgengine.tb.benches.nmc.values import field_bits
from msgengine.tb.testkit import HostRun, host_case

_WIDE_PAIRS = 10 << 20
_SHARDS = 32
_BANKS = {8: ["double"], 4: ["upper"], 2: ["upper", "lower"], 1: ["upper", "lower"]}
"""The banks that add elements of each size."""


def lane_files(dtype: DataType) -> dict[str, str]:
    """The Verilog of each lane that adds `dtype`, by module name, as `msgengine rtl` writes it."""
    names = [f"{NMC.top}_{bank}_lane" for bank in _BANKS[ELEMENT_BYTES[dtype]]]
    files = NMC.files()
    return {name: files[f"{name}.v"] for name in names}


def checker(dtype: DataType, lanes: dict[str, str]) -> Path:
    """`pairs.cpp` around `lanes`, whose controls are held at a two-source sum of `dtype`."""
    # Listing the cases should not have to import Amaranth.
    from msgengine.hw.nmc.lane import RESULT_LATENCY, TOTAL_LATENCY
    from msgengine.hw.nmc.operation import CONTROL
    from msgengine.tb.build.bit_parallel import compile_program

    control = CONTROL.const({"valid": 1, "dtype": dtype, "tail_op": Operator.SUM}).as_bits()
    tied: dict[str, int | str] = dict.fromkeys(("entering", "joining", "leaving"), control)
    tied |= {"live": 1, "head_clk": 0, "product_clk": 0, "small_clk": "clk"}
    exponent, fraction = field_bits(dtype)
    defines = {
        "EXPONENT": exponent,
        "FRACTION": fraction,
        "HAS_INFINITY": int(dtype is not DataType.FLOAT8_E4M3FN),
        "TOTAL_LATENCY": TOTAL_LATENCY,
        "RESULT_LATENCY": RESULT_LATENCY,
    }
    main = Path(__file__).with_name("pairs.cpp").read_text()
    return compile_program(dtype.name.lower(), lanes, tied, main, defines)


def check_pairs(program: Path, pairs: int, seed: int) -> int:
    """Run the shards that an unfinished run has not passed yet. Returns the pairs checked now."""
    checked, size = 0, pairs // _SHARDS
    stamps = [program.with_name(f"passed-{pairs}-{seed}-{shard}") for shard in range(_SHARDS)]
    for shard, stamp in enumerate(stamps):
        if not stamp.exists():
            arguments = map(str, (shard * size, size, seed + shard))
            done = subprocess.run([program, *arguments], capture_output=True, text=True)
            assert (done.returncode, done.stdout) == (0, f"{size}\n"), done.stdout or done
            stamp.touch()
            checked += size
    for stamp in stamps:
        stamp.unlink(missing_ok=True)
    return checked


@host_case(each=FLOAT_TYPES, long=True, skip_icarus="it uses neither simulator", timeout_s=3600)
def lane_sums(run: HostRun, dtype: DataType) -> None:
    """All pairs of up to 16 bits, or ten million directed and random ones, with their flags."""
    bits = 8 * ELEMENT_BYTES[dtype]
    pairs = 1 << 2 * bits if bits <= 16 else _WIDE_PAIRS
    checked = check_pairs(checker(dtype, lane_files(dtype)), pairs, run.random.getrandbits(32))
    run.report("pairs", pairs)
    run.report("pairs_passed_earlier", pairs - checked)
