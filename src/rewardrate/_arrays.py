"""Array types, and the checks that every public function applies to its arguments."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

_P = ParamSpec("_P")
_T = TypeVar("_T")
_A = TypeVar("_A", bound=NDArray[Any])

# Each entry typed to six decimals is off by up to half of this.
_TYPING_ERROR = 1e-6


def quiet(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Shield a public function from the caller's ``np.errstate``.

    Likelihoods underflow and log(0) is -inf by design, so neither may warn or raise.
    """

    @functools.wraps(function)
    def shielded(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return shielded


def frozen(array: _A) -> _A:
    """Make an array that the library owns read-only, and return it."""
    array.flags.writeable = False
    return array


def as_floats(name: str, value: ArrayLike, *, finite: bool = True) -> Floats:
    """A float copy of `value`, free of NaN and, if `finite`, of infinities."""
    try:
        array = np.array(value, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a number or a rectangular array of numbers ({error})"
        ) from None
    if not np.isfinite(array).all():
        if np.isnan(array).any():
            raise ValueError(f"{name} contains NaN; remove or replace the missing values")
        if finite:
            raise ValueError(f"{name} contains an infinity; give finite numbers")
    return array


def entries_of(values: Iterable[Any]) -> Iterable[Any]:
    """The same items, except that a data frame gives its rows and not its column labels."""
    return np.asarray(values) if hasattr(values, "__array__") else values


def as_number(name: str, value: ArrayLike, *, positive: bool = False) -> float:
    """One finite number that is at least zero or, if `positive`, above it."""
    array = as_floats(name, value)
    if array.ndim:
        raise ValueError(f"{name} must be one number, not an array of shape {array.shape}")
    if array < 0 or (positive and array == 0):
        raise ValueError(f"{name} is {array:g}; it must be {'above' if positive else 'at least'} 0")
    return float(array)


def as_count(name: str, value: Any, *, minimum: int = 0) -> int:
    """A whole number that is at least `minimum`; 1e6 counts as whole."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    try:
        count = operator.index(value)
    except TypeError:
        raise ValueError(f"{name} is {value!r}; it must be a whole number") from None
    if count < minimum:
        raise ValueError(f"{name} is {count}; it must be at least {minimum}")
    return count


def as_flags(name: str, value: ArrayLike, batch: tuple[int, ...]) -> Bools:
    """True or false for each belief in a batch of this shape, or for each of a larger batch."""
    flags = as_floats(name, value)
    if not np.isin(flags, (0, 1)).all():
        raise ValueError(f"{name} holds numbers other than 0 and 1; give True or False")
    try:
        np.broadcast_shapes(flags.shape, batch)
    except ValueError:
        raise ValueError(
            f"{name} has shape {flags.shape} but the batch has shape {batch}; give one flag for "
            "all, or one for each"
        ) from None
    return flags.astype(bool)


def as_distributions(name: str, value: ArrayLike, size: int | None = None) -> Floats:
    """Probability vectors along the last axis, rid of the rounding left by typing them in."""
    array = as_floats(name, value)
    if array.ndim == 0 or (size is not None and array.shape[-1] != size):
        raise ValueError(
            f"{name} has shape {array.shape}; its last axis must hold one probability for each of "
            f"the {size or 'm'} hypotheses"
        )
    if array.size and array.min() < 0:
        raise ValueError(f"{name} contains {array.min():g}; probabilities cannot be negative")
    totals = array @ np.ones(array.shape[-1])
    wrong = np.abs(totals - 1) > _TYPING_ERROR * max(array.shape[-1], 2)
    if wrong.any():
        where = f" at index {np.argwhere(wrong)[0].tolist()}" if array.ndim > 1 else ""
        raise ValueError(
            f"{name} sums to {np.asarray(totals)[wrong].flat[0]:.8g}{where}, not 1; "
            "divide the probabilities by their sum"
        )
    array /= totals[..., None]
    return array


def as_prior(name: str, value: ArrayLike, count: int) -> Floats:
    """One distribution over `count` hypotheses."""
    prior = as_distributions(name, value, count)
    if prior.ndim != 1:
        raise ValueError(f"{name} has shape {prior.shape}; give one vector of {count}")
    return prior


def chunks(count: int, size: int = 2**13) -> list[slice]:
    """Runs of items; by default so short that work on one stays in the processor's cache."""
    return [slice(first, first + size) for first in range(0, count, size)]


def row_max(array: Floats) -> Floats:
    """The maximum over the last axis. numpy's own is several times slower when that is short."""
    if array.size < 256 or array.shape[-1] > 16:
        return np.asarray(array.max(axis=-1))
    return np.asarray(functools.reduce(np.maximum, np.moveaxis(array, -1, 0)))
