"""The picture: a row for each subject, with the data, the fitted rule and the optimal rule."""

from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy import stats

from rewardrate import plot


def draw(comparisons, caption):
    """`comparisons` maps each subject's name to a `Comparison`."""
    figure = Figure(figsize=(11, 0.3 + 3.3 * len(comparisons)), layout="constrained")
    rows = figure.subfigures(len(comparisons), squeeze=False)[:, 0]
    for row, (subject, comparison) in zip(rows, comparisons.items(), strict=True):
        accuracy, speed, rules = row.subplots(1, 3)
        _draw_data(accuracy, speed, comparison.trials)
        coherences = sorted(comparison.trials.coherence.unique())
        _draw_model(accuracy, speed, coherences, comparison.fitted, "k-", "Fitted rule")
        _draw_model(accuracy, speed, coherences, comparison.optimal, "C2--", "Optimal rule")
        accuracy.set(xlabel="Coherence", ylabel="Proportion correct")
        speed.set(xlabel="Coherence", ylabel="Mean response time (s)")
        accuracy.legend(loc="lower right", fontsize="small")
        _draw_rules(rules, comparison)
        title = f"Subject {subject} earned {comparison.share:.1%} of the optimal reward rate"
        row.suptitle(title, parse_math=False, usetex=False)
    figure.supxlabel(caption, fontsize="small")
    return figure


def _draw_data(accuracy, speed, trials):
    for ax, column in (accuracy, "correct"), (speed, "rt"):
        groups = trials[column].astype(float).groupby(trials.coherence)
        means, errors = groups.mean(), stats.norm.ppf(0.975) * groups.sem()
        ax.errorbar(means.index, means, errors, fmt="oC3", markersize=4, label="Data, 95% interval")


def _draw_model(accuracy, speed, coherences, evaluation, style, label):
    """By symmetry, the hypotheses under which choice 0 is correct tell the whole story."""
    half = len(coherences)
    responses = evaluation.response_probabilities[:half].sum(axis=1)
    mean_times = responses @ evaluation.response_times / responses.sum(axis=1)
    accuracy.plot(coherences, evaluation.choice_probabilities[:half, 0], style, label=label)
    speed.plot(coherences, mean_times, style, label=label)


def _draw_rules(ax, comparison):
    optimal, threshold = comparison.optimal, comparison.observer.threshold
    plot.boundaries(optimal.task, optimal.policy, ax=ax)
    fitted = ax.hlines([-threshold, threshold], *ax.get_xlim(), color="k")
    reach = max(ax.get_ylim()[1], 1.2 * threshold)
    ax.set(ylim=(-reach, reach), xlabel="Decision time (s)", ylabel="Accumulated evidence")
    ax.legend(
        [fitted, Patch(color="0.9")],
        ["Fitted thresholds", "Optimal rule keeps sampling"],
        loc="center left",
        fontsize="small",
    )
