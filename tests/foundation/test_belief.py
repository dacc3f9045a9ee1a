"""The belief kernels against Bayes' rule written out with scipy's own densities."""

import numpy as np
import pytest
from scipy import special, stats

import rewardrate as rr
from rewardrate import belief

COINS = [[0.75, 0.25], [0.25, 0.75]]
EVEN = [0.5, 0.5]


@pytest.mark.parametrize(
    "laws",
    [
        [stats.norm(mean, 2) for mean in (0, 1, 3)],
        [stats.norm(0, 1), stats.expon(), stats.uniform(-1, 3)],
        [stats.cauchy(), stats.t(0.3)],
        [stats.poisson(2), stats.binom(5, 0.4), stats.geom(0.3)],
        [stats.multivariate_normal(mean, [[2, 1], [1, 3]]) for mean in np.eye(2)],
        [stats.multivariate_normal([0, 1], spread) for spread in (1, 2, [[2, 1], [1, 3]])],
    ],
)
def test_bayes_rule_and_the_predictive_distribution(laws):
    rng = np.random.default_rng(0)
    beliefs, seen = rng.dirichlet(np.ones(len(laws)), (4, 1)), laws[0].rvs(7, random_state=rng)
    densities = np.stack([(getattr(law, "pmf", None) or law.pdf)(seen) for law in laws], axis=-1)
    joint, given = beliefs * densities, beliefs.copy()
    expected = joint / joint.sum(axis=-1, keepdims=True)
    with np.errstate(divide="ignore"):
        scores = np.log(densities) - 5000
    with np.errstate(all="raise"):
        assert rr.update_belief(laws, beliefs, seen) == pytest.approx(expected)
        assert rr.update_belief(laws, beliefs[2, 0], seen[3]) == pytest.approx(expected[2, 3])
        assert belief.log_predictive(laws, beliefs, seen) == pytest.approx(np.log(joint.sum(-1)))
        assert belief.update_from_log_likelihoods(beliefs, scores) == pytest.approx(expected)
        assert np.exp(belief.update_log_belief(np.log(beliefs), scores)) == pytest.approx(expected)
    assert (beliefs == given).all()


def test_the_belief_is_a_martingale():
    table, prior = [[0.5, 0.3, 0.2, 0], [0, 0.1, 0.2, 0.7]], [0.3, 0.7]
    chances = np.exp(belief.log_predictive(table, prior, range(4)))
    assert chances @ rr.update_belief(table, prior, range(4)) == pytest.approx(prior)


def test_the_killed_process_freezes():
    expired, now = [False, False, True, True], [False, True, False, True]
    after, over = belief.killed_update(COINS, EVEN, expired, 0, now)
    assert after == pytest.approx(np.array([COINS[0], EVEN, EVEN, EVEN]))
    assert over.tolist() == [False, True, True, True]


def test_a_long_stream_comes_back_from_beyond_underflow():
    logs = np.log(EVEN)
    with np.errstate(all="raise"):
        for symbol in [0] * 1000 + [1] * 1001:
            logs = belief.update_log_belief(logs, np.log(COINS)[:, symbol])
    assert np.exp(logs) == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize(
    ("laws", "seen", "log_odds"),
    [
        ([stats.norm(0), stats.norm(80)], 40.01, -0.8),
        ([stats.norm(1e9), stats.norm(1e9 + 1)], 1e9 + 0.25, 0.25),
        ([stats.norm(0, 1e-12), stats.norm(1e-12, 1e-12)], 0, 0.5),
        ([stats.poisson(1), stats.poisson(1.001)], 1000, 0.001 - 1000 * np.log(1.001)),
        ([stats.poisson(1, 0.1), stats.poisson(2, loc=0.1)], 4.1, 1 - 4 * np.log(2)),
        ([stats.uniform(0), stats.uniform(2)], 0.5, np.inf),
        ([stats.beta(0.5, 1), stats.beta(0.5, 2)], 0, np.log(0.5 / 0.75)),
        ([stats.beta(1, 0.5), stats.beta(2, 0.5)], 1, np.log(0.5 / 0.75)),
        ([stats.beta(0.5, 0.4), stats.beta(2, 2)], 1, np.inf),
    ],
)
def test_awkward_observations(laws, seen, log_odds):
    with np.errstate(all="raise"):
        after = rr.update_belief(laws, EVEN, seen)
    assert after == pytest.approx(special.expit([log_odds, -log_odds]), abs=1e-9)


def test_draws_that_land_on_an_infinite_density_are_scored():
    model = rr.Task([stats.beta(1, 0.05), stats.beta(1, 0.1)]).observations
    seen = model.sample(np.zeros(200, int), np.random.default_rng(0))
    assert (seen == 1).any()
    assert (rr.update_belief(model, EVEN, seen[seen == 1])[:, 0] > 0.7).all()


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (rr.update_belief, (COINS, EVEN, np.nan), "observation contains NaN"),
        (rr.update_belief, ([stats.norm(), stats.norm(1)], EVEN, np.nan), "contains NaN"),
        (rr.update_belief, (COINS, EVEN, 2), "not a symbol"),
        (rr.update_belief, (COINS, EVEN, 0.5), "not a symbol"),
        (rr.update_belief, ([[1, 0], [1, 0]], EVEN, 1), "impossible"),
        (rr.update_belief, (np.eye(2), [1, 0], 1), "impossible"),
        (rr.update_belief, ([stats.expon(), stats.uniform()], EVEN, -1), "impossible"),
        (rr.update_belief, ([stats.poisson(1, 0.1), stats.poisson(2, 0.1)], EVEN, 1), "impossible"),
        (rr.update_belief, (COINS, [0.5, 0.6], 0), "belief sums to 1.1"),
        (rr.update_belief, (COINS, [EVEN] * 3, [0, 1]), "broadcast on the others"),
        (rr.update_belief, ([stats.multivariate_normal(EVEN)] * 2, EVEN, 1), "2 components"),
        (belief.update_from_log_likelihoods, (EVEN, [0, np.inf]), "below"),
        (belief.update_from_log_likelihoods, (EVEN, [0]), "agree on the last axis"),
        (belief.update_log_belief, ([0, 0], [-np.inf, -np.inf]), "impossible"),
        (belief.killed_update, (COINS, EVEN, [False] * 3, [0, 1], False), "expired has shape"),
        (belief.killed_update, (COINS, EVEN, False, 0, 0.1), "expires_now holds numbers"),
    ],
)
def test_bad_input(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
