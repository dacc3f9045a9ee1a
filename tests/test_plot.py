"""What the plots draw, against the numbers that they are drawn from."""

import subprocess
import sys

import numpy as np
import pytest
from matplotlib import pyplot, rc_context, rcParams
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from scipy import stats

import rewardrate as rr
from rewardrate import plot

NORMALS = [stats.norm(0.25), stats.norm(-0.25)]
COINS = rr.Task([[0.75, 0.25], [0.25, 0.75]], non_decision_time=10)
DICE = rr.Task([[0.6, 0.2, 0.2], [0.2, 0.6, 0.2], [0.2, 0.2, 0.6]], non_decision_time=20)
MOTION = rr.Task(
    [stats.norm(1 + drift, 2) for drift in (0.8, 0.2, -0.2, -0.8)],
    rewards=[[1, 0], [1, 0], [0, 1], [0, 1]],
    step_duration=0.01,
    non_decision_time=0.3,
    intertrial_time=0.5,
    error_delay=0.2,
)
SPRT = rr.ThresholdPolicy(0.1, 0.9)
MSPRT = rr.MSPRTPolicy(0.8)
CORNERS = np.array([[0, 0], [1, 0], [0.5, 3**0.5 / 2]])


@pytest.fixture
def ax():
    return Figure().add_subplot()


def drawn(ax, label):
    """The artists whose label starts like this."""
    pairs = zip(*ax.get_legend_handles_labels(), strict=True)
    return [artist for artist, own in pairs if own.startswith(label)]


def band(ax, label, index=0):
    """The middle of each step, and the lower and upper ends of a shaded band there."""
    upper, cuts, lower = drawn(ax, label)[index].get_data()
    return (cuts[:-1] + cuts[1:]) / 2, lower, upper


@pytest.mark.parametrize("deadline", [0.6, stats.gamma(30, scale=0.02)])
def test_thresholds_follow_the_rule_to_the_deadline(ax, deadline):
    task = rr.Task(NORMALS, deadline=deadline, non_decision_time=0.3, step_duration=0.01)
    task = task.replace(intertrial_time=2)
    policy = rr.maximize_reward_rate(task, rtol=1e-3).policy
    assert plot.thresholds(task, policy, ax=ax) is ax
    times, upper, _ = band(ax, "Choose 0")
    expected = np.array([policy.thresholds_at(step) for step in range(len(times))])
    assert times == pytest.approx(0.01 * np.arange(len(times)))
    assert upper == pytest.approx(expected[:, 1], abs=1e-5)
    assert band(ax, "Choose 1")[2] == pytest.approx(expected[:, 0], abs=1e-5)
    last, beyond = task.deadline.survival(0.3 + times[-1] + np.array([0, 0.01]))
    assert last > 0.009 > beyond - 0.001


def test_thresholds_of_a_rule_that_has_none_of_its_own(ax):
    plot.thresholds(COINS, rr.FixedSamplePolicy(3, rewards=[1, 3]), until=5, ax=ax)
    _, lower, upper = band(ax, "Keep sampling")
    np.testing.assert_array_equal(upper - lower, [1, 1, 1, np.nan, np.nan, np.nan])
    assert band(ax, "Choose 0")[1][3:] == pytest.approx(0.75, abs=1e-5)


def test_a_long_time_is_drawn_at_fewer_steps(ax):
    plot.thresholds(COINS, SPRT, until=1e9, ax=ax)
    assert band(ax, "Choose 0")[1] == pytest.approx(np.full(400, 0.9), abs=1e-5)
    assert ax.get_xlim()[1] == pytest.approx(1e9)


def test_boundaries_are_the_optimal_rules_in_the_unit_of_the_data(ax):
    policy = rr.maximize_reward_rate(MOTION, rtol=1e-3).policy
    times, lower, upper = band(plot.boundaries(MOTION, policy, until=0.4, ax=ax), "Keep sampling")
    expected = np.concatenate([policy.boundaries_at(step) for step in range(41)])
    assert times[-1] == pytest.approx(0.4)
    assert np.column_stack([lower, upper]) == pytest.approx(expected, abs=1e-3)


def test_boundaries_with_two_ranges_for_one_choice(ax):
    task = rr.Task([stats.norm(mean) for mean in (-1, 0, 1)], rewards=[[1, 0], [0, 1], [1, 0]])
    plot.boundaries(task, rr.FixedSamplePolicy(2, task.rewards), until=2, ax=ax)
    edge = np.arccosh(np.e / 2)  # where the outer hypotheses together match the middle one
    assert band(ax, "Choose 0", 0)[2][-1] == pytest.approx(-edge, abs=1e-4)
    assert band(ax, "Choose 0", 1)[1][-1] == pytest.approx(edge, abs=1e-4)


