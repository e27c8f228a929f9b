"""The studies of collectives, small in `make test` and whole in `make signoff`."""

import pytest

from msgengine.tb.studies import accuracy, auto, collectives


def test_rounding_once_is_as_good_as_the_type_and_the_ring_is_worse():
    errors = accuracy.rms_errors(16, "reference")
    # Rounding to 8 bits errs evenly within half a step, and a step is 2^-8 to 2^-7 of the value.
    assert 2**-8 / 12**0.5 < errors["rounded_once"] < 2**-7 / 12**0.5
    assert errors["rounded_once"] < errors["halving_doubling"] < errors["ring"]
    assert errors["ring"] > 2 * errors["rounded_once"]


def test_no_run_beats_its_lower_bound():
    race = auto.race("all_reduce", 4, 256 << 10)
    assert race.simulated and race.bounded
    assert race.ratio <= 1.1
    for rival, bound in race.bounded.items():
        assert bound < auto.measure("all_reduce", 4, 256 << 10, rival).result.time_us


@pytest.mark.signoff
def test_large_collectives_reach_940_gb_per_s():
    figures = collectives.run().figures
    for name in collectives.SIZES:
        assert 940 <= figures[f"{name}_gb_per_s"].value < 980.4


@pytest.mark.signoff
def test_auto_is_within_a_tenth_of_the_best():
    figures = auto.run().figures
    assert max(each.value for name, each in figures.items() if name.endswith("_ratio")) <= 1.1
