"""Pickle scipy's new distribution objects, which the standard pickler mishandles.

`stats.Normal(mu=3)` comes back as a standard normal, classes from `make_distribution` are local,
and transformed distributions hold lambdas.
"""

from __future__ import annotations

import importlib
import io
import marshal
import pickle
import sys
import types
from typing import Any


def dumps(distribution: Any) -> bytes:
    """Bytes from which `pickle.loads` restores the distribution."""
    buffer = io.BytesIO()
    _Pickler(buffer).dump(distribution)
    return buffer.getvalue()


class _Pickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        from scipy import stats

        if isinstance(obj, stats.Normal):
            return _blank, (type(obj),), vars(obj)
        if not isinstance(obj, type | types.FunctionType) or "<" not in obj.__qualname__:
            return NotImplemented
        if isinstance(obj, types.FunctionType):
            cells = [cell.cell_contents for cell in obj.__closure__ or ()]
            code = sys.implementation.cache_tag, marshal.dumps(obj.__code__)
            return _function, (*code, obj.__module__, obj.__defaults__, cells)
        for formula in vars(obj).values():
            # make_distribution copies the bound methods of its argument into the class.
            if isinstance(formula, types.MethodType):
                return stats.make_distribution, (formula.__self__,)
        return NotImplemented


def _blank(kind: type) -> object:
    return object.__new__(kind)


def _function(
    interpreter: str, code: bytes, module: str, defaults: tuple[Any, ...] | None, cells: list[Any]
) -> types.FunctionType:
    if interpreter != sys.implementation.cache_tag:
        raise pickle.UnpicklingError(
            f"this transformed distribution was pickled by {interpreter} and opens only there; "
            "build the task again"
        )
    scope = vars(importlib.import_module(module))
    closure = tuple(types.CellType(value) for value in cells)
    return types.FunctionType(marshal.loads(code), scope, None, defaults, closure)
