"""Run independent jobs on several processes or machines, with a progress bar."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, TypeAlias, TypeVar

from rewardrate._arrays import as_count
from rewardrate._errors import missing_extra

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

Workers: TypeAlias = int | Callable[..., Iterable[Any]]


def sweep(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    *,
    workers: Workers = 1,
    progress: bool = False,
) -> list[_Result]:
    """Apply a function to many tasks, or to anything else, in parallel.

    Parameters
    ----------
    function : callable
        Called on each item. Fix its other arguments with `functools.partial`.
    items : iterable
    workers : int or map-like callable
        A number of processes, or -1 for one on each core. They are spawned, so `function` must be
        importable and a script needs the ``if __name__ == "__main__":`` guard. A callable is used
        as ``workers(function, items)``: a pool's ``map``, or that of a `dask.distributed` client.
    progress : bool
        Show a progress bar. It needs the ``progress`` extra.

    Returns
    -------
    list
        The results in the order of `items`, the same whatever `workers` is.

    Examples
    --------
    >>> from functools import partial
    >>> import rewardrate as rr
    >>> tasks = [rr.Task([[p, 1 - p], [1 - p, p]]) for p in (0.6, 0.75)]
    >>> results = rr.sweep(partial(rr.evaluate, policy=rr.FixedSamplePolicy(1)), tasks)
    >>> [round(result.reward_rate, 6) for result in results]
    [0.6, 0.75]
    """
    if not callable(function):
        raise ValueError(f"function is a {type(function).__name__}; give it first, then the items")
    return list(in_order(function, list(items), workers, progress))


def in_order(
    function: Callable[[_Item], _Result], items: Sequence[_Item], workers: Workers, progress: bool
) -> Iterator[_Result]:
    """The results one at a time, so that the caller need not hold them all."""
    with ExitStack() as stack:
        bar = stack.enter_context(_progress_bar(len(items))) if progress else None
        mapper = workers if callable(workers) else _local_map(workers, function, len(items), stack)
        for result in mapper(function, items):
            if bar is not None:
                bar.update()
            # A dask client's map gives futures.
            yield result.result() if hasattr(result, "add_done_callback") else result


def _local_map(
    workers: int, function: Callable[..., Any], jobs: int, stack: ExitStack
) -> Callable[..., Iterable[Any]]:
    count = (os.cpu_count() or 1) if workers == -1 else as_count("workers", workers, minimum=1)
    if min(count, jobs) <= 1:
        return map
    try:
        pickle.dumps(function)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise ValueError(
            f"the work cannot be sent to other processes ({error}); define functions and classes "
            "at the top of a module, or use workers=1"
        ) from None
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # Forking a process that has BLAS threads can deadlock.
    pool = ProcessPoolExecutor(min(count, jobs), mp_context=get_context("spawn"))
    stack.callback(pool.shutdown, cancel_futures=True)
    return pool.map


def _progress_bar(total: int) -> Any:
    try:
        from tqdm.auto import tqdm
    except ImportError:
        raise missing_extra("progress=True", "tqdm", "progress") from None
    return tqdm(total=total)
