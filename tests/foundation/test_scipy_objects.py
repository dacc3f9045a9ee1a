"""Every kind of scipy object means what its frozen twin does, before and after it is copied."""

import copy
import pickle

import numpy as np
import pytest
from scipy import stats
from solvers.known import COINS, DICE, normals, overlap

import rewardrate as rr

Gamma = stats.make_distribution(stats.gamma)

# Each pair of functions makes the same experiment from a parameter, 1 or 2.
TWINS = {
    "normal": (lambda x: stats.Normal(mu=3 * x, sigma=2), lambda x: stats.norm(3 * x, 2)),
    "affine": (lambda x: x - x * stats.Normal(), lambda x: stats.norm(x, x)),
    "uniform": (lambda x: stats.Uniform(a=0, b=x), lambda x: stats.uniform(0, x)),
    "made": (lambda x: Gamma(a=x), stats.gamma),
    "transformed": (lambda x: stats.exp(stats.Normal(mu=x)), stats.norm),
    "truncated": (
        lambda x: stats.truncate(stats.Normal(mu=x), 0, 4),
        lambda x: stats.truncnorm(-x, 4 - x, x),
    ),
    "mixture": (
        lambda x: stats.Mixture([stats.Normal(mu=x), stats.Normal(mu=x)], weights=[0.3, 0.7]),
        stats.norm,
    ),
    "histogram": (
        lambda x: stats.rv_histogram(([4 - x, x], [0, 1, 2]), density=False),
        lambda x: stats.bernoulli(x / 4),
    ),
    "listed": (
        lambda x: stats.rv_discrete(values=([-0.5, 4], [1 - x / 4, x / 4]))(loc=0.1),
        lambda x: stats.bernoulli(x / 4),
    ),
    "shifted": (lambda x: stats.poisson(x, 0.1 + x), lambda x: stats.poisson(x, x)),
    "array shape": (lambda x: stats.poisson_binom([x / 4] * 3), lambda x: stats.binom(3, x / 4)),
    "vector": (
        lambda x: stats.multivariate_normal([x, 7], stats.Covariance.from_diagonal([1, 2])),
        stats.norm,
    ),
}
if hasattr(stats, "Binomial"):
    TWINS["binomial"] = lambda x: stats.Binomial(n=4, p=x / 4), lambda x: stats.binom(4, x / 4)


def copies(thing):
    return pickle.loads(pickle.dumps(thing)), copy.deepcopy(thing)


@pytest.mark.parametrize("kind", TWINS)
def test_hypotheses(kind):
    task, twin = (rr.Task([make(1), make(2)], non_decision_time=20) for make in TWINS[kind])
    best = rr.maximize_reward_rate(task, rtol=1e-4)
    assert overlap(best.bounds, rr.maximize_reward_rate(twin, rtol=1e-4).bounds)
    truths = np.array([0, 1] * 5)
    seen = task.observations.sample(truths, np.random.default_rng(0))
    after = rr.update_belief(task.observations, task.prior, seen)
    for other in copies(best):
        model = other.task.observations
        assert (repr(other), repr(other.task)) == (repr(best), repr(task))
        assert (model.sample(truths, np.random.default_rng(0)) == seen).all()
        assert (rr.update_belief(model, task.prior, seen) == after).all()


@pytest.mark.parametrize("kind", [kind for kind in ("made", "binomial", "normal") if kind in TWINS])
def test_deadlines(kind):
    task, twin = (rr.Task(COINS, deadline=make(3), step_duration=0.4) for make in TWINS[kind])
    for other in (task, *copies(task)):
        assert np.array(other.schedule(20)) == pytest.approx(np.array(twin.schedule(20)))


@pytest.mark.parametrize("deadline", [None, 15])
@pytest.mark.parametrize("hypotheses", [COINS, DICE, normals(0, 1, 2), normals(*range(7))])
def test_results_and_their_policies(hypotheses, deadline):
    task = rr.Task(hypotheses, non_decision_time=5, deadline=deadline)
    best = rr.minimize_bayes_risk(task, 0.05, rtol=1e-3)
    beliefs = np.random.default_rng(0).dirichlet(np.full(len(hypotheses), 0.3), 50)
    for other in copies(best):
        assert other.bounds == best.bounds
        assert (other.policy.decide(beliefs, 2) == best.policy.decide(beliefs, 2)).all()
    if len(hypotheses) == 2:
        assert (other.value(beliefs) == best.value(beliefs)).all()


@pytest.mark.parametrize("family", [stats.gamma, stats.poisson])
def test_draws_come_from_the_given_generator_and_not_from_a_copied_state(family):
    laws = [family(1), family(2)]
    for law in laws:
        law.random_state = 0
    first, second = (
        task.observations.sample(np.ones(4000, int), np.random.default_rng(seed))
        for seed, task in enumerate(copies(rr.Task(laws)))
    )
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.06
    assert first.mean() == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(
    "laws",
    [
        [stats.norm(0, 0.2), stats.cauchy(2.2), stats.norm(0, 2.3)],
        [stats.laplace(centre) for centre in (-0.3, 0.06, 0.3, 0.37)],
        [stats.cauchy(0.2), stats.cauchy(0.3), stats.uniform(-0.4, 2)],
        [stats.cauchy(0), stats.cauchy(1)],
    ],
)
def test_coarse_tables_bracket_what_one_observation_is_worth(laws):
    model = rr.Task(laws).observations
    stakes = np.random.default_rng(0).normal(size=(300, len(laws)))
    with np.errstate(all="ignore"):
        tables = *model.tables(32), model.tables(4000).poorer
    poorer, richer, fine = (np.abs(stakes @ table).sum(axis=1) for table in tables)
    assert (poorer <= fine + 1e-6).all()
    assert (fine <= richer + 1e-6).all()
