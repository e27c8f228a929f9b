"""An algorithm of your own: `msgengine run all_reduce --algorithm examples/star.py`."""

from msgengine import Schedule


def all_reduce(s: Schedule) -> None:
    """Rank 0 sums every input, and hands the total out. Its links carry all the traffic."""
    total = s.reduce(*(s.input(rank) for rank in range(s.ranks)), to=s.output(0))
    for rank in range(1, s.ranks):
        s.copy(total, to=s.output(rank))
