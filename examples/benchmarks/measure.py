"""Time and memory of one call."""

import time
import tracemalloc


def timed(function, patience=0.5):
    """The result, and the best time of as many calls as fit in `patience` seconds."""
    times = []
    while sum(times) < patience:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return result, min(times)


def peak_megabytes(function):
    """The most memory that the call allocates at once. Tracing is slow, so this is not timed."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
