"""The comparison with behaviour: recovery of a known observer, and files as users save them."""

import importlib
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[1] / "examples")
    script = importlib.import_module("compare_with_behaviour")
    drawing, model, reading = (
        importlib.import_module(f"behaviour.{name}") for name in ("drawing", "model", "reading")
    )

TRUTH = model.Observer(sensitivity=8, threshold=1.1, non_decision_time=0.4, jitter=0.12)
ASSUMED = model.Assumptions(intertrial_time=1.5, error_delay=0.5, step_duration=0.02)
COHERENCES = [0, 0.1, 0.4]
CLEAN = "subject,rt,coh,correct\nNA,0.5,0.1,1\n07,0.75,0,0\n"


@pytest.fixture(scope="module")
def trials():
    return model.simulate_subject(TRUTH, COHERENCES, 4000, ASSUMED, seed=1)


@pytest.fixture(scope="module")
def comparison(trials):
    return model.compare(trials, ASSUMED)


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8", **options):
        (tmp_path / "trials.csv").write_bytes(text.encode(encoding))
        return reading.read_trials(tmp_path / "trials.csv", **options)

    return read_text


def test_the_fit_recovers_a_known_observer(comparison):
    assert comparison.observer[:3] == pytest.approx(TRUTH[:3], rel=0.05)
    assert comparison.observer.jitter == pytest.approx(TRUTH.jitter, abs=0.03)


def test_the_share_is_the_known_observers(comparison):
    task, rule = model.task_and_rule(TRUTH, pd.Series(1 / 3, COHERENCES), ASSUMED)
    rate = script.rr.evaluate(task, rule).reward_rate
    share = rate / script.rr.maximize_reward_rate(task).rate
    assert share < 0.9
    assert comparison.earned_rate == pytest.approx(rate, rel=0.03)
    assert comparison.share == pytest.approx(share, abs=0.02)


def test_the_picture_shows_the_data_the_fit_and_the_optimum(comparison, trials):
    figure = drawing.draw({r"$\nonsense$_1": comparison}, "")
    figure.savefig(io.BytesIO())
    assert figure.subfigs[0].get_suptitle().startswith(r"Subject $\nonsense$_1 earned")
    means = trials.groupby("coherence")[["correct", "rt"]].mean()
    for ax, column in zip(figure.axes, means, strict=False):
        data, fitted, optimal = (np.asarray(line.get_ydata(), float) for line in ax.lines)
        assert data == pytest.approx(means[column].to_numpy())
        assert fitted == pytest.approx(data, rel=0.06)
        assert optimal[1] < 0.95 * fitted[1]  # this observer is too cautious


def test_a_file_is_reported_subject_by_subject(trials, tmp_path, capsys):
    table = pd.concat([trials[:300].assign(subject="A"), trials[:5].assign(subject="B")])
    table.loc[299, "rt"] = np.nan
    table.to_csv(tmp_path / "trials.csv", index=False)
    options = "--coherence coherence --intertrial-time 4 --error-delay 0 --step-duration 0.02"
    with pytest.raises(SystemExit, match="subject B has no result: 5 trials are too few"):
        script.main([str(tmp_path / "trials.csv"), "--output", str(tmp_path), *options.split()])
    printed, kept = capsys.readouterr().out, trials[:299]
    assert "Left out 1 of 305 trials" in printed
    assert "4 s between trials, 0 s more after an error" in printed
    assert f"{kept.correct.sum() / (kept.rt + 4).sum():.4f}/s" in printed
    assert (tmp_path / "behaviour.png").exists()


def test_an_unconverged_fit_is_refused(trials, monkeypatch):
    monkeypatch.setattr(model, "MOST_ITERATIONS", 1)
    with pytest.raises(ValueError, match="did not converge"):
        model.compare(trials[:100], ASSUMED)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"correct": lambda table: ~table.correct}, "limit for sensitivity"),
        ({"coherence": 0.0}, "every coherence is 0"),
        ({"coherence": np.linspace(0, 1, 100)}, "bin them"),
        ({"rt": 0.0}, "one step or less"),
    ],
)
def test_trials_that_the_model_cannot_fit(trials, changes, message):
    with pytest.raises(ValueError, match=message):
        model.compare(trials[:100].assign(**changes), ASSUMED)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("1\n", "1\n\n,,,\n"), {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", " , "), {}),
        ('Correct,note,RT,Coh,Monkey\nTRUE,"a, b",.5,-0.1,NA\nFalse,,0.75,0,07\n', {}),
        (
            "subject,ms,coh,correct\nNA,500,0.1,1.0\n07,750,0,0.0\n",
            {"rt": "ms", "milliseconds": True},
        ),
    ],
)
def test_ordinary_files_read_alike(read, text, options):
    assert read(text, **options).to_dict("list") == {
        "subject": ["NA", "07"],
        "rt": [0.5, 0.75],
        "coherence": [0.1, 0],
        "correct": [True, False],
    }


def test_subjects_can_be_pooled_and_responses_absent(read):
    table = read("rt,coh,correct\n0.5,0.1,1\nNA,0.1,\n", subject="")
    assert list(table.subject) == ["all", "all"]
    assert list(table.rt.isna()) == [False, True]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace("coh", "level"), {}, r"missing columns \['coh'\].*'level'.*--coherence"),
        (CLEAN.replace("subject", "who"), {}, '--subject ""'),
        (CLEAN.replace("0.75", "750"), {}, "subject 07 look like milliseconds"),
        (CLEAN, {"milliseconds": True}, "look like seconds"),
        (CLEAN.replace("0.75", "-1"), {}, "'rt' has '-1' in trial 2"),
        (CLEAN.replace("0.75", "inf"), {}, "'rt' has 'inf' in trial 2"),
        (CLEAN.replace(",", ";").replace(".", ","), {}, "point for decimals"),
        (CLEAN.replace("0.1,1", "0.1,2"), {}, "'correct' has '2' in trial 1"),
        (CLEAN.replace("0.1,1", "0.1,"), {}, "'correct' has '' in trial 1"),
        (CLEAN.replace("07", ""), {}, "subject's name"),
        (CLEAN.replace("correct", "correct,RT"), {}, "more than one column"),
        (CLEAN, {"encoding": "utf-16"}, "UTF-8"),
        ("subject,rt,coh,correct\n", {}, "no trials"),
        ("", {}, "cannot read"),
    ],
)
def test_faulty_files_get_a_message(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


@pytest.mark.parametrize("option", ["--error-delay=-1", "--lapse-rate=0", "--step-duration=0"])
def test_faulty_options_get_a_message(option, capsys):
    with pytest.raises(SystemExit):
        script.main([option])
    assert option.split("=")[0] in capsys.readouterr().err.splitlines()[-1]
