"""GMRES, for the linear systems of policy evaluation.

scipy's own orthogonalises in a Python loop, which costs more than these small, fast operators do.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rewardrate._arrays import Floats

Operator = Callable[[Floats], Floats]

_MAX_BASIS = 2**24  # numbers kept


def gmres(apply: Operator, precondition: Operator, target: Floats, tolerance: float) -> Floats:
    """One cycle toward ``apply(x) = target``, ended once the residual's entries near `tolerance`.

    The caller measures the true residual, and calls again if need be.
    """
    limit = int(np.clip(_MAX_BASIS // target.size, 10, 150))
    length = float(np.linalg.norm(target))
    if length == 0:
        return target
    goal = tolerance * length / float(np.abs(target).max()) / 2
    basis = np.empty((limit + 1, target.size))
    basis[0] = target.ravel() / length
    hessenberg = np.zeros((limit + 1, limit))
    # The least residual is length / |null|, where null is orthogonal to the Hessenberg columns.
    null = np.ones(limit + 1)
    null_squared = 1.0
    for size in range(1, limit + 1):
        known = basis[:size]
        image = apply(precondition(known[-1].reshape(target.shape))).ravel()
        column = known @ image
        image -= column @ known
        rest = max(float(image @ image) ** 0.5, 1e-30)
        hessenberg[:size, size - 1], hessenberg[size, size - 1] = column, rest
        np.divide(image, rest, out=basis[size])
        null[size] = entry = -float(null[:size] @ column) / rest
        null_squared += entry**2
        if length**2 <= goal**2 * null_squared:
            break
    # Taking the residual that is left from the target leaves a consistent triangular system.
    left = length / null_squared * null[1 : size + 1]
    mix = np.linalg.solve(hessenberg[1 : size + 1, :size], -left)
    return precondition((mix @ basis[:size]).reshape(target.shape))
