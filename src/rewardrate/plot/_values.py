"""The Bayes risk W, against the belief and against the cost of time."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rewardrate._arrays import quiet
from rewardrate._policies.base import CONTINUE
from rewardrate._solvers.rate import RewardRate
from rewardrate._solvers.risk import BayesRisk, minimize_bayes_risk
from rewardrate.bellman import terminal_costs
from rewardrate.plot._common import SAMPLING, as_axes, as_hypothesis, check_result, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BELIEFS = 401
_COSTS = 20


@quiet
def bayes_risk(
    solution: BayesRisk, *, between: tuple[int, int] = (0, 1), ax: Axes | None = None
) -> Axes:
    """Draw the minimal Bayes risk W and the risk h of answering at once, against the belief.

    The rule samples where W is below h. Both are for the start of a trial.

    Parameters
    ----------
    solution : result of `rewardrate.minimize_bayes_risk`
    between : (int, int)
        The two hypotheses that share the belief; any others have none of it.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import rewardrate as rr
    >>> ax = bayes_risk(rr.minimize_bayes_risk(rr.Task([[0.75, 0.25], [0.25, 0.75]]), cost=0.02))
    >>> [f"{line.get_label()}: {line.get_ydata().max():.3f}" for line in ax.lines]
    ['h, answering at once: 0.500', 'W, the best rule: 0.147']
    """
    check_result("solution", solution, BayesRisk, "minimize_bayes_risk")
    task = solution.task
    if np.shape(between) != (2,) or between[0] == between[1]:
        raise ValueError(f"between is {between!r}; give the indices of two different hypotheses")
    first, second = (as_hypothesis("between", index, task) for index in between)
    ax = as_axes(ax)
    shares = np.linspace(0, 1, _BELIEFS)
    beliefs = np.zeros((_BELIEFS, len(task.prior)))
    beliefs[:, first], beliefs[:, second] = shares, 1 - shares
    at_once = terminal_costs(
        task,
        solution.cost,
        beliefs,
        error_costs=solution.error_costs,
        deadline_costs=solution.deadline_costs,
    ).min(axis=1)
    risks = solution.value(beliefs)
    ax.plot(shares, at_once, "--", color="0.3", label="h, answering at once")
    ax.plot(shares, risks, color="C0", label="W, the best rule")
    sampling = solution.policy.decide(beliefs) == CONTINUE
    ax.fill_between(shares, risks, at_once, where=sampling, color=SAMPLING, label="Keep sampling")
    against = f", against {second}" if len(task.prior) > 2 else ""
    ax.set(xlim=(0, 1), xlabel=f"Belief in hypothesis {first}{against}", ylabel="Bayes risk")
    legend(ax)
    return ax


@quiet
def rate_search(solution: RewardRate, *, ax: Axes | None = None) -> Axes:
    """Draw the Bayes risk against the cost of time, and the search for V: the paper's Figure 2.

    W at the prior reaches the reward of knowing the hypothesis, Σ r_j π_j, at the cost V. The two
    bounds on W reach it at l0 and u0, where the search starts. The curve takes 20 coarse solves.

    Parameters
    ----------
    solution : result of `rewardrate.maximize_reward_rate`
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.75, 0.25], [0.25, 0.75]], hazard=0.01, non_decision_time=10)
    >>> rate_search(rr.maximize_reward_rate(task, method="bisection")).get_xlabel()
    'Cost of time, c'
    """
    check_result("solution", solution, RewardRate, "maximize_reward_rate")
    task, (low, high) = solution.task, solution.bracket
    if high <= 0:
        raise ValueError(
            "solution is for a task in which no answer earns anything, so V is 0 and there was no "
            "search to draw; give some answer a reward above 0"
        )
    ax = as_axes(ax)
    best_rewards = task.rewards.max(axis=1)
    level = task.prior @ best_rewards
    costs = np.linspace(0.01, 1.15, _COSTS) * high
    risks = [minimize_bayes_risk(task, cost, rtol=1e-2).risk for cost in costs]
    at_once = [terminal_costs(task, cost, task.prior).min() for cost in costs]
    knowing = level - task.prior @ best_rewards.clip(0) * (1 - costs / high)
    ax.axhline(level, color="0.3", linewidth=1, label="Reward if the hypothesis is known")
    ax.plot(costs, at_once, "--", color="0.5", label="Upper bound: answering at once")
    ax.plot(costs, risks, color="C0", label="W, the best rule")
    ax.plot(costs, knowing, ":", color="0.5", label="Lower bound: no errors or misses")

    tried = np.array([(step.cost, level - step.gain) for step in solution.history])
    ax.plot(*tried.T, "o", color="C3", markersize=4, label="Costs tried, in order")
    for index, (cost, risk) in enumerate(tried):
        # Later steps crowd around V, where their numbers would be unreadable.
        if (np.abs(tried[:index, 0] - cost) > 0.025 * high).all():
            ax.annotate(
                str(index + 1), (cost, risk), (2, -12), textcoords="offset points", color="C3"
            )
    marks = {"V": solution.rate}
    for name, cost in ("l₀", low), ("u₀", high):
        if abs(cost - solution.rate) > 0.03 * high:
            marks[name] = cost
    for cost in marks.values():
        ax.axvline(cost, color="0.85", linewidth=1, zorder=0)
    ax.secondary_xaxis("top").set_xticks(list(marks.values()), list(marks))
    ax.set(xlim=(0, costs[-1]), xlabel="Cost of time, c", ylabel="Bayes risk at the prior")
    legend(ax)
    return ax
