"""Messages over a Unix socket between two processes of one user. Nothing is ever unpickled."""

import json
import os
import socket
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from msgengine.sw.torch.hub.messages import Payload

_LENGTH = struct.Struct("<I")
_CREDENTIALS = struct.Struct("iII")  # the process, its user and its group
_MOST_HEADER_BYTES = 1 << 24


class Link:
    """A message is a JSON value, in which a dataclass is an object, and a list of payloads.

    One thread may send while another receives. Every failure is an OSError.
    """

    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected
        peer = connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        if (user := _CREDENTIALS.unpack(peer)[1]) != os.geteuid():
            connected.close()
            raise PermissionError(f"the other end belongs to user {user}")

    def send(self, header: object, payloads: Sequence[Payload] = ()) -> None:
        text = json.dumps([header, [len(each) for each in payloads]], default=vars).encode()
        for data in (_LENGTH.pack(len(text)) + text, *filter(len, payloads)):
            self.socket.sendall(data, socket.MSG_NOSIGNAL)

    def receive(self) -> tuple[Any, list[bytearray]]:
        (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
        if length > _MOST_HEADER_BYTES:
            raise ConnectionError("a message is too long")
        try:
            header, sizes = json.loads(self._read(length))
            return header, [self._read(size) for size in sizes]
        except (ValueError, TypeError, RecursionError, OverflowError, MemoryError) as error:
            raise ConnectionError(f"a message is malformed: {error}") from None

    def hang_up(self) -> None:
        """Both ends see the end at once, also in threads that are waiting."""
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        missing = memoryview(data)
        while missing:
            if not (count := self.socket.recv_into(missing)):
                raise ConnectionError("the other end has closed")
            missing = missing[count:]
        return data


@contextmanager
def socket_in(folder: str) -> Iterator[str]:
    """A name for the folder's socket that fits the 108 bytes of an address, however deep it is."""
    descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/socket"
    finally:
        os.close(descriptor)
