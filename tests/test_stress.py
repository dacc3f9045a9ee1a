"""A seeded slice of the stress test of the bounds."""

import runpy
from pathlib import Path

import pytest

examine = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "stress_test.py"))["examine"]


# The last three have a grid whose bounds cross by rounding, likelihoods that follow a sharp curve,
# and a plain grid on a coarse quadrature.
@pytest.mark.parametrize("seed", [*range(1, 26), 94, 124, 147])
def test_the_bounds_hold_on_a_random_task(seed):
    _, checks, faults = examine(seed)
    assert not faults
    assert len(checks) >= 3
