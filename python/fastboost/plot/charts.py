"""Importances, and the learning curve."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fastboost.checks import NONE, is_list, one_of, whole
from fastboost.metrics import GREATER_IS_BETTER, Metric
from fastboost.plot.canvas import INK, axes_for, model_of
from fastboost.plot.text import name_ticks, wrapped, write

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BARS = 500
_TOTALS = {"gain": "Total gain", "split": "Number of splits", "cover": "Total cover"}


def _amount(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e9 else f"{value:.4g}"


def importance(
    estimator: Any,
    *,
    kind: Literal["gain", "split", "cover"] = "gain",
    top: int | None = 20,
    ax: "Axes | None" = None,
) -> "Axes":
    """Bars of `estimator.importances(kind)` for the `top` columns, or with None for all, the largest first."""
    schema = model_of(estimator).schema
    (whole(1) | NONE).check("top", top)
    totals = estimator.importances(kind)
    order = np.argsort(-totals, kind="stable")[:top]
    if len(order) > MAX_BARS:
        raise ValueError(f"that would be {len(order):,} bars, and the limit is {MAX_BARS}: lower top")
    names = [wrapped(schema.name(position), 36, 2) for position in order]
    ax = axes_for(ax, 7.5, 1.1 + len(names) * (0.42 if "\n" in "".join(names) else 0.28))
    bars = ax.barh(np.arange(len(order)), totals[order], color=INK)
    ax.bar_label(bars, list(map(_amount, totals[order])), padding=3, fontsize="small")
    name_ticks(ax.yaxis, range(len(order)), names)
    ax.set(xlim=(0, 1.2 * totals.max() or 1), ylim=(len(order) - 0.4, -0.6), xlabel=_TOTALS[kind])
    ax.locator_params("x", nbins=5, integer=kind == "split")
    ax.set_title("Importance" + (f": top {top} of {len(totals):,}" if len(order) < len(totals) else ""))
    return ax


def _greater_is_better(estimator: Any, metric: str) -> bool | None:
    """None for the user's own metric once a file has dropped it."""
    given = estimator.params_["eval_metric"]
    if isinstance(given, str) and given == "custom":
        return None
    items = list(given) if is_list(given) else [given]
    item = items[list(estimator.evals_result_["validation"]).index(metric)] if items else None
    if callable(item):
        return isinstance(item, Metric) and item.greater_is_better
    return metric.partition("@")[0] in GREATER_IS_BETTER


def learning_curve(estimator: Any, *, metric: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """A validation metric after each round, with its best marked. The default is the one that stops early."""
    model_of(estimator, needs_trees=False)
    history = getattr(estimator, "evals_result_", {}).get("validation")
    if not history:
        raise ValueError(
            f"this {type(estimator).__name__} has no learning curve, because it validated on no rows: "
            "fit a FastBoost estimator with X_val and y_val, or with early_stopping_rounds"
        )
    metric = next(iter(history)) if metric is None else metric
    one_of(*history).check("metric", metric)
    values = np.array(history[metric], np.float64)
    ax = axes_for(ax, 7, 4.2)
    (curve,) = ax.plot(np.arange(1, len(values) + 1), values, marker="." if len(values) < 30 else "")
    greater = _greater_is_better(estimator, metric)
    if greater is not None and np.isfinite(values).any():
        best = int(np.nanargmax(values) if greater else np.nanargmin(values))
        label = f"best: {values[best]:.5g} at round {best + 1:,}"
        ax.plot(best + 1, values[best], "o", color=curve.get_color(), label=label)
        ax.axvline(best + 1, color=curve.get_color(), linestyle=":", linewidth=1)
        ax.legend(loc="lower right" if greater else "upper right")
    members = len(estimator.members_)
    ax.set(xlabel="Round", title="Learning curve" + (f" of the largest of {members} members" * (members > 1)))
    write(ax.set_ylabel, wrapped(f"Validation {metric}", 40, 2))
    ax.locator_params("x", integer=True, min_n_ticks=1)
    ax.grid(alpha=0.3)
    return ax
