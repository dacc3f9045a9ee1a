"""How records print, in a terminal and in a notebook."""

from __future__ import annotations

import html
import math
import sys

import numpy as np
from numpy.typing import ArrayLike


class Record:
    """A record that prints as a table of labelled rows."""

    def _rows(self) -> dict[str, str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        rows = self._rows()
        width = max(map(len, rows), default=0)
        lines = [f"  {label:{width}}  {text}" for label, text in rows.items()]
        return "\n".join([type(self).__name__, *lines])

    def _repr_html_(self) -> str:
        left = ' style="text-align: left"'
        rows = "".join(
            f"<tr><th{left}>{html.escape(label)}</th><td{left}>{html.escape(text)}</td></tr>"
            for label, text in self._rows().items()
        )
        return f"<table><caption{left}>{type(self).__name__}</caption>{rows}</table>"


def brief(value: ArrayLike) -> str:
    """A number or an array on one line; a large array is cut short."""
    text = np.array2string(
        np.asarray(value, float),
        separator=", ",
        threshold=30,
        edgeitems=2,
        max_line_width=sys.maxsize,
        formatter={"float_kind": "{:.6g}".format},
    )
    return " ".join(text.split())


def supported(value: float, error: float) -> str:
    """`value` with only the digits that an absolute `error` leaves meaningful."""
    if value == 0 or not math.isfinite(value + error):
        return f"{value:.3g}"
    error = max(error, 1e-12 * abs(value))
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(error))
    return f"{value:.{max(digits, 1)}g}"


def interval(low: float, high: float) -> str:
    """Bounds rounded outward, to two digits past where they part."""
    size = max(abs(low), abs(high))
    if size == 0:
        return "[0, 0]"
    unit = 10.0 ** (math.floor(math.log10(max(high - low, 1e-12 * size))) - 1)
    return f"[{math.floor(low / unit) * unit:.14g}, {math.ceil(high / unit) * unit:.14g}]"
