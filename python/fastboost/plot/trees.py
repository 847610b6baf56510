"""One tree, from left to right. Each end has a row and each depth a column of its own, so nothing overlaps."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fastboost import _core
from fastboost.checks import NONE, whole
from fastboost.model.listing import TreeWords
from fastboost.plot.canvas import GREY, INK, axes_for, model_of, output_names
from fastboost.plot.text import literal, style_for, wrapped, write

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ENDS = 256
_MOST_BRANCHES = 30
_MOST_VALUES = 10
_MOST_INCHES = 100
_LINE, _GAP = 12.5, 9.0  # in points, as are all lengths here
_SPLIT = {"facecolor": "#e3eefa", "edgecolor": INK}
_LEAF = {"facecolor": "#fdf0d9", "edgecolor": "#b7791f"}
_FOLDED = {"facecolor": "#f5f5f5", "edgecolor": GREY, "linestyle": "--"}


@dataclass
class _Box:
    condition: str  # that leads here
    depth: int
    text: str = ""
    look: dict[str, str] = field(default_factory=_FOLDED.copy)
    children: list["_Box"] = field(default_factory=list)
    y: float = 0


def _rows(count: int) -> list[str]:
    """Some imported models do not know theirs."""
    return [f"{count:,} row{'s' * (count != 1)}"] if count else []


def _without_name(condition: str) -> str:
    """A word in place of the sign keeps right-to-left text from turning the line around."""
    return "is" + condition[2:] if condition.startswith(" = ") else condition[1:]


def _leaf_lines(values: list[str], outputs: list[str]) -> list[str]:
    if len(values) == 1:
        return [wrapped(values[0], 28, 2)]
    lines = [
        f"{value} for {wrapped(name, 24, 1)}"
        for name, value in zip(outputs[:_MOST_VALUES], values, strict=False)
    ]
    return lines + [f"and {len(values) - _MOST_VALUES:,} more"] * (len(values) > _MOST_VALUES)


def _boxes(words: TreeWords, names: list[str], outputs: list[str], max_depth: int | None) -> list[_Box]:
    """Parents come before their children, and upper boxes before lower."""
    boxes, counts, ends = [], [node["count"] for node in words.nodes], 1
    waiting: list[tuple[_Box, int | None]] = [(_Box("", 0), 0)]
    while waiting:
        box, number = waiting.pop()
        boxes.append(box)
        if number is None:
            continue
        node = words.nodes[number]
        if node["feature"] < 0:
            box.look, lines = _LEAF, _leaf_lines(words.values(number), outputs)
        elif box.depth == max_depth:
            lines = ["more splits"]
        else:
            box.look, lines = _SPLIT, [wrapped(names[node["feature"]], 28, 3)]
            branches = words.branches(number, "")
            kept = set(sorted(branches, key=lambda branch: -counts[branch[1]])[:_MOST_BRANCHES])
            below: list[tuple[_Box, int | None]] = [
                (_Box(wrapped(_without_name(condition), 26, 3), box.depth + 1), child)
                for condition, child in branches
                if (condition, child) in kept
            ]
            if rest := [child for condition, child in branches if (condition, child) not in kept]:
                text = "\n".join([f"{len(rest):,} smaller", *_rows(sum(counts[own] for own in rest))])
                below.append((_Box("other branches", box.depth + 1, text), None))
            box.children = [child for child, _ in below]
            waiting += reversed(below)
            ends += len(below) - 1
            if ends > MAX_ENDS:
                raise ValueError(f"the picture would have over {MAX_ENDS} leaves: lower max_depth")
        box.text = "\n".join(lines + _rows(int(node["count"])))
    return boxes


def _place_rows(boxes: list[_Box]) -> float:
    """Sets each y, and gives the height. A box stays within the rows of its own ends."""

    def height(box: _Box) -> float:
        return _LINE * (1 + max(box.text.count("\n"), box.condition.count("\n"))) + 1.3 * _GAP

    least = max((height(box) / 2 for box in boxes if box.children), default=0)
    bottom = 0.0
    for box in boxes:
        if not box.children:
            box.y, bottom = bottom + max(least, height(box)) / 2, bottom + max(least, height(box))
    for box in reversed(boxes):
        if box.children:
            box.y = (box.children[0].y + box.children[-1].y) / 2
    return bottom


def _place_columns(boxes: list[_Box], families: list[str]) -> list[tuple[float, float, float]]:
    """By depth: where its branches fork, and where its boxes begin and end."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    from fastboost.plot.scaled import POINTS

    font = FontProperties(family=families, size=POINTS)

    def width(texts: list[str]) -> float:
        lines = {line for text in texts for line in text.splitlines()}
        widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
        return 1.08 * max(widths, default=0)  # hinting widens small text

    columns, end = [], 0.0
    for depth in range(1 + max(box.depth for box in boxes)):
        level = [box for box in boxes if box.depth == depth]
        fork = end + _GAP
        begin = fork + (width([box.condition for box in level]) + 3 * _GAP if depth else 0)
        end = begin + width([box.text for box in level]) + _GAP
        columns.append((fork, begin, end))
    return columns


