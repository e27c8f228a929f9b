"""`msgengine compile`, `exec` and `verify`, as a script uses them."""

import json
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

from msgengine.tb.cli.main import app


def test_compile_has_the_options_of_run():
    run, compile_ = (
        {
            parameter.opts[0]
            for parameter in get_command(app).commands[name].params
            if getattr(parameter, "rich_help_panel", None) != "Debugging"
        }
        for name in ("run", "compile")
    )
    assert compile_ == run - {"--fault"} | {"--data"}


def test_from_files_to_files(cli):
    arrays = np.arange(18, dtype=np.int32).reshape(3, 6)
    for rank, array in enumerate(arrays):
        np.save(f"{rank}.npy", array)
    assert cli("compile ReduceScatter --input 0.npy 1.npy 2.npy --op max -o a/job")[0] == 0
    assert "REDUCE" in Path("a/job/rank2/listing.txt").read_text()
    status, report, _ = cli("verify a/job --json")
    assert (status, report["ok"], report["problems"]) == (0, True, [])
    status, report, _ = cli("exec a/job/job.json --sim reference --output out --json")
    assert (status, report["ranks"], report["compared_bytes"], report["cycles"]) == (0, 3, 24, None)
    outputs = [np.load(f"out/rank{rank}.npy").tolist() for rank in range(3)]
    assert outputs == [[12, 13], [14, 15], [16, 17]]


@pytest.mark.parametrize("mode", ["", "--doorbell classic"])
def test_a_job_takes_the_cycles_that_run_takes(cli, mode):
    options = f"all_reduce --ranks 3 --size 1K --sim verilator {mode}"
    status, _, err = cli(f"compile {options} -o job")
    assert (status, f"give {mode} to exec" in err) == (0, bool(mode))
    (status, job, _), (_, run, _) = cli(f"exec job {mode} --json"), cli(f"run {options} --json")
    assert (status, job["sim"], job["cycles"]) == (0, "verilator", run["cycles"])


def test_a_job_for_a_rack_runs_on_the_small_topology(cli):
    cli("compile all_gather --group 3,0 --size 32K --sim reference -o job")
    status, report, _ = cli("exec job --json")
    assert (status, report["compared_bytes"], report["topology"]["nics"]) == (0, 65536, 2)
    assert cli("verify job")[0] == 0


def test_a_wrong_job_exits_with_1(cli):
    cli("compile send_recv --ranks 2 --size 64 --dtype uint8 -o job")
    for path in Path("job").glob("rank*/subgraph0.bin"):
        path.write_bytes(b"\x01\x01" + bytes(62))  # a NOP
    status, out, err = cli("exec job --sim reference")
    assert (status, "WRONG" in out) == (1, True)
    assert err.startswith("error: rank 0, address 0x80: expected ")
    status, report, _ = cli("verify job --json")
    assert (status, {problem["kind"] for problem in report["problems"]}) == (1, {"wrong_result"})


def test_a_large_job_has_no_data_and_says_so(cli):
    status, out, _ = cli("compile all_reduce --ranks 2 --size 9G --engines 1 --sim icarus -o job")
    assert (status, "--data adds them" in out) == (0, True)
    assert json.loads(Path("job/job.json").read_text())["engines"] == 1
    assert cli("verify job")[0] == 0
    assert cli("exec job")[0] == 2


def test_the_least_job(cli):
    Path("wqes.txt").write_text("COPY dst=0x100 src=1 length=2")
    Path("memory.bin").write_bytes(b"abc")
    status, out, _ = cli("exec . --sim reference -o out")
    assert (status, "NOT CHECKED" in out) == (0, True)
    assert Path("out/rank0_0x100.bin").read_bytes() == b"bc"
    assert "NOT CHECKED" in cli("verify .")[1]


def test_another_jobs_outputs_do_not_pass_for_results(cli):
    cli("compile all_reduce --ranks 2 --size 16 -o job")
    Path("wqes.txt").write_text("COPY dst=0x100 src=1 length=2")
    for job, out in 2 * [(".", "bytes"), ("job", "arrays")]:
        assert cli(f"exec {job} --sim reference -o {out}")[0] == 0
    Path("wqes.txt").write_text("COPY dst=0x200 src=1 length=2")
    for out, stale in (("bytes", "rank0_0x100.bin"), ("arrays", "rank0.npy")):
        status, _, err = cli(f"exec . --sim reference -o {out}")
        assert (status, Path(out, stale).exists()) == (0, True)
        assert err.startswith(f"warning: {out}/{stale} ")


@pytest.mark.parametrize(
    "line",
    [
        "exec absent",
        "verify absent.xml",
        "verify .",
        "compile all_reduce --size 3 -o job",
        "compile all_reduce --doorbell loud -o job",
    ],
)
def test_bad_input_exits_with_2(cli, line):
    status, out, err = cli(line)
    assert (status, out, err.count("\n"), list(Path().iterdir())) == (2, "", 1, [])
