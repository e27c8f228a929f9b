"""`--fault`, and the commands and the Python of docs/faults.md."""

import re
from pathlib import Path

import pytest

from msgengine.sw.faults import PORTS, Kind

PAGE = (Path(__file__).parents[3] / "docs/faults.md").read_text()


def test_the_commands_of_the_page(cli):
    (status, out, _), failed = map(cli, re.findall(r"^\$ msgengine (.*)", PAGE, re.MULTILINE))
    assert status == 0
    assert re.search(r"faults +loss:rate=0.02 struck [1-9].*slow_rank:rank=1,rate=0.9 struck", out)
    assert failed[0] == 1
    assert re.match(r"error: rank 2, engine \d, subgraph \d, WQE 0: FETCH_ERROR", failed[2])


def test_the_python_of_the_page(capsys):
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), {})
    assert capsys.readouterr().out.startswith("rank 1, NIC 2 is dead, or its link is. Its conn")


def test_the_page_has_every_kind_and_port():
    names = [*Kind, *(port for ports in PORTS.values() for port in ports)]
    assert [name for name in names if f"`{name}`" not in PAGE] == []


def test_exec(cli):
    assert cli("compile all_gather --ranks 2 --size 256K --sim reference -o job")[0] == 0
    status, out, _ = cli("exec job --sim reference --fault corruption:rate=0.1 --json")
    ((fault, strikes),) = (each.values() for each in out["faults"])
    assert (status, fault) == (0, "corruption:rate=0.1")
    assert strikes > 0
    status, _, err = cli("exec job --sim reference --fault short_recv:rank=1")
    assert status == 1
    assert "_LENGTH" in err


def test_perf(cli):
    status, out, _ = cli("perf all_gather -g 2 --engines 1 --size 256K --fault loss:rate=0.05")
    assert status == 0
    assert "# Injected: loss:rate=0.05" in out


@pytest.mark.parametrize(
    ("fault", "message"),
    [("reset:rank=9", "fault 'reset:rank=9': rank must be"), ("reset:rank=0", "cannot inject")],
)
def test_mistakes(cli, fault, message):
    status, out, err = cli(f"run barrier --sim reference --fault {fault}")
    assert (status, out) == (2, "")
    assert message in err
