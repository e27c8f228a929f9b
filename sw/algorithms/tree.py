"""Two binary trees, each with half of the data. The leaves of one are the other's inner nodes.

It takes log2(n) hops each way and needs few connections. A float sum is rounded at each level, and
a partial sum, that of an average too, can overflow where the whole does not.
"""

from msgengine.sw.schedule import Chunk, Schedule


def all_reduce(s: Schedule) -> None:
    for part in s.cut(2):
        tree = _mirrored(list(range(s.ranks)), part)
        _spread(s, tree, part, _sum(s, tree, part))


def broadcast(s: Schedule) -> None:
    for part in s.cut(2):
        _spread(s, _rooted(s, part), part, s.input(s.root, part))


def reduce(s: Schedule) -> None:
    for part in s.cut(2):
        _sum(s, _rooted(s, part), part)


def _mirrored(ranks: list[int], part: int) -> list[int]:
    """A tree is a list in which node i has the children 2i+1 and 2i+2."""
    return ranks[::-1] if part else ranks


def _rooted(s: Schedule, part: int) -> list[int]:
    return [s.root, *_mirrored([rank for rank in range(s.ranks) if rank != s.root], part)]


def _sum(s: Schedule, tree: list[int], part: int) -> Chunk:
    sums = [s.input(rank, part) for rank in tree]
    output = s.output(tree[0], part)
    for node in reversed(range(len(tree) // 2)):
        children = sums[2 * node + 1 : 2 * node + 3]
        sums[node] = s.reduce(sums[node], *children, to=s.scratch(tree[node]) if node else output)
    return s.copy(sums[0], to=output)


def _spread(s: Schedule, tree: list[int], part: int, top: Chunk) -> None:
    s.copy(top, to=s.output(tree[0], part))
    holders = [top]
    for node, rank in enumerate(tree[1:], 1):
        holders.append(s.copy(holders[(node - 1) // 2], to=s.output(rank, part)))
