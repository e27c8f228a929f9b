"""Users' own algorithms."""

from dataclasses import dataclass

import numpy as np
import pytest

from msgengine import UsageError

STAR = """# Everything through rank 0.
def all_reduce(s):
    s.require(s.ranks % 2 == 0, "an even number of ranks")
    total = s.reduce(*(s.input(rank) for rank in range(s.ranks)), to=s.output(0))
    for rank in range(s.ranks):
        s.copy(total, to=s.output(rank))
"""
ARRAYS = np.arange(20, dtype=np.int32).reshape(4, 5)


@pytest.mark.parametrize(
    "content",
    [STAR.encode(), STAR.replace("\n", "\r\n").encode("utf-8-sig"), STAR.encode("utf-16")],
)
def test_a_file_runs_and_is_read_again_once_it_changes(cluster, tmp_path, content):
    path = tmp_path / "Star.PY"
    path.write_bytes(content)
    result = cluster.all_reduce(ARRAYS, algorithm=path)
    assert result.algorithm == "Star.PY"
    np.testing.assert_array_equal(result.outputs, [ARRAYS.sum(axis=0)] * 4)
    first, again = (cluster.compile("all_reduce", 5, "int32", algorithm=str(path)) for _ in "12")
    assert first is again
    path.write_text(STAR.replace("output(0)", "output(1)"))
    assert cluster.compile("all_reduce", 5, "int32", algorithm=path) is not first


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("== 0", "== 1", "on 4 ranks: line 3: it needs an even number of ranks"),
        ("s.input(rank)", "s.input(0)", "line 4: step 0, .* counts rank 0 twice"),
        ("s.input(rank)", "rank", "line 4: step 0: each source must be a chunk"),
        ("s.copy", "s.cpy", "line 6: AttributeError"),
        ("s.ranks):", "3):", "rank 3 output block 0 part 0 lacks the result"),
        ("s.ranks):", "s.ranks)", r"not Python: .*line 5"),
        ("# Everything", "import nothing #", "line 1: ModuleNotFoundError"),
        ("# Everything", "\0", "not Python"),
        ("# Everything", "#" * 2**20, "larger than 1 MiB"),
        ("all_reduce", "allreduce", "does not do all_reduce; it needs a function of that name"),
    ],
    ids=lambda text: text[:16],
)
def test_a_mistake_names_the_file_and_the_line(cluster, tmp_path, old, new, message):
    (tmp_path / "star.py").write_text(STAR.replace(old, new))
    with pytest.raises(UsageError, match=f"star.py.*{message}"):
        cluster.all_reduce(ARRAYS, algorithm=tmp_path / "star.py")


@dataclass(frozen=True)
class Star:
    """It claims to be hashable, and is not."""

    hubs: list[int]

    def __call__(self, s):
        total = s.reduce(*(s.input(rank) for rank in range(s.ranks)), to=s.output(self.hubs[-1]))
        for rank in range(s.ranks):
            s.copy(total, to=s.output(rank))


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_function_sees_the_variables_as_they_are_now(cluster, wrapped):
    star, arrays = Star([]), np.float32([[np.inf], [-np.inf], [0], [0]])
    algorithm = (lambda s: star(s)) if wrapped else star
    for hub in (1, 2):
        star.hubs.append(hub)
        assert cluster.all_reduce(arrays, algorithm=algorithm).invalid == (hub,)
