"""What the simulated cluster did for this rank."""

from msgengine.sw.errors import UsageError
from msgengine.sw.torch.hub.messages import COUNTERS, Call, Timing
from msgengine.sw.torch.session import HISTORY, SESSIONS


def history(*, clear: bool = False) -> list[Timing]:
    """This rank's last 65,536 completed calls, oldest first. They outlive their groups."""
    timings = list(HISTORY.copy())
    for _ in timings if clear else ():
        HISTORY.popleft()
    return timings


def counters() -> dict[str, int]:
    """The hardware counters of this rank's chip, as `Driver.counters` gives them.

    It is no collective: any rank may call it alone.
    """
    if not SESSIONS:
        raise UsageError("no msgengine group is open; read the counters before destroying the last")
    return SESSIONS[0].submit(Call(COUNTERS)).result().counters