def _draw(
    ax: "Axes", boxes: list[_Box], columns: list[tuple[float, float, float]], style: dict[str, Any]
) -> None:
    from matplotlib.collections import LineCollection

    from fastboost.plot.scaled import POINTS, ScaledText

    def put(x: float, y: float, text: str, **more: Any) -> None:
        ax.add_artist(
            ScaledText(
                x, y, literal(text), size=POINTS, color="black", va="center", in_layout=False, **style, **more
            )
        )

    lines = []
    for box in boxes:
        fork, begin, _ = columns[box.depth]
        put(begin, box.y, box.text, bbox={"boxstyle": "round,pad=0.35", "linewidth": 0.8, **box.look})
        if box.depth:
            put(
                fork + _GAP,
                box.y,
                box.condition,
                bbox={"facecolor": "white", "linewidth": 0, "boxstyle": "square,pad=0.15"},
            )
        for child in box.children:
            fork, end, _ = columns[child.depth]
            lines.append([(begin, box.y), (fork, box.y), (fork, child.y), (end, child.y)])
    ax.add_collection(LineCollection(lines, colors=GREY, linewidths=0.9))


def tree(
    estimator: Any, index: int = 0, *, max_depth: int | None = 4, digits: int = 5, ax: "Axes | None" = None
) -> "Axes":
    """The tree of this `index`, as `trees_to_frame` numbers them, down to `max_depth` splits.

    Leaves show what they do in `export_text`. Thresholds and values are rounded to `digits`.
    """
    model = model_of(estimator)
    trees = len(model.ensemble)
    if trees == 0:
        raise ValueError("this model has no trees")
    whole(-trees, trees - 1).check("index", index)
    (whole(1) | NONE).check("max_depth", max_depth)
    whole(1, 15).check("digits", digits)
    index %= trees
    classes = getattr(estimator, "classes_", None) if estimator._leaves_are_classes else None
    words, first = TreeWords(model, index, classes, digits, digits), model.ensemble.outputs[index]
    outputs = output_names(estimator)[first:][: model.ensemble[index].width]
    boxes = _boxes(words, model.feature_names(), outputs, max_depth)
    style = style_for(*(box.text + box.condition for box in boxes))
    height, columns = _place_rows(boxes), _place_columns(boxes, style["fontfamily"])
    width = columns[-1][2]
    shrink = min(1, 72 * _MOST_INCHES / max(width, height))
    ax = axes_for(ax, max(4.5, shrink * width / 72 + 0.1), shrink * height / 72 + 0.6)
    _draw(ax, boxes, columns, style)
    ax.set(xlim=(0, width), ylim=(height, 0))
    ax.set_axis_off()
    title = f"Tree {index}" + (f", for {outputs[0]}" if len(outputs) == 1 and outputs[0] else "")
    blends = any(node["flags"] & _core.BLENDS for node in words.nodes)
    write(ax.set_title, wrapped(title, 44, 1) + ("\nA missing value takes every branch" if blends else ""))
    return ax
