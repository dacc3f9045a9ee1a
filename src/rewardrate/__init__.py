"""When to stop sampling and what to choose: optimal sequential decisions, with bounds that hold."""

from rewardrate import belief, bellman, finite_horizon, plot, simplex
from rewardrate._cross_check import cross_check
from rewardrate._errors import ConvergenceError, SizeError
from rewardrate._evaluation.refine import evaluate
from rewardrate._evaluation.result import Evaluation
from rewardrate._likelihood import trial_log_likelihood
from rewardrate._live import replay, start_trial
from rewardrate._parallel import sweep
from rewardrate._policies.base import CONTINUE, Policy
from rewardrate._policies.conventional import FixedSamplePolicy, MSPRTPolicy, SumThresholdPolicy
from rewardrate._policies.threshold import ThresholdPolicy
from rewardrate._simulation import simulate
from rewardrate._solvers.rate import maximize_reward_rate
from rewardrate._solvers.risk import minimize_bayes_risk
from rewardrate._solvers.surface import reward_rate_surface
from rewardrate._task import Task
from rewardrate._tuning import tune_policy
from rewardrate.belief import update_belief

__all__ = [
    "CONTINUE",
    "ConvergenceError",
    "Evaluation",
    "FixedSamplePolicy",
    "MSPRTPolicy",
    "Policy",
    "SizeError",
    "SumThresholdPolicy",
    "Task",
    "ThresholdPolicy",
    "belief",
    "bellman",
    "cross_check",
    "evaluate",
    "finite_horizon",
    "maximize_reward_rate",
    "minimize_bayes_risk",
    "plot",
    "replay",
    "reward_rate_surface",
    "simplex",
    "simulate",
    "start_trial",
    "sweep",
    "trial_log_likelihood",
    "tune_policy",
    "update_belief",
]
