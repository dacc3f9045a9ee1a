"""The tree of histories, against every rule that there is."""

import itertools
import pickle

import numpy as np
import pytest

from rewardrate import SizeError
from rewardrate.finite_horizon import solve_tree

LOSSES = [[0, 20], [20, 0]]


def markov(history):
    """Three chains on two symbols; the last never repeats a 1."""
    chains = np.array([[[0.8, 0.2], [0.3, 0.7]], [[0.3, 0.7], [0.6, 0.4]], [[0.5, 0.5], [1, 0]]])
    return chains[:, history[-1]] if history else np.full((3, 2), 0.5)


def urn(history):
    """Pólya urns, in which every past draw matters."""
    balls = np.array([[1.0, 3], [3, 1], [2, 2]]) + np.bincount(history, minlength=2)
    return balls / balls.sum(axis=1, keepdims=True)


def coins(history):
    return [[0.75, 0.25], [0.25, 0.75]]


def probability(conditional, history):
    steps = [conditional(history[:n])[:, symbol] for n, symbol in enumerate(history)]
    return np.prod([np.ones(3), *steps], axis=0)


def every_rule(history, least, horizon):
    """Each deterministic stopping rule, as the list of histories at which it ends."""
    if len(history) >= least:
        yield [history]
    if len(history) < horizon:
        branches = [every_rule((*history, symbol), least, horizon) for symbol in (0, 1)]
        yield from (left + right for left, right in itertools.product(*branches))


@pytest.mark.parametrize("least", [0, 1, 2])
@pytest.mark.parametrize("conditional", [markov, urn])
def test_no_rule_beats_the_optimum_and_each_has_its_own_risk(conditional, least):
    rng = np.random.default_rng(least)
    loss_prior, cost_prior = rng.dirichlet([5, 5, 5], 2)
    histories = [h for n in range(5) for h in itertools.product((0, 1), repeat=n)]
    base = 30 * np.column_stack([1 - np.eye(3), np.full(3, 0.55)])
    losses = {h: base + rng.random((3, 4)) for h in histories}

    def total_cost(history):
        return np.array([0.2, 0.5, 1]) * (len(history) + sum(history))

    tree = solve_tree(
        2,
        losses.get,
        4,
        conditional=conditional,
        loss_prior=loss_prior,
        cost_prior=cost_prior,
        total_cost=total_cost,
        min_samples=least,
    )
    ending = {}
    for history in histories:
        chance = probability(conditional, history)
        expected = (loss_prior * chance) @ losses[history]
        ending[history] = expected.min() + (cost_prior * chance) @ total_cost(history)
        if len(history) >= least:
            assert tree.decision[len(history)][history] == expected.argmin()
    rules = list(every_rule((), least, 4))
    risks = [sum(ending[history] for history in rule) for rule in rules]
    assert tree.risk == pytest.approx(min(risks), rel=1e-13)
    assert tree.risk_of(tree.stop) == pytest.approx(tree.risk, rel=1e-13)
    for rule, risk in zip(rules[::25], risks[::25], strict=True):
        assert tree.risk_of(rule.__contains__) == pytest.approx(risk, rel=1e-13)
    best = rules[np.argmin(risks)]
    assert tree.mean_samples == pytest.approx(
        sum(len(h) * probability(conditional, h) for h in best)
    )


def test_joint_and_conditional_densities_agree():
    losses = 40 * (1 - np.eye(3))
    given_joint = solve_tree(2, losses, 5, joint=lambda history: probability(markov, history))
    given_conditional = solve_tree(2, losses, 5, conditional=markov)
    for ours, theirs in zip(given_joint.value, given_conditional.value, strict=True):
        assert ours == pytest.approx(theirs)


def test_terms_of_the_recursion_by_hand():
    tree = solve_tree("ht", LOSSES, 2, conditional=coins)
    assert tree.stopping_loss[1] == pytest.approx([2.5, 2.5])
    assert tree.stopping_loss[2] == pytest.approx(np.array([[0.625, 1.875], [1.875, 0.625]]))
    assert tree.continuation_loss[1] == pytest.approx([3, 3])
    assert tree.value[1] == pytest.approx([2.5, 2.5])
    assert tree.risk == pytest.approx(6)
    assert tree.choice_probabilities == pytest.approx(np.array(coins(())))


def test_a_randomised_rule_mixes_the_risks():
    tree = solve_tree(2, LOSSES, 3, conditional=coins)
    early, late = tree.risk_of([0, 1, 0, 1]), tree.risk_of([0, 0, 0, 1])
    assert tree.risk_of([0, 0.3, 0, 1]) == pytest.approx(0.3 * early + 0.7 * late)


def test_an_optimal_rule_may_randomise_on_ties_only():
    # Guessing loses 2; one observation costs 1 and leaves a loss of 1.
    tree = solve_tree(2, [[0, 4], [4, 0]], 3, conditional=coins, min_samples=0)
    assert tree.tied[0]
    assert not tree.tied[1].any()
    assert tree.risk_of([0.37, 1, 1, 1]) == pytest.approx(tree.risk)
    assert tree.risk_of([0.37, 0.9, 1, 1]) > tree.risk + 0.01


def test_result_pickles():
    tree = solve_tree(2, lambda history: LOSSES, 3, conditional=lambda history: coins(history))
    assert pickle.loads(pickle.dumps(tree)).risk_of(tree.stop) == pytest.approx(tree.risk)


@pytest.mark.parametrize(("horizon", "size"), [(30, "2,147,483,647"), (10**6, r"10\^301030")])
def test_a_large_tree_is_refused_before_any_function_is_called(horizon, size):
    with pytest.raises(SizeError, match=f"{size} histories.*finite_horizon.solve"):
        solve_tree(2, LOSSES, horizon, conditional=pytest.fail)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one of joint and conditional"),
        ({"joint": lambda history: [0.5, 0.5]}, "whole history"),
        ({"conditional": lambda history: [[0.5, 0.6], [0.5, 0.5]]}, "sums to 1.1"),
        ({"conditional": lambda history: np.full((2, 3), 1 / 3)}, "each of the 2 symbols"),
        ({"conditional": np.eye(2)}, "function of the history"),
        ({"conditional": coins, "total_cost": 1}, "function of the history"),
        ({"conditional": coins, "total_cost": lambda history: 1 / len(history)}, "cannot decrease"),
        ({"conditional": coins, "min_samples": 4}, "raise the horizon"),
        ({"conditional": markov}, "each of the 3 hypotheses"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        solve_tree(2, LOSSES, 3, **arguments)


@pytest.mark.parametrize("rule", [[0, 1], [0, 1.5, 0, 1], [0, [1, 1, 1], 0, 1]])
def test_bad_rule(rule):
    with pytest.raises(ValueError, match="rule"):
        solve_tree(2, LOSSES, 3, conditional=coins).risk_of(rule)
