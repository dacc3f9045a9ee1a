"""The maximal reward rate and its thresholds, over priors and non-decision times."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rewardrate._arrays import Floats, quiet
from rewardrate._solvers.surface import RewardRateSurface
from rewardrate.plot._common import as_axes, check_result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABELS = {"rate": "Maximal reward rate, V", "thresholds": "Thresholds, l and u"}
_TIME = "Non-decision time, T₀"


@quiet
def surface(
    result: RewardRateSurface,
    quantity: Literal["rate", "thresholds"] = "rate",
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw V, or the thresholds l and u, over priors and non-decision times: Figures 3 to 6.

    Each non-decision time is a curve against the prior. Axes made with ``projection="3d"`` get a
    surface instead.

    Parameters
    ----------
    result : result of `rewardrate.reward_rate_surface`
        Priors are placed by their belief in hypothesis 0 or, if that repeats, by their index.
    quantity : "rate" or "thresholds"
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.7, 0.3], [0.3, 0.7]], hazard=0.01)
    >>> ax = surface(rr.reward_rate_surface(task, [0.1, 0.5, 0.9], [10, 20]))
    >>> ax.lines[0].get_ydata().round(4)
    array([0.0851, 0.0599, 0.0851])
    """
    check_result("result", result, RewardRateSurface, "reward_rate_surface")
    if quantity not in _LABELS:
        raise ValueError(f"quantity is {quantity!r}; choose 'rate' or 'thresholds'")
    sheets = np.array([result.rate] if quantity == "rate" else [result.lower, result.upper])
    if np.isnan(sheets).all():
        raise ValueError(
            "quantity is 'thresholds', but these rules have no pair of them, which needs two "
            "hypotheses and two choices; draw the 'rate'"
        )
    priors, prior_label = result.priors[:, 0], "Prior belief in hypothesis 0"
    if len(np.unique(priors)) < len(priors):
        priors, prior_label = np.arange(len(priors), dtype=float), "Index of the prior"
    rows, columns = priors.argsort(), result.non_decision_times.argsort()
    sheets = np.where(np.isfinite(sheets), sheets, np.nan)[:, rows][:, :, columns]
    ax = as_axes(ax)
    draw = _draw_sheets if ax.name == "3d" else _draw_curves
    draw(ax, priors[rows], result.non_decision_times[columns], sheets, _LABELS[quantity])
    ax.set_xlabel(prior_label)
    return ax


def _draw_curves(ax: Axes, priors: Floats, times: Floats, sheets: Floats, label: str) -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.ticker import MaxNLocator

    scale = ScalarMappable(cmap="viridis")
    scale.set_array(times)
    # The bar comes first, because it widens the scale if there is only one time.
    ax.figure.colorbar(scale, ax=ax, label=_TIME, ticks=MaxNLocator(5))
    for sheet in sheets:
        for curve, shade in zip(sheet.T, scale.to_rgba(times), strict=True):
            ax.plot(priors, curve, color=shade, linewidth=1, marker="o" * (len(priors) == 1))
    ax.set_ylabel(label)


def _draw_sheets(ax: Any, priors: Floats, times: Floats, sheets: Floats, label: str) -> None:
    if min(len(priors), len(times)) < 2:
        raise ValueError("ax is 3-D, and a surface needs two priors and two times; use flat axes")
    grid = np.meshgrid(priors, times, indexing="ij")
    for index, sheet in enumerate(sheets):
        ax.plot_surface(*grid, sheet, color=f"C{len(sheets) - 1 - index}", alpha=0.8, linewidth=0)
    # Rates fall with the non-decision time, so the longest goes in front, where it hides nothing.
    ax.set(ylim=(times[-1], times[0]), ylabel=_TIME, zlabel=label)
    ax.view_init(elev=18, azim=-50)
    ax.locator_params(nbins=4)
