"""Whatever goes wrong, each rank that is left gets a clear exception, and nothing stays behind."""

import os
import signal
import socket
import stat
import threading
import time
from datetime import timedelta
from pathlib import Path

import pytest

from msgengine.sw.torch.hub.admission import accept_invitation, start_hub
from msgengine.tb.signoff._ranks import DIED

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
dist = torch.distributed
backend = pytest.importorskip("msgengine.torch")


def error_of(call):
    with pytest.raises(backend.CollectiveError) as raised:
        call()
    assert isinstance(raised.value, dist.DistBackendError)
    return str(raised.value)


def ones(count=4, dtype=torch.float32, **options):
    return torch.ones(count, **options).to(dtype)


MISTAKES = {
    "the collective: rank . has all_reduce, but rank 3 has broadcast": lambda: dist.broadcast(
        ones(), 0
    ),
    "the number of elements: rank . has 4, but rank 3 has 5": lambda: dist.all_reduce(ones(5)),
    "the type: rank . has float32, but rank 3 has int32": lambda: dist.all_reduce(
        ones(4, torch.int32)
    ),
    "the operator: rank . has SUM, but rank 3 has MAX": lambda: dist.all_reduce(
        ones(), dist.ReduceOp.MAX
    ),
    "cannot reduce torch.float8_e5m2fnuz": lambda: dist.all_reduce(ones(4, torch.float8_e5m2fnuz)),
    "torch.int32 takes SUM, .* but not AVG": lambda: dist.all_reduce(
        ones(4, torch.int32), dist.ReduceOp.AVG
    ),
    "must be on the CPU, not on meta": lambda: dist.all_reduce(ones(device="meta")),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_one_ranks_mistake_is_told_to_all_and_the_group_goes_on(rank, message):
    with pytest.raises(backend.CollectiveError, match=message):
        MISTAKES[message]() if rank == 3 else dist.all_reduce(ones())
    dist.all_reduce(tensor := ones())
    assert tensor.tolist() == [4] * 4


def test_splits_roots_and_messages_that_disagree(rank):
    rows = [2, 0, 1, 1] if rank == 3 else [1] * 4
    assert "rank 3 sends 8 bytes to rank 0, which expects 4" in error_of(
        lambda: dist.all_to_all_single(ones(), ones(), [1] * 4, rows)
    )
    assert "disagree on the root" in error_of(lambda: dist.broadcast(ones(), rank // 2))
    call = dist.recv if rank % 2 else dist.send
    assert "number of elements" in error_of(lambda: call(ones(1 + rank), rank ^ 1))


@pytest.mark.parametrize("set_later", [False, True])
def test_a_timeout_says_who_is_missing_and_tells_them_later(rank, set_later):
    group = dist.new_group([0, 1], timeout=timedelta(seconds=20 if set_later else 0.2))
    if rank == 0 and set_later:
        group.set_timeout(timedelta(seconds=0.2))
    if rank == 1:
        dist.recv(ones(), 0)
    if rank < 2:
        message = error_of(lambda: dist.barrier(group))
        assert "Timed out waiting 200ms on rank 0 for rank 1" in message
    if rank == 0:
        dist.send(ones(), 1)


def test_a_failed_gradient_reduction_raises_from_backward(rank):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
    with pytest.raises(RuntimeError, match="ranks disagree on the collective"):
        dist.barrier() if rank == 0 else model(ones(2)).sum().backward()


def hub_of_this_process():
    (hub,) = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    return int(hub)


def has_ended(hub):
    """The hub leads a session, which would hold any process that it started."""
    for _ in range(600):
        states = []
        for path in Path("/proc").glob("[0-9]*/stat"):
            try:
                state, _, _, session = path.read_text().rpartition(")")[2].split()[:4]
            except (OSError, ValueError):
                continue
            states += state * (int(session) == hub)
        if set(states) <= {"Z"}:
            return True
        time.sleep(0.1)
    return False


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The hub's temporary folder. It is too deep for a socket's address."""
    folder = tmp_path / ("deep " * 25 + "folder")
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.mark.parametrize("victim", [0, 2, "hub"])
def test_a_killed_process(job, tmp_path, temporary, victim):
    def run(rank, join):
        join()
        if rank == 0:
            (tmp_path / "hub").write_text(str(hub := hub_of_this_process()))
            for process in (hub, "self"):
                maps = Path(f"/proc/{process}/maps").read_text().splitlines()
                assert not [line for line in maps if line.split()[1] == "rw-s"]
        store = dist.FileStore(str(tmp_path / "joined"), -1)
        store.set(str(rank), "")
        store.wait(["0", "1", "2"])
        if rank == victim:
            os.kill(os.getpid(), signal.SIGKILL)
        if (rank, victim) == (0, "hub"):
            os.kill(hub, signal.SIGKILL)
        started = time.monotonic()
        first = error_of(lambda: dist.recv(ones()) if rank == 1 else dist.all_reduce(ones()))
        return first, error_of(dist.barrier), time.monotonic() - started

    results = job(run, ranks=3)
    cause = "the simulator's process has died" if victim == "hub" else f"rank {victim} has died"
    for rank, result in enumerate(results):
        if rank == victim:
            assert result == DIED
        else:
            assert isinstance(result, tuple), result
            assert cause in result[0] and cause in result[1] and result[2] < 30
    assert has_ended(int((tmp_path / "hub").read_text()))
    assert not list(temporary.iterdir())


def test_a_ranks_forked_child_does_not_hide_its_death(job):
    """A DataLoader's workers are such children."""
    survivor_is_told, tell = os.pipe()

    def run(rank, join):
        join(timeout_s=60, pg_options=backend.Options(sim="reference"))
        if rank == 1:
            if not os.fork():
                os.close(tell)
                os.read(survivor_is_told, 1)
                os._exit(0)
            os.kill(os.getpid(), signal.SIGKILL)
        message = error_of(dist.barrier)
        os.write(tell, b"!")
        return message

    try:
        assert job(run, ranks=2)[0].endswith("rank 1 has died")
    finally:
        os.close(survivor_is_told)
        os.close(tell)


def test_a_death_ends_a_long_simulation(job, tmp_path):
    """This collective would take minutes."""

    def run(rank, join):
        join(pg_options=backend.Options(engines=1))
        if rank == 0:
            (tmp_path / "hub").write_text(str(hub_of_this_process()))
        side = dist.new_group()
        work = dist.all_reduce(ones(1 << 24, torch.bfloat16), dist.ReduceOp.PRODUCT, async_op=True)
        error_of(lambda: dist.broadcast(ones(), rank, side))  # so both calls have arrived
        if rank == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return error_of(work.wait)

    assert job(run, ranks=2) == [DIED, "all_reduce (collective 1 of ranks [0, 1]): rank 0 has died"]
    assert has_ended(int((tmp_path / "hub").read_text()))


SLOW_BUILD = """
import subprocess
from concurrent.futures import ThreadPoolExecutor

with ThreadPoolExecutor() as pool:
    pool.submit(subprocess.run, "sleep 300 & echo $PPID > new; mv new hub; wait", shell=True)
"""


LOST_SIGNAL = """
import signal
from contextlib import suppress
from msgengine.tb.reference.simulation import ReferenceSimulation as Simulation

stop = signal.getsignal(signal.SIGTERM)
send = signal.pthread_kill

def lose_the_first(*_):
    signal.pthread_kill = send

def swallow_the_exit(*_):
    with suppress(SystemExit):
        stop()
"""


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    """Gives the options for a simulator whose module, which the hub imports, has this source."""

    def plug_in(source):
        (tmp_path / "odd.py").write_text(source)
        (package := tmp_path / "odd-1.dist-info").mkdir()
        (package / "METADATA").write_text("Name: odd\n")
        (package / "entry_points.txt").write_text("[msgengine.simulators]\nodd = odd:Simulation\n")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.chdir(tmp_path)
        return backend.Options(sim="odd")

    return plug_in


@pytest.mark.parametrize(
    "mishap",
    ["signal.pthread_kill = lose_the_first", "signal.signal(signal.SIGTERM, swallow_the_exit)"],
)
def test_the_hub_ends_though_its_stop_signal_is_lost(job, plug_in, mishap):
    options = plug_in(LOST_SIGNAL + mishap)

    def run(_, join):
        join(pg_options=options)
        return hub_of_this_process()

    assert has_ended(*job(run, ranks=1))


def test_a_death_ends_a_build_and_its_compilers(job, tmp_path, plug_in):
    options = plug_in(SLOW_BUILD)

    def die_in_the_build():
        while not (tmp_path / "hub").exists():
            time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGKILL)

    def run(rank, join):
        if rank == 1:
            threading.Thread(target=die_in_the_build, daemon=True).start()
        return error_of(lambda: join(pg_options=options))

    assert job(run, ranks=2) == ["start: rank 1 has died", DIED]
    assert has_ended(int((tmp_path / "hub").read_text()))


def test_the_job_outlives_rank_0_and_the_hub_ends_with_the_last_rank(job, tmp_path):
    def run(rank, join):
        join(pg_options=backend.Options(sim="reference"))
        pair = dist.new_group([1, 2])
        if rank == 0:
            hub = hub_of_this_process()
            dist.destroy_process_group()
            return hub
        message = error_of(dist.barrier)
        dist.all_reduce(tensor := ones(1), group=pair)
        return message, tensor.item()

    hub, *others = job(run, ranks=3)
    assert others == [("barrier (collective 1 of ranks [0, 1, 2]): rank 0 has left the job", 2)] * 2
    assert has_ended(hub)


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("MSGENGINE_SIM", "spice", "unknown simulator 'spice'"),
        ("MSGENGINE_ALGORITHM", "rung", "unknown algorithm 'rung'"),
        ("MSGENGINE_TOPOLOGY", "absent.toml", "absent.toml"),
        (
            "MSGENGINE_ENGINES",
            "1{rank}",
            "disagree on the engines: rank 0 has 10, but rank 1 has 11",
        ),
    ],
)
def test_bad_settings_are_refused_on_every_rank(job, variable, value, message):
    def run(rank, join):
        os.environ[variable] = value.format(rank=rank)
        return error_of(join)

    assert [message in str(result) for result in job(run, ranks=2)] == [True, True]


