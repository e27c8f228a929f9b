"""Cases of docs/hard-cases.md on three ranks in two processes, against literal values.

As a script under mpiexec, this file runs the case that its argument names.
"""

import os
import subprocess
import sys

import numpy as np
import pytest

from msgengine import Cluster, DeviceError, Status, Subgraph
from msgengine.hw.abi.memory import HBM
from msgengine.sw.processes import as_one_of
from msgengine.tb.mpi.local import SHARED_MEMORY, launcher


def tiny_counts(cluster):
    for count in (0, 1, 2, 4):
        for in_place in (False, True):
            arrays = [np.arange(count, dtype=np.int32) << rank for rank in range(3)]
            outputs = cluster.all_reduce(arrays, in_place=in_place).outputs
            assert [each.tolist() for each in outputs] == [[0, 7, 14, 21][:count]] * 3


def empty_rows_and_columns(cluster):
    arrays = [np.array(row, np.int32) for row in ([1, 2, 3], [], [4, 5])]
    outputs = cluster.all_to_all_v(arrays, [[1, 0, 2], [0, 0, 0], [2, 0, 0]]).outputs
    assert [each.tolist() for each in outputs] == [[1, 4, 5], [], [2, 3]]


def long_send_and_then_a_replay(cluster):
    """From the top of one process's HBM to across 2^32 in the other's."""
    stream = cluster.driver.stream()
    source = cluster.driver.allocate(0, 9, addr=HBM.stop - 9)
    target = cluster.driver.allocate(2, 16, addr=2**32 - 4)
    out, back = stream.connect(0, 2)

    def message(length):
        sender, receiver = Subgraph(), Subgraph()
        sender.send(out, source.addr, length, source.key)
        receiver.recv(back, target.addr, 8, target.key)
        return stream.load({0: sender, 2: receiver})

    source.write(b"123456789")
    stream.submit(message(9))
    with pytest.raises(DeviceError) as caught:
        stream.wait()
    statuses = [record.status for record in caught.value.records]
    assert statuses == [Status.REMOTE_LENGTH, Status.LOCAL_LENGTH]
    work = message(8)
    for text in (b"abcdefgh", b"ABCDEFGH"):
        source.write(text)
        stream.submit(work)
        stream.wait()
        assert target.read().tobytes() == text + bytes(8)


def passes_in_two_processes(case):
    command = [*launcher(2), sys.executable, __file__, case.__name__]
    environment = os.environ | SHARED_MEMORY
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert (ran.returncode, ran.stdout) == (0, "passed in 2 processes\n"), ran.stderr


@pytest.mark.signoff
def test_tiny_counts_in_and_out_of_place():
    passes_in_two_processes(tiny_counts)


@pytest.mark.signoff
def test_empty_rows_and_columns():
    passes_in_two_processes(empty_rows_and_columns)


@pytest.mark.signoff
def test_a_long_send_and_then_a_replay_at_far_addresses():
    passes_in_two_processes(long_send_and_then_a_replay)


if __name__ == "__main__":
    from msgengine.tb.mpi.processes import MpiProcesses

    processes = MpiProcesses()
    with as_one_of(processes):
        processes.greet()
        with Cluster(3, engines=1) as cluster:
            globals()[sys.argv[1]](cluster)
    processes.part(None)
    if processes.index == 0:
        print(f"passed in {processes.count} processes")
