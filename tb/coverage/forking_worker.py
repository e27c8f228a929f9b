"""A cocotb test module that stops the simulator before time 0, and forks it for each case.

Starting Python and cocotb takes longer than most cases do. A fork gives a case the same untouched
process for next to nothing.
"""

import ctypes
import gc
import importlib
import os
import signal
from multiprocessing.connection import Connection

from msgengine.tb.build import Build
from msgengine.tb.coverage.forks import SOCKET_VARIABLE
from msgengine.tb.runner.cocotb_worker import case

__all__ = ["case"]


def _serve() -> None:
    """Returns only in a child, which cocotb then takes for an ordinary run."""
    connection = Connection(int(os.environ[SOCKET_VARIABLE]))
    while True:
        try:
            order, folder, timeout_s = connection.recv()
        except EOFError:
            os._exit(0)
        importlib.import_module(order.module)
        gc.freeze()
        child = os.fork()
        if not child:
            break
        connection.send(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    connection.close()
    os.chdir(folder)
    os.environ.update(order.environment())
    log = os.open(Build.LOG, os.O_WRONLY | os.O_CREAT, 0o666)
    for stream in 1, 2:
        os.dup2(log, stream)
    signal.alarm(int(timeout_s))
    # Verilator's destructors would wait for its idle threads, which a fork does not copy.
    libc = ctypes.CDLL(None)
    for last_first in libc._exit, libc.fflush:
        libc["__cxa_atexit"](last_first, None, None)


_serve()