def test_a_job_on_two_hosts_and_a_rank_that_never_comes(job):
    def elsewhere(rank, join):
        socket.gethostname = lambda: f"node{rank}"
        return error_of(join)

    for message in job(elsewhere, ranks=2):
        assert "runs on one host, but rank 0 is on node0" in message
    alone, _ = job(lambda rank, join: rank or error_of(lambda: join(timeout_s=0.2)), ranks=2)
    assert "ranks [1] did not join in 0.2 s" in alone


def sockets_of(process):
    """The flags and the state of each. One that is no Unix socket gives None."""
    rows = map(str.split, Path("/proc/net/unix").read_text().splitlines())
    known = {f"socket:[{row[6]}]": (int(row[3], 16), int(row[5])) for row in list(rows)[1:]}
    files = [each.readlink() for each in Path(f"/proc/{process}/fd").iterdir() if each.exists()]
    return {name: known.get(name) for name in map(str, files) if name.startswith("socket:")}


def test_a_running_job_has_only_connected_unix_sockets(job):
    def run(rank, join):
        inherited = sockets_of("self")
        join()
        dist.all_reduce(ones())
        found = sockets_of("self") | ({} if rank else sockets_of(hub_of_this_process()))
        dist.barrier()
        return [kind for name, kind in found.items() if name not in inherited]

    connected = (0, 3)
    assert job(run, ranks=2) == [[connected] * 3, [connected]]


@pytest.mark.parametrize("everyone_comes", [True, False])
def test_the_door_is_private_needs_the_key_and_goes(temporary, everyone_comes):
    first, invitation = start_hub(ranks=2, timeout_s=300)
    (folder,) = temporary.iterdir()
    assert (str(folder), stat.S_IMODE(folder.stat().st_mode)) == (invitation["folder"], 0o700)
    with pytest.raises(ConnectionError):
        accept_invitation({**invitation, "key": "of another job"}, 1).receive()
    second = accept_invitation(invitation, 1) if everyone_comes else first
    if not everyone_comes:
        first.socket.close()
    for _ in range(600):
        time.sleep(0.1 * folder.exists())
    assert not folder.exists()
    first.socket.close()
    second.socket.close()
