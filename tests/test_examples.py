"""Every example runs as a user would run it, and writes only where it is told to."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib import image, pyplot

EXAMPLES = Path(__file__).parents[1] / "examples"
# stress_test.py has a test of its own.
SCRIPTS = sorted(path.name for path in EXAMPLES.glob("*.py") if path.name != "stress_test.py")
PICTURES = {
    "compare_with_behaviour.py": ["behaviour.png"],
    "paper_figures.py": [f"figure_{number}.png" for number in range(2, 7)],
    "three_hypotheses.py": ["three_hypotheses.png"],
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_script(script, tmp_path):
    pictures = [tmp_path / "new" / name for name in PICTURES.get(script, [])]
    options = ["--output", "new"] if pictures else []
    done = subprocess.run(
        [sys.executable, "-W", "error", EXAMPLES / script, *options],
        cwd=tmp_path,
        env=os.environ | {"MPLBACKEND": "Agg", "PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    assert any(character.isdigit() for character in done.stdout)
    assert sorted(path for path in tmp_path.rglob("*") if path.is_file()) == pictures
    for path in pictures:
        assert image.imread(path)[..., :3].std() > 0.05


def test_the_papers_figures_show_what_it_says_of_them():
    figures = runpy.run_path(str(EXAMPLES / "paper_figures.py"))["figures"]()

    def curves(number):
        """(hazards, curves, priors)."""
        flat = [ax for ax in figures[number].axes if ax.lines]
        return np.array([[line.get_ydata() for line in ax.lines] for ax in flat])

    rates, (lower, upper) = curves(3), np.split(curves(4), 2, axis=1)
    assert rates.shape == lower.shape == (2, 20, 101)
    assert rates == pytest.approx(rates[..., ::-1], rel=1e-4)
    assert (np.diff(rates, axis=0) > 0).all()
    assert (np.diff(rates, axis=1) < 0).all()
    assert lower == pytest.approx(1 - upper, abs=1e-3)
    assert (np.diff(upper - lower, axis=1) > -1e-6).all()
    assert curves(5)[..., 0] == pytest.approx(2 * curves(5)[..., -1])
    assert curves(6)[:, 0] == pytest.approx(2 / 3)


def test_tutorial():
    notebook = json.loads((EXAMPLES / "tutorial.ipynb").read_text(encoding="utf-8"))
    names, drawn = {}, 0
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            assert cell["outputs"] == []
            pyplot.close("all")
            exec("".join(cell["source"]), names)
            for number in pyplot.get_fignums():
                pyplot.figure(number).draw_without_rendering()
                drawn += 1
    pyplot.close("all")
    best, trials = names["best"], names["trials"]
    assert drawn == 7
    assert names["performance"].reward_rate == pytest.approx(best.rate, rel=1e-5)
    assert trials.reward_rate == pytest.approx(best.rate, abs=4 * trials.standard_error)
    assert names["fixed"].reward_rate < best.rate
