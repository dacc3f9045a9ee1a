"""Results must not depend on who does the work."""

import sys
from functools import partial

import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import rewardrate as rr

POLICY = rr.ThresholdPolicy(0.2, 0.8)
TASK = rr.Task([stats.Normal(mu=1, sigma=2), stats.Normal(mu=0, sigma=1)], deadline=stats.gamma(9))
TASKS = [TASK.replace(non_decision_time=delay) for delay in (1, 2, 3)]


def assert_same_as_alone(workers):
    alone = rr.simulate(TASK, POLICY, 70_000, rng=5).as_dict()
    for name, values in rr.simulate(TASK, POLICY, 70_000, rng=5, workers=workers).as_dict().items():
        assert_array_equal(values, alone[name])
    job = partial(rr.evaluate, policy=POLICY, rtol=1e-3)
    results = rr.sweep(job, iter(TASKS), workers=workers)
    assert [result.reward_rate for result in results] == [job(task).reward_rate for task in TASKS]


def test_spawned_processes():
    assert_same_as_alone(2)


def test_a_dask_cluster():
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
    ):
        assert_same_as_alone(client.map)
        assert_same_as_alone(client.get_executor().map)


def test_progress_counts_the_items(capsys):
    assert rr.sweep(abs, [-1, 2, -3], progress=True) == [1, 2, 3]
    assert "3/3" in capsys.readouterr().err


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match=r"rewardrate\[progress\]"):
        rr.simulate(TASK, POLICY, 10, progress=True)


def test_bad_workers():
    with pytest.raises(ValueError, match="workers is 0"):
        rr.sweep(abs, [1], workers=0)
    with pytest.raises(ValueError, match="top of a module"):
        rr.sweep(lambda item: item, [1, 2], workers=2)
    with pytest.raises(ValueError, match="give it first"):
        rr.sweep([1, 2], abs)
