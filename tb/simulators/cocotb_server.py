"""The cocotb test that serves a `System` to the process that started the simulator."""

import os
import select
import signal
import threading
from multiprocessing.connection import Connection
from typing import Any

import cocotb
from cocotb.task import bridge

from msgengine.sw.errors import RunError
from msgengine.tb.models.axi_slave import ProtocolError
from msgengine.tb.simulators.messages import SOCKET_VARIABLE, Failure, Start
from msgengine.tb.simulators.remote import serve
from msgengine.tb.simulators.system import System


@cocotb.test()
async def system(dut: Any) -> None:
    connection = Connection(int(os.environ[SOCKET_VARIABLE]))
    threading.Thread(target=_end_with_parent, args=(connection.fileno(),), daemon=True).start()
    start: Start = connection.recv()
    simulation = System(dut, start.pinouts, start.topology, start.seed)
    await simulation.power_on()
    # Ctrl-C reaches the whole process group, and is the parent's to handle. Icarus installs its
    # own handler when time starts, so this cannot come earlier.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        await bridge(serve)(simulation, connection)
    except Exception as error:
        of_run = isinstance(error, ProtocolError | RunError)
        connection.send(Failure(simulation.now, str(error) if of_run else repr(error), of_run))
        raise


def _end_with_parent(descriptor: int) -> None:
    """However the parent ends, its end of the socket closes, even in the middle of a long run."""
    poll = select.poll()
    poll.register(descriptor, select.POLLHUP)
    poll.poll()
    os._exit(1)