def test_each_pixel_of_the_triangle_has_the_colour_of_its_decision(ax):
    task = DICE.replace(rewards=[1, 2, 3], prior=[0.5, 0.3, 0.2], deadline=26)
    policy = rr.maximize_reward_rate(task, rtol=1e-2).policy
    path = rr.replay(task, policy, [0, 1, 2])
    plot.stopping_regions(task, policy, step=3, paths=path, ax=ax)
    pixels = ax.images[0].get_array()
    beliefs = np.random.default_rng(0).dirichlet([1, 1, 1], 1000)
    columns, rows = (beliefs @ CORNERS / [1, CORNERS[2, 1]] * len(pixels)).astype(int).T
    labels = {0: "Choose 0", 1: "Choose 1", 2: "Choose 2", rr.CONTINUE: "Keep sampling"}
    key = {choice: drawn(ax, label)[0].get_facecolor()[:3] for choice, label in labels.items()}
    decisions = policy.decide(beliefs, step=3)
    matches = np.isclose(pixels[rows, columns], [key[each] for each in decisions]).all(axis=1)
    assert set(decisions) == set(labels)
    assert matches.mean() > 0.99
    assert ax.lines[0].get_xydata() == pytest.approx(path.beliefs @ CORNERS)
    assert drawn(ax, "Prior")[0].get_xydata()[0] == pytest.approx(task.prior @ CORNERS)


def test_bayes_risk_lies_under_the_cost_of_answering(ax):
    solution = rr.minimize_bayes_risk(COINS, 0.02, error_costs=[1, 2])
    plot.bayes_risk(solution, ax=ax)
    (beliefs, at_once), risks = drawn(ax, "h")[0].get_data(), drawn(ax, "W")[0].get_ydata()
    assert at_once == pytest.approx(0.2 + np.minimum(beliefs, 2 * (1 - beliefs)))
    assert risks[beliefs == 0.5] == pytest.approx(solution.risk)
    assert (risks <= at_once + 1e-9).all()
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    assert (shaded.min(), shaded.max()) == pytest.approx(solution.policy.thresholds, abs=0.003)


def test_bayes_risk_along_an_edge(ax):
    task = DICE.replace(rewards=[1, 2, 3])
    plot.bayes_risk(rr.minimize_bayes_risk(task, 0.05, resolution=20), between=(2, 0), ax=ax)
    beliefs, at_once = drawn(ax, "h")[0].get_data()
    assert at_once == pytest.approx(1 + np.minimum(3 * beliefs, 1 - beliefs))


@pytest.mark.parametrize(
    "changes",
    [{"hazard": 0.02}, {"deadline": 30, "error_delay": 5, "rewards": [[2, -1], [0, 1]]}],
)
def test_the_curves_of_the_search_cross_at_the_rate_and_its_bracket(ax, changes):
    best = rr.maximize_reward_rate(COINS.replace(**changes), method="bisection")
    plot.rate_search(best, ax=ax)
    level = drawn(ax, "Reward")[0].get_ydata()[0]
    curves = [drawn(ax, label)[0].get_data() for label in ("Upper", "W", "Lower")]
    crossings = [np.interp(level, risks, costs) for costs, risks in curves]
    assert crossings == pytest.approx([best.bracket[0], best.rate, best.bracket[1]], rel=0.01)
    costs, risks = drawn(ax, "Costs tried")[0].get_data()
    assert list(costs) == [step.cost for step in best.history]
    assert risks == pytest.approx(np.interp(costs, *curves[1]), rel=0.02)


def test_surface_has_a_sorted_curve_for_each_time(ax):
    result = rr.reward_rate_surface(COINS.replace(rewards=[1, 2]), [0.9, 0.2, 0.5], [20, 10])
    plot.surface(result, ax=ax)
    assert [list(line.get_xdata()) for line in ax.lines] == [[0.2, 0.5, 0.9]] * 2
    curves = np.array([line.get_ydata() for line in ax.lines])
    assert curves == pytest.approx(result.rate[[1, 2, 0], ::-1].T)
    lines = plot.surface(result, "thresholds", ax=Figure().add_subplot()).lines
    expected = np.hstack([result.lower[:, ::-1], result.upper[:, ::-1]])[[1, 2, 0]].T
    assert np.array([line.get_ydata() for line in lines]) == pytest.approx(expected)
    solid = plot.surface(result, "thresholds", ax=Figure().add_subplot(projection="3d"))
    assert len(solid.collections) == 2
    assert solid.zz_dataLim.intervalx == pytest.approx([expected.min(), expected.max()])


def test_surface_of_three_hypotheses(ax):
    result = rr.reward_rate_surface(DICE, [[0.2, 0.4, 0.4], [0.2, 0.1, 0.7]], [20])
    line = plot.surface(result, ax=ax).lines[0]
    assert line.get_xydata() == pytest.approx(np.column_stack([[0, 1], result.rate]))
    with pytest.raises(ValueError, match="no pair"):
        plot.surface(result, "thresholds", ax=ax)
    with pytest.raises(ValueError, match="two priors and two times"):
        plot.surface(result, ax=Figure().add_subplot(projection="3d"))


