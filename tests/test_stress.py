"""A seeded slice of the stress test of the bounds."""

import runpy
from pathlib import Path

import pytest

examine = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "stress_test.py"))["examine"]


# Seed 94 has a grid whose bounds cross, by rounding.
@pytest.mark.parametrize("seed", [*range(1, 26), 94])
def test_the_bounds_hold_on_a_random_task(seed):
    _, checks, faults = examine(seed)
    assert not faults
    assert len(checks) >= 3
