"""A column's SHAP values against its own values."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastboost.arrays import Array, Floats, Matrix
from fastboost.checks import NONE, is_list, whole
from fastboost.data.matrix import absent_of, column_of, is_sparse, row_count, take_rows, with_absent
from fastboost.data.table import read_table
from fastboost.model.explanation import shap_values
from fastboost.model.model import Model
from fastboost.plot.canvas import GREY, INK, axes_for, model_of, output_names
from fastboost.plot.scales import Scale, encode_keys, scale_of
from fastboost.plot.text import wrapped, write
from fastboost.threads import thread_limit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLOCK_VALUES = 2**22
_MOST_CATEGORIES = 20
_COLOURS = (0, 1, 2, 3, 4, 5, 6, 8, 9)  # of tab10, without its grey


def _output(estimator: Any, output: Any) -> int:
    outputs, classes = len(estimator._model.intercept), getattr(estimator, "classes_", None)
    if output is None and outputs == 1:
        return 0
    allowed = list(range(outputs)) if classes is None else classes.tolist()[-outputs:]
    if is_list(output) or output not in allowed:
        raise ValueError(f"output must be one of {allowed[:20]}{' ...' * (outputs > 20)}; got {output!r}")
    return allowed.index(output)


def _position(model: Model, column: Any, argument: str) -> int:
    if isinstance(column, bool | np.bool_ | list | np.ndarray):
        raise ValueError(f"{argument} must be one column's name or position; got {column!r}")
    return model.schema.find([column], argument)[0]


def _effects(estimator: Any, matrix: Matrix, background: Matrix | None, position: int, output: int) -> Floats:
    """In blocks, because every column's values are computed on the way."""
    model, threads = estimator._model, thread_limit(estimator.n_jobs)
    effects = np.empty(row_count(matrix))
    step = max(1, _BLOCK_VALUES // (len(model.schema) * len(model.intercept)))
    for start in range(0, len(effects), step):
        rows = slice(start, start + step)
        values = shap_values(model, take_rows(matrix, rows), background, False, threads)
        effects[rows] = np.atleast_3d(values)[:, position, output]
    return effects


def _title(name: str, scale: Scale, width: int) -> str:
    return wrapped(name + (f" ({scale.unit})" if scale.unit else ""), width, 2)


def _along_categories(ax: "Axes", scale: Scale, labels: list[str], jitter: Floats) -> Floats:
    ax.set_xlim(-0.6, len(labels) - 0.4)
    scale.mark(ax.xaxis)
    if len(labels) * max(len(label.encode()) + 1 for label in labels) > 8 * ax.bbox.width / ax.figure.dpi:
        ax.tick_params("x", labelrotation=45)
        for label in ax.get_xticklabels():
            label.set(horizontalalignment="right", rotation_mode="anchor")
    return scale.places + 0.28 * jitter


def _along_numbers(ax: "Axes", scale: Scale, jitter: Floats) -> Floats:
    """What has no place on the axis gets a labelled strip beside it."""
    x, finite = scale.places.copy(), scale.places[np.isfinite(scale.places)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    scale.mark(ax.xaxis)
    margin = 0.05 * (high - low) or max(0.5, 1e-9 * abs(low))
    ends = [low - margin, high + margin]
    strips = [("-inf", 0, x == -np.inf), ("inf", 1, x == np.inf), ("missing", 1, np.isnan(x))]
    strips = [strip for strip in strips if strip[2].any()]
    if not strips:
        return x
    ax.set_xlim(*ends)
    ax.set_xticks([tick for tick in ax.get_xticks() if len(finite) and ends[0] <= tick <= ends[1]])
    width = 0.14 * (ends[1] - ends[0])
    for label, side, rows in strips:
        start, ends[side] = ends[side], ends[side] + (width if side else -width)
        middle = (start + ends[side]) / 2
        x[rows] = middle + 0.3 * width * jitter[rows]
        ax.axvspan(start, ends[side], facecolor=GREY, edgecolor="white", linewidth=2, alpha=0.15, zorder=0)
        ax.text(
            middle, 1.01, label, transform=ax.get_xaxis_transform(), ha="center", va="bottom", size="small"
        )
    ax.set_xlim(*ends)
    return x


def _scatter_in_colour(
    ax: "Axes", x: Floats, y: Floats, scale: Scale, name: str, dots: dict[str, Any]
) -> None:
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap, Normalize

    places, finite = scale.places, scale.places[np.isfinite(scale.places)]
    if len(finite) == 0:
        finite = np.zeros(1)
    if scale.labels is not None:
        shades: Any = ListedColormap(colormaps["tab10"](np.array(_COLOURS[: len(scale.labels)])))
        low, high = -0.5, len(scale.labels) - 0.5
    else:
        # A few extreme values would leave all others one colour.
        shades, (low, high) = colormaps["viridis"], np.percentile(finite, [2, 98])
        if low == high:
            low, high = finite.min() - 0.5 * (np.ptp(finite) == 0), finite.max() + 0.5 * (np.ptp(finite) == 0)
    beyond = ("neither", "min", "max", "both")[int((places < low).any()) + 2 * int((places > high).any())]
    points = ax.scatter(
        x,
        y,
        c=np.clip(places, low, high),
        cmap=shades.with_extremes(bad=GREY),
        norm=Normalize(low, high),
        plotnonfinite=True,
        **dots,
    )
    bar = ax.figure.colorbar(points, ax=ax, extend=beyond, aspect=30)
    scale.mark(bar.ax.yaxis)
    if not np.isfinite(places).any():
        bar.set_ticks([])
    write(bar.set_label, _title(name, scale, 44) + ("\n(grey: missing)" if np.isnan(places).any() else ""))


def dependence(
    estimator: Any,
    X: Any,
    column: Any,
    *,
    color: Any = None,
    output: Any = None,
    background: Any = None,
    max_rows: int | None = 5000,
    ax: "Axes | None" = None,
) -> "Axes":
    """A point for each row of X: its SHAP value for `column`, against its value there.

    `column`, and `color` to colour by another, are names or positions. With several raw scores, `output` is a
    class, or a target's position. Of more than `max_rows` rows, a fixed random sample is drawn.
    """
    model = model_of(estimator)
    (whole(1) | NONE).check("max_rows", max_rows)
    position, chosen = _position(model, column, "column"), _output(estimator, output)
    other = None if color is None else _position(model, color, "color")
    table = read_table(X)
    matrix = model.schema.encode(table, estimator.n_jobs, type(estimator).__name__)
    rng = np.random.default_rng(0)
    matrix = with_absent(matrix.tocsr(), absent_of(matrix)) if is_sparse(matrix) else matrix
    rows = row_count(matrix)
    if rows == 0:
        raise ValueError("X must have at least one row")
    sample: Array | slice = slice(None)
    if max_rows is not None and rows > max_rows:
        sample = rng.choice(rows, max_rows, replace=False)
        matrix = take_rows(matrix, sample)
    y = _effects(estimator, matrix, estimator._background(background), position, chosen)

    def scale(position: int, most: int, lines: int) -> Scale:
        index = model.schema.second_readings.get(position, position)
        feature = model.schema[index]
        values = column_of(matrix, index)
        if feature.kind == "category":
            feature, values = encode_keys(feature, model.schema.read_keys(table, [index])[index][sample])
        return scale_of(feature, values.astype(np.float64), most, lines)

    ax = axes_for(ax, 7.5 if other is None else 9, 5.2)
    along, jitter = scale(position, _MOST_CATEGORIES, 1), rng.uniform(-1, 1, len(y))
    x = (
        _along_categories(ax, along, along.labels, jitter)
        if along.labels
        else _along_numbers(ax, along, jitter)
    )
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=0.5)
    dots: dict[str, Any] = {"s": 14 if len(y) < 1500 else 7, "linewidths": 0}
    if other is None:
        ax.scatter(x, y, color=INK, alpha=0.6, **dots)
    else:
        _scatter_in_colour(ax, x, y, scale(other, len(_COLOURS) - 2, 2), model.schema.name(other), dots)
    write(ax.set_xlabel, _title(model.schema.name(position), along, 56))
    of = output_names(estimator)[chosen]
    write(ax.set_ylabel, wrapped("SHAP value" + (f" for {of}" if of else ""), 40, 2))
    if len(y) < rows:
        ax.set_title(f"{len(y):,} of {rows:,} rows", loc="left", size="small", pad=16)
    return ax
