"""A dump shows the cycles that the kernel ran, although it ran its tops out of step."""

import numpy as np
import pytest

from msgengine import Cluster, UsageError
from msgengine.hw.abi.events import EVENT
from msgengine.hw.abi.posted import Target
from msgengine.sw.topology import Topology
from msgengine.sw.waves import Waves
from msgengine.tb.native.simulation import NativeSimulation
from msgengine.tb.waves.reader import DumpReader

TOPOLOGY = Topology(3, engines=2, nics=2)
ENGINE = "rank1_engine1.msgengine_engine"


def events_of_a_run(waves):
    simulation = NativeSimulation(TOPOLOGY, waves=waves, threads=2)
    simulation.record_events()
    with Cluster(sim=simulation) as cluster:
        cluster.all_reduce([np.ones(20_000, np.float32)] * 3, algorithm="ring")
        return simulation.take_events()


def test_the_dump_shows_the_events_of_the_chosen_tops_and_cycles(tmp_path, capsys):
    events = events_of_a_run(None)
    ours = [each for each in events if (each.rank, each.block, each.unit) == (1, Target.ENGINE, 1)]
    ours = ours[2:-2]
    waves = Waves(tmp_path / "run.fst", [1], [1], ours[0].cycle - 1, ours[-1].cycle)
    assert events_of_a_run(waves) == events
    assert "warning" not in capsys.readouterr().err
    assert (tmp_path / "run.gtkw").exists()

    dump = DumpReader(waves.file)
    assert not dump.signals_of("rank1_engine0.msgengine_engine")
    changes = list(dump.changes(f"{ENGINE}.events"))
    assert waves.first_cycle == changes[0][0] < changes[-1][0] <= waves.last_cycle
    for event in ours:
        port = [value for time, value in changes if time < event.cycle][-1]
        assert EVENT.unpack(port >> event.lane * EVENT.bits) == {"valid": 1, **event.fields}


@pytest.mark.parametrize("first_cycle", [0, 10**9])
def test_a_run_that_ends_early_leaves_what_there_is(tmp_path, capsys, first_cycle):
    waves = Waves(tmp_path / "run.fst", first_cycle=first_cycle)
    NativeSimulation(TOPOLOGY, waves=waves).close()
    assert waves.file.exists() == (first_cycle == 0)
    assert ("the run ended before" in capsys.readouterr().err) == (first_cycle > 0)


@pytest.mark.parametrize("name", ["run.fst", "run.gtkw"])
def test_a_folder_in_the_way_is_named(tmp_path, name):
    simulation = NativeSimulation(TOPOLOGY, waves=Waves(tmp_path / "run.fst"))
    (tmp_path / name).mkdir()
    with pytest.raises(UsageError, match=name):
        simulation.close()
