"""The exports compile, and put each field where the JSON says, which literal bytes pin."""

import json
import pkgutil
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import pytest

from msgengine import wqe
from msgengine.hw import abi
from msgengine.hw.abi.format import Code, Format
from msgengine.tb.build.tools import require

ROOT = Path(__file__).resolve().parents[3]
LAYOUT = json.loads(wqe.export("json"))
REGISTERS = {
    f"{block}_{name}": {"bits": 64, **register}
    for block, registers in LAYOUT["registers"].items()
    for name, register in registers.items()
}
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wconversion", "-Wshadow"]
COMPILERS = {"C11": ["cc", "-std=c11"], "C++17": ["c++", "-x", "c++", "-std=c++17"]}
PRELUDE = r"""
#include "msgengine.h"
#include "msgengine.h"
#include <stdio.h>
#include <string.h>
#define SHOW(p) for (unsigned i = 64; i-- > 0;) printf("%02x", i < sizeof p ? p.bytes[i] : 0)
"""


def ones(field):
    return (1 << field["width"]) - 1


@pytest.fixture
def run_c(tmp_path):
    def run_c(statements, language="C11", prelude=PRELUDE):
        compiler = COMPILERS[language]
        if not shutil.which(compiler[0]):
            pytest.skip(f"{compiler[0]} is not installed")
        (tmp_path / "msgengine.h").write_text(wqe.export("c"))
        (tmp_path / "main.c").write_text(
            "\n".join([prelude, "int main(void) {", *statements, "}\n"])
        )
        subprocess.run([*compiler, *STRICT, "main.c", "-o", "main"], cwd=tmp_path, check=True)
        return subprocess.run([tmp_path / "main"], cwd=tmp_path, capture_output=True, text=True)

    return run_c


def c_cases():
    """A statement that sets one field to all ones, and the word that must come of it."""
    formats = [("wqe", name, {"bits": 512, **each}) for name, each in LAYOUT["opcodes"].items()]
    formats += [(name, None, each) for name, each in (LAYOUT["structures"] | REGISTERS).items()]
    for name, opcode, format in formats:
        for field in format["fields"]:
            kind, value = f"msgengine_{name}", f"{ones(field):#x}u"
            setter, getter = (f"{kind}_{verb}_{field['name']}" for verb in ("set", "get"))
            word = ones(field) << field["lsb"]
            if format["bits"] <= 64:
                start, argument, show = "uint64_t p = 0", "p", 'printf("%llx", (long long)p)'
            else:
                start = f"{kind} p; memset(&p, 0xa5, sizeof p); {kind}_init(&p"
                start += f", MSGENGINE_OPCODE_{opcode})" if opcode else ")"
                argument, show = "&p", "SHOW(p)"
                has_version = any(each["name"] == "version" for each in format["fields"])
                word |= format.get("value", 0) | has_version << 8
            check = f"if ({getter}({argument}) != {value}) return 1"
            yield f'{{ {start}; {setter}(&p, {value}); {check}; {show}; puts(""); }}', word


@pytest.mark.parametrize("language", COMPILERS)
def test_c_accessors(run_c, language):
    statements, words = map(list, zip(*c_cases(), strict=True))
    for name, register in REGISTERS.items():
        macro = f"MSGENGINE_{name.upper()}_ADDRESS{'(1 + 2)' if register['per'] else ''}"
        statements.append(f'printf("%x\\n", {macro});')
        words.append(register["offset"] + (24 if register["per"] else 0))
    for name, codes in LAYOUT["enumerations"].items():
        for code, facts in codes.items():
            named = f"msgengine_{name}_name({facts['value']})"
            statements.append(f'if (strcmp({named}, "{code}")) return 1;')
    result = run_c(statements, language)
    assert result.returncode == 0
    assert [int(line, 16) for line in result.stdout.split()] == words


