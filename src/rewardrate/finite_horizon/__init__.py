"""Optimal truncated sequential procedures, by Novikov's backward induction.

`solve_tree` takes the general problem, with dependent observations, on the tree of histories.
`solve` runs the same recursion on sufficient statistics for independent observations, and
`solve_unbounded` takes its limit. `design` and `design_minimax` start from error rates instead
of losses. Nothing here is shared with the reward-rate solvers, so each can check the other.
"""

from rewardrate.finite_horizon._design import design, design_minimax
from rewardrate.finite_horizon._plan import Plan
from rewardrate.finite_horizon._solve import solve, solve_unbounded
from rewardrate.finite_horizon._tree import solve_tree

__all__ = ["Plan", "design", "design_minimax", "solve", "solve_tree", "solve_unbounded"]