def test_response_times_have_the_right_areas_and_means(ax):
    task = MOTION.replace(deadline=0.6, prior=[0.1, 0.2, 0.3, 0.4])
    result = rr.evaluate(task, rr.MSPRTPolicy(0.8, task.rewards), rtol=1e-3)
    heights, cuts, _ = drawn(plot.response_times(result, ax=ax), "Correct")[0].get_data()
    assert heights @ np.diff(cuts) == pytest.approx(result.accuracy)
    assert drawn(ax, f"Missed ({task.prior @ result.miss_probabilities:.1%})")
    ax = plot.response_times(result, hypothesis=2, ax=Figure().add_subplot())
    heights, cuts, _ = drawn(ax, "Choose 1")[0].get_data()
    assert heights @ np.diff(cuts) == pytest.approx(result.choice_probabilities[2, 1])
    mean = np.average((cuts[:-1] + cuts[1:]) / 2, weights=heights)
    assert mean == pytest.approx(result.mean_response_times[2, 1])


def test_belief_paths_take_the_colour_of_their_choice(ax):
    task = COINS.replace(step_duration=0.5)
    paths = [rr.replay(task, SPRT, stream) for stream in ([1, 1], [0, 0], [0, 0], [0])]
    plot.belief_paths(paths, ax=plot.thresholds(task, SPRT, ax=ax))
    assert ax.lines[0].get_xydata() == pytest.approx(np.array([[0, 0.5], [0.5, 0.25], [1, 0.1]]))
    assert to_rgb(ax.lines[0].get_color()) == drawn(ax, "Choose 1")[0].get_facecolor()[:3]
    entries = [text.get_text() for text in ax.get_legend().get_texts()]
    assert entries == ["Choose 0", "Choose 1", "Keep sampling", "Undecided"]


def test_belief_paths_add_up_the_hypotheses_of_a_choice(ax):
    path = rr.replay(MOTION, rr.FixedSamplePolicy(2, MOTION.rewards), [2.0, 3.0])
    plot.belief_paths(path, ax=ax)
    assert drawn(ax, "Choose 0")[0].get_ydata() == pytest.approx(path.beliefs[:, :2].sum(axis=1))


def test_names_show_as_typed(ax):
    names = ["_left", r"$\nonsense$", "$5 or $6"]
    with rc_context({"text.usetex": True}):
        plot.stopping_regions(DICE, MSPRT, hypotheses=names, choices=names, ax=ax)
    texts = [*ax.texts, *ax.get_legend().get_texts()[:3]]
    assert [text.get_text() for text in texts] == names + [f"Choose {name}" for name in names]
    assert not any(text.get_parse_math() or text.get_usetex() for text in texts)


def test_without_axes_a_new_figure_is_made_and_no_setting_changes():
    current = pyplot.figure()
    before = dict(rcParams)
    with np.errstate(all="raise"):
        ax = plot.thresholds(COINS, SPRT)
    assert ax.figure is not current
    assert dict(rcParams) == before
    pyplot.close("all")


def test_matplotlib_is_needed_only_to_draw():
    code = (
        "import sys, rewardrate as rr, rewardrate.plot\n"
        "assert 'matplotlib' not in sys.modules\n"
        "sys.modules['matplotlib'] = None\n"
        "rr.plot.thresholds(rr.Task([[0.7, 0.3], [0.3, 0.7]]), rr.ThresholdPolicy(0.1, 0.9))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[plot]"' in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.thresholds(DICE, MSPRT), "3 hypotheses"),
        (lambda: plot.thresholds(COINS, rr.maximize_reward_rate(COINS)), r"\.policy"),
        (lambda: plot.thresholds(COINS, SPRT, until=-1), "until"),
        (lambda: plot.thresholds(COINS, SPRT, choices="ab"), "list of 2 names"),
        (lambda: plot.thresholds(COINS, SPRT, ax=Figure()), "ax is a Figure"),
        (lambda: plot.boundaries(COINS, SPRT), "normals"),
        (lambda: plot.stopping_regions(COINS, SPRT), "needs three"),
        (lambda: plot.stopping_regions(DICE, MSPRT, step=-1), "step"),
        (lambda: plot.stopping_regions(DICE, MSPRT, paths=rr.replay(COINS, SPRT, [])), "paths"),
        (lambda: plot.bayes_risk(COINS), "minimize_bayes_risk"),
        (lambda: plot.bayes_risk(rr.minimize_bayes_risk(COINS, 1), between=(1, 1)), "between"),
        (lambda: plot.rate_search(SPRT), "maximize_reward_rate"),
        (
            lambda: plot.rate_search(rr.maximize_reward_rate(COINS.replace(rewards=0, hazard=0.1))),
            "no search",
        ),
        (lambda: plot.surface(rr.reward_rate_surface(COINS, [0.5], [5]), "risk"), "quantity"),
        (lambda: plot.response_times(rr.simulate(COINS, SPRT, 1)), "evaluate"),
        (lambda: plot.response_times(rr.evaluate(COINS, SPRT), hypothesis=2), "0 to 1"),
        (lambda: plot.belief_paths([]), "at least one"),
        (lambda: plot.belief_paths(np.ones((3, 2))), "replay"),
    ],
)
def test_bad_input_is_refused_before_a_figure_opens(call, message):
    before = pyplot.get_fignums()
    with pytest.raises(ValueError, match=message):
        call()
    assert pyplot.get_fignums() == before