@pytest.mark.parametrize(
    ("call", "message", "unchecked"),
    [
        ("set_dst(&p, 0x7ffc00000000)", "does not fit", "fc00000000" + "00" * 14 + "0120"),
        ("set_length(&p, 4)", "this opcode has no length", "04" + "00" * 6 + "0120"),
    ],
)
def test_c_setters_check(run_c, call, message, unchecked):
    statements = ["msgengine_wqe p; msgengine_wqe_init(&p, 0x20);", f"msgengine_wqe_{call};"]
    result = run_c([*statements, "SHOW(p);"])
    assert result.returncode and message in result.stderr
    result = run_c([*statements, "SHOW(p);"], prelude="#define NDEBUG" + PRELUDE)
    assert int(result.stdout, 16) == int(unchecked, 16)


def test_c_header_needs_no_library(run_c):
    prelude = '#define MSGENGINE_CHECK(condition) ((void)0)\n#include "msgengine.h"'
    prelude += "\n#if defined assert || defined EOF\n#error\n#endif"
    assert run_c(["return 0;"], prelude=prelude).returncode == 0


def systemverilog_bench():
    """A module that prints each struct with one member all ones, and those words."""
    formats = {f"wqe_{name.lower()}": each for name, each in LAYOUT["opcodes"].items()}
    formats |= LAYOUT["structures"] | REGISTERS
    declarations, statements, words = [], [], []
    for name, format in formats.items():
        declarations.append(f"{name}_t my_{name};")
        statements.append(f'$display("%h", $bits(my_{name}));')
        words.append(format.get("bits", 512))
        for field in format["fields"]:
            member = field["name"] + "_" * (field["name"] in ("context", "sequence"))
            statements.append(f"my_{name} = '0; my_{name}.{member} = '1;")
            statements.append(f'$display("%h", my_{name});')
            words.append(ones(field) << field["lsb"])
    constants = {f"{name}_address": each["offset"] for name, each in REGISTERS.items()}
    for name, codes in LAYOUT["enumerations"].items():
        constants |= {f"{name}_{code}": facts["value"] for code, facts in codes.items()}
    statements += [f'$display("%h", {name.upper()});' for name in constants]
    head = ["module bench;", "import msgengine_pkg::*;", *declarations, "initial begin"]
    return "\n".join([*head, *statements, "end", "endmodule\n"]), [*words, *constants.values()]


def test_systemverilog(tmp_path):
    bench, words = systemverilog_bench()
    (tmp_path / "msgengine_pkg.sv").write_text(wqe.export("systemverilog"))
    (tmp_path / "bench.sv").write_text(bench)
    sources = ["msgengine_pkg.sv", "bench.sv"]
    verilator, icarus = require("verilator"), require("icarus")
    verilator.run([verilator.path, "--lint-only", "-Wall", *sources], tmp_path)
    icarus.run([icarus.path, "-g2012", "-Wall", "-o", "bench.vvp", *sources], tmp_path)
    printed = icarus.run([icarus.path.with_name("vvp"), "bench.vvp"], tmp_path)
    assert [int(line, 16) for line in printed.split()] == words


def test_the_format_reference_is_current():
    cure = "run: msgengine wqe export --format markdown > docs/formats.md"
    assert (ROOT / "docs/formats.md").read_text(encoding="utf-8") == wqe.export("markdown"), cure


def test_all_of_the_abi_is_exported():
    markdown, layout = wqe.export("markdown"), wqe.export("json")
    names = [module.name for module in pkgutil.iter_modules(abi.__path__, f"{abi.__name__}.")]
    for value in (value for name in names for value in vars(import_module(name)).values()):
        if isinstance(value, Format):
            parts = value.fields
        elif isinstance(value, type) and issubclass(value, Code):
            parts = list(value)
        else:
            continue
        for part in parts:
            assert f"`{part.name}`" in markdown and part.description in markdown
            assert json.dumps(part.description) in layout
