"""How ranks find the hub and are let in. Rank 0 starts it, and is linked to it from birth.

The others come through a socket in a folder that only this user can enter, and show the job's key.
The socket and its folder go as soon as the last rank is in, so even a killed hub leaves nothing.
"""

import secrets
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress

from msgengine.sw.torch.hub.link import Link, socket_in

_GREETING_S = 30


def start_hub(ranks: int, timeout_s: float) -> tuple[Link, dict[str, str]]:
    """Rank 0's link, and the invitation that the other ranks need."""
    ours, theirs = socket.socketpair()
    with theirs:
        # In a session of its own, it outlives a rank 0 whose whole process group is killed.
        command = [sys.executable, "-P", "-m", "msgengine.sw.torch.hub", str(ranks), str(timeout_s)]
        process = subprocess.Popen(command, stdin=theirs.fileno(), start_new_session=True)
    threading.Thread(target=process.wait, name="msgengine reaper", daemon=True).start()
    link = Link(ours)
    return link, link.receive()[0]


def accept_invitation(invitation: dict[str, str], rank: int) -> Link:
    with socket.socket(socket.AF_UNIX) as ours, socket_in(invitation["folder"]) as address:
        ours.settimeout(None)
        ours.connect(address)
        link = Link(ours.dup())
    link.send([invitation["key"], rank])
    return link


def admit(first: Link, ranks: int, timeout_s: float) -> dict[int, Link]:
    """The links of the ranks that came in time, and while rank 0 was still there."""
    links, key = {0: first}, secrets.token_hex(16)
    with (
        tempfile.TemporaryDirectory(prefix="msgengine-hub-") as folder,
        socket_in(folder) as address,
        socket.socket(socket.AF_UNIX) as door,
    ):
        door.bind(address)
        door.listen(ranks)
        first.send({"folder": folder, "key": key})
        events, deadline = select.poll(), time.monotonic() + timeout_s
        events.register(door, select.POLLIN)
        events.register(first.socket, select.POLLRDHUP)
        while len(links) < ranks and (left_s := deadline - time.monotonic()) > 0:
            ready = dict(events.poll(1000 * min(left_s, _GREETING_S)))
            if first.socket.fileno() in ready:
                break
            if ready:
                _greet(door.accept()[0], key, range(ranks), links)
    return links


def _greet(guest: socket.socket, key: str, ranks: range, links: dict[int, Link]) -> None:
    with suppress(OSError, ValueError, TypeError):
        guest.settimeout(_GREETING_S)
        link = Link(guest)
        shown, rank = link.receive()[0]
        if secrets.compare_digest(shown, key) and rank in ranks and rank not in links:
            guest.settimeout(None)
            links[rank] = link
            return
    guest.close()
