"""The hub keeps recent programs bound, and gives back all that the others held."""

import numpy as np

from msgengine.sw.torch.hub import runner
from msgengine.sw.torch.hub.messages import Part

SETTINGS = {"ranks": 2, "sim": "reference", "topology": None, "engines": 1, "algorithm": "auto"}


def test_the_longest_unused_program_gives_way(monkeypatch):
    monkeypatch.setattr(runner, "MOST_PROGRAMS", 2)
    hub = runner.Runner(SETTINGS)

    def replayed(count):
        parts = [[Part("all_reduce", count, "float32", factor=factor)] for factor in (2, 3)]
        ones = np.ones(count, np.float32)
        timing, outputs = hub.run("all_reduce", [0, 1], parts, [[ones.tobytes()]] * 2, "auto")
        assert outputs == [[(5 * ones).tobytes()]] * 2
        assert timing.cycles is None
        return timing.replayed

    def allocations():
        chip = hub.cluster.driver.chip(0)
        return len(chip.hbm._used) + len(chip.sram._used)

    with hub.cluster:
        assert list(map(replayed, [1, 2, 1, 3, 1, 2])) == [False, False, True, False, True, False]
        before = allocations()
        assert not any(map(replayed, range(10, 30)))
        assert allocations() == before
        monkeypatch.setattr(runner, "MOST_BYTES", 0)
        assert list(map(replayed, [1, 1, 2, 1])) == [False, True, False, False]
