"""Fixtures for users' own test suites.

pytest loads this wherever msgengine is installed, so it imports nothing until a fixture is used.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

import msgengine

if TYPE_CHECKING:
    from msgengine.sw.job.reader import JobLike
    from msgengine.wqe import CheckReport


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("msgengine").addoption(
        "--msgengine-sim",
        default="verilator",
        metavar="NAME",
        help="simulator of the msgengine fixtures (default: verilator)",
    )


@pytest.fixture(scope="session")
def msgengine_sim(pytestconfig: pytest.Config) -> str:
    """The simulator's name, from --msgengine-sim. Override it to run each test on several."""
    return str(pytestconfig.getoption("--msgengine-sim"))


@pytest.fixture
def msgengine_check(msgengine_sim: str) -> Callable[..., "CheckReport"]:
    """Checks WQEs as `msgengine.wqe.check` does, and fails the test unless all are as meant."""

    def check(*arguments: Any, **options: Any) -> "CheckReport":
        __tracebackhide__ = True
        from msgengine import wqe

        report = wqe.check(*arguments, **{"sim": msgengine_sim, **options})
        if not report.ok:
            pytest.fail(str(report))
        return report

    return check


@pytest.fixture
def msgengine_exec(msgengine_sim: str) -> Callable[..., "msgengine.JobResult"]:
    """Runs a job as `msgengine.exec_job` does, and fails the test on any mismatch."""

    def run(job: "JobLike", **options: Any) -> "msgengine.JobResult":
        __tracebackhide__ = True
        result = msgengine.exec_job(job, **{"sim": msgengine_sim, **options})
        if not result.ok:
            pytest.fail("\n".join([*map(str, result.mismatches), str(result)]))
        return result

    return run
