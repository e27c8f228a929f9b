"""From the job's store to a link to its hub."""

import json
import os
import socket
from datetime import timedelta
from pathlib import Path

from torch.distributed import PrefixStore, Store

from msgengine.sw.torch.errors import CollectiveError
from msgengine.sw.torch.hub.admission import accept_invitation, start_hub
from msgengine.sw.torch.hub.link import Link


def meet(store: Store, rank: int, ranks: int, timeout: timedelta) -> Link:
    """Every rank of a new cluster calls this. Rank 0 starts the hub."""
    # A store may outlive a cluster, and a job that torchrun starts again.
    attempt = f"msgengine/{os.environ.get('TORCHELASTIC_RESTART_COUNT', '')}"
    store = PrefixStore(f"{attempt}/{store.add(f'{attempt}/meetings of {rank}', 1)}", store)

    store.set(f"host {rank}", this_host())
    hosts = _read(store, {f"host {each}": each for each in range(ranks)}, timeout)
    for other, host in enumerate(hosts):
        if host != hosts[0]:
            raise CollectiveError(
                f"a simulated cluster runs on one host, but rank 0 is on {hosts[0]} and "
                f"rank {other} on {host}; start all ranks on one, with --nnodes=1"
            )
    if rank == 0:
        return _host_the_hub(store, ranks, timeout)
    invitation = json.loads(_read(store, {"invitation": 0}, timeout)[0])
    if "error" in invitation:
        raise CollectiveError(invitation["error"])
    try:
        return accept_invitation(invitation, rank)
    except OSError as error:
        raise CollectiveError(
            f"rank {rank} cannot reach the simulator in {invitation['folder']}: {error}. "
            "Rank 0 has died, or the ranks do not share a user and a temporary folder"
        ) from None


def this_host() -> str:
    boot = Path("/proc/sys/kernel/random/boot_id")
    return socket.gethostname() + (f" (boot {boot.read_text()[:8]})" if boot.exists() else "")


def _host_the_hub(store: Store, ranks: int, timeout: timedelta) -> Link:
    try:
        link, invitation = start_hub(ranks, timeout.total_seconds())
    except OSError as error:
        message = f"the simulator's process did not start: {error}"
        store.set("invitation", json.dumps({"error": message}))
        raise CollectiveError(message) from None
    store.set("invitation", json.dumps(invitation))
    return link


def _read(store: Store, writers: dict[str, int], timeout: timedelta) -> list[str]:
    """The values of these keys, each of which one rank sets."""
    try:
        store.wait(list(writers), timeout)
        return [store.get(key).decode() for key in writers]
    except RuntimeError as error:
        try:
            absent = [rank for key, rank in writers.items() if not store.check([key])]
        except RuntimeError:
            raise CollectiveError(f"the job's store is gone: {error}") from None
        seconds = timeout.total_seconds()
        raise CollectiveError(f"ranks {absent} did not join in {seconds:g} s: {error}") from None
