"""Find the rule that earns the most reward per unit of time, see what it does, and run it."""

from scipy import stats

import rewardrate as rr

# One observation arrives each step. A correct answer pays 1, takes 200 steps to register, and
# must beat a deadline that falls with chance 0.001 a step.
hypotheses = [stats.norm(0.25, 1), stats.norm(-0.25, 1)]
task = rr.Task(hypotheses, hazard=0.001, non_decision_time=200)

best = rr.maximize_reward_rate(task)
low, high = best.bounds
lower, upper = best.policy.thresholds
print(f"The maximal reward rate is {best.rate:.7f}, with bounds {high - low:.0e} apart.")
print(f"The rule samples while the belief in hypothesis 0 is between {lower:.4f} and {upper:.4f}.")

performance = rr.evaluate(task, best.policy)
samples, missed = task.prior @ performance.mean_samples, task.prior @ performance.miss_probabilities
print(f"It takes {samples:.1f} observations on average.")
print(f"It is right in {performance.accuracy:.1%} of trials, and too late in {missed:.1%}.")

trials = rr.simulate(task, best.policy, 100_000, rng=0)
print(f"100,000 simulated trials earn {trials.reward_rate:.6f} +/- {trials.standard_error:.6f}.")

path = rr.replay(task, best.policy, [0.9, 1.4, -0.3, 2.1, 1.6, 0.2])
print(f"On a recorded stream it chooses {path.decision} after {path.samples} observations.")
