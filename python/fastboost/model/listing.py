"""A model's trees as rules in text, and as a table of nodes."""

import datetime
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from fastboost import _core
from fastboost.arrays import Array
from fastboost.data.features import Feature
from fastboost.model.model import Model

_FIELDS = _core.NODE.names or ()
_PART_OF_WRITING = re.compile("[\\u00a0\\u200c\\u200d\\u3000]")  # spaces and joiners that some scripts need


def printable(text: str) -> str:
    return text if _PART_OF_WRITING.sub("", text).isprintable() else repr(text)


def threshold_text(feature: Feature, threshold: float, digits: int = 15) -> str:
    """Fewer `digits` never round away more than a fraction. An ordered feature shows its last level on the left."""
    if feature.ordered and 0 <= threshold < len(feature.categories):
        label = feature.categories[int(threshold)]
        return repr(label) if label == "inf" else printable(label)  # "inf" is the threshold of missing values
    if feature.kind in ("number", "blank", "category") or not abs(threshold) < 6e10:
        enough = len(f"{abs(threshold):.0f}") + 1 if digits < 15 else 15
        return f"{threshold:.{max(digits, min(enough, 15))}g}"
    span = datetime.timedelta(seconds=threshold)
    if feature.kind in ("duration", "time"):
        return str(span)
    return str(
        datetime.datetime(1970, 1, 1, tzinfo=None if feature.kind == "datetime" else datetime.UTC) + span
    )


def _listed(tree_categories: Array, node: Any) -> list[int]:
    listed: list[int] = tree_categories[node["first_category"] :][: node["categories"]].tolist()
    return listed


def _get_labels(feature: Feature, codes: Iterable[int]) -> list[str | None]:
    """None stands for the category of missing values."""
    known_codes = (code for code in codes if code < len(feature.categories))
    return [None if code == feature.missing_code else feature.categories[code] for code in known_codes]


def _describe_categories(name: str, labels: list[str | None]) -> str:
    texts = sorted(printable(label) for label in labels if label is not None)
    condition = f"{name} = {texts[0]}" if len(texts) == 1 else f"{name} in {{{', '.join(texts)}}}"
    if None not in labels:
        return condition
    return f"{condition} or missing" if texts else f"{name} is missing"


def _describe_default_side(feature: Feature, name: str, node: Any, listed_codes: list[int]) -> str:
    """Of a categorical split, or of a multiway split whose other branches have `listed_codes`."""
    if node["flags"] & _core.BLENDS:
        remaining_codes = set(range(len(feature.categories))).difference(listed_codes)
        return _describe_categories(name, _get_labels(feature, remaining_codes))
    if feature.missing_code in listed_codes:
        return f"{name} is any other"
    return f"{name} is any other, or missing"


def _get_split_feature_names(model: Model) -> dict[int, str]:
    """By feature index. It names only the features that the trees use, since a sparse X can have millions."""
    derived_names = [name for derived in model.derived for name in derived.names(model.schema)]
    column_count = len(model.schema)
    features = model.ensemble.nodes["feature"]
    return {
        feature: model.schema.name(feature)
        if feature < column_count
        else derived_names[feature - column_count]
        for feature in np.flatnonzero(np.bincount(features[features >= 0])).tolist()
    }


class TreeWords:
    """One tree of a model in words. With `classes`, leaves hold class shares, and are shown as their likeliest."""

    def __init__(
        self,
        model: Model,
        t: int,
        classes: Array | None,
        digits: int,
        value_digits: int,
        omits_unreachable: bool = False,
    ) -> None:
        self.tree = (
            model.ensemble[t].remove_unreachable_branches() if omits_unreachable else model.ensemble[t]
        )
        self._schema = model.schema
        self._classes, self._digits, self._value_digits = classes, digits, value_digits
        values = self.tree.values
        self.shown = values * model.ensemble.weight(t) if model.combine == "sum" else values + model.intercept

    @cached_property
    def nodes(self) -> list[dict[str, Any]]:
        return [dict(zip(_FIELDS, node, strict=True)) for node in self.tree.nodes.tolist()]

    @cached_property
    def _categories(self) -> Array:
        return self.tree.categories

    def branches(self, number: int, name: str) -> list[tuple[str, int]]:
        """The condition and the child of each, with a multiway split as one. `name` is the feature's."""
        node = self.nodes[number]
        feature = self._schema[node["feature"]]
        if not node["categories"]:
            threshold = threshold_text(feature, node["threshold"], self._digits)
            blends = node["flags"] & _core.BLENDS > 0
            conditions = _core.threshold_conditions(name, threshold, node["default_left"] > 0, blends)
            return [(conditions[0], node["left"]), (conditions[1], node["left"] + 1)]
        branches = []
        listed_codes: list[int] = []
        while True:
            codes = _listed(self._categories, node)
            listed_codes += codes
            listed_child = node["left"] + bool(node["default_left"])
            default_child = node["left"] + (not node["default_left"])
            branches.append((_describe_categories(name, _get_labels(feature, codes)), listed_child))
            if not node["flags"] & _core.CONTINUES or self.nodes[default_child]["feature"] < 0:
                break
            node = self.nodes[default_child]
        default_branch = (_describe_default_side(feature, name, node, listed_codes), default_child)
        return [default_branch, *branches] if node["default_left"] else [*branches, default_branch]

    def values(self, number: int) -> list[str]:
        if self._classes is not None:
            return [printable(str(self._classes[self.shown[number].argmax()]))]
        return [f"{value:.{self._value_digits}g}" for value in self.shown[number]]


def export_text(model: Model, classes: Array | None) -> str:
    names = {feature: printable(name) for feature, name in _get_split_feature_names(model).items()}
    labels = [] if classes is None else [printable(str(own)) for own in classes]
    wording = _core.Wording(names, names.keys() - model.schema.special.keys(), labels)

    def rules(words: TreeWords) -> str:
        return wording.rules(
            words.tree, words.shown, lambda n: words.branches(n, names[words.nodes[n]["feature"]])
        )

    parts = []
    if model.combine == "sum" and classes is None:
        parts.append("start from " + ", ".join(f"{value:.6g}" for value in model.intercept) + "\n")
    for t, output in enumerate(model.ensemble.outputs.tolist()):
        words = TreeWords(model, t, classes, 15, 6, omits_unreachable=True)
        if len(model.ensemble) > 1:
            parts.append(
                f"tree {t}, output {output}\n" if words.tree.width < len(model.intercept) else f"tree {t}\n"
            )
        parts.append(rules(words))
    return "".join(parts)


def node_columns(model: Model) -> Mapping[str, Any]:
    """A column for each property of the nodes. A value is what the node would add to the raw score."""
    parts: dict[str, list[Any]] = {}
    names = _get_split_feature_names(model)
    ordered_features = [index for index, feature in model.schema.special.items() if feature.ordered]
    for t, (weight, output) in enumerate(zip(model.ensemble.weights, model.ensemble.outputs, strict=True)):
        tree = model.ensemble[t]
        nodes, values, codes = tree.nodes, tree.values * weight, tree.categories
        splits, left = nodes["feature"] >= 0, nodes["left"].astype(np.int64)
        categories = np.full(len(nodes), None)
        for number in np.flatnonzero(splits & (nodes["categories"] > 0)):
            feature = model.schema[nodes["feature"][number]]
            categories[number] = _get_labels(feature, _listed(codes, nodes[number]))
        for number in np.flatnonzero(np.isin(nodes["feature"], ordered_features)):
            levels = model.schema[nodes["feature"][number]].categories
            goes_left = np.arange(len(levels)) <= nodes["threshold"][number]
            categories[number] = list(compress(levels, goes_left != nodes["default_left"][number]))
        own = {
            "tree": np.full(len(nodes), t),
            "node": np.arange(len(nodes)),
            "output": np.full(len(nodes), output, np.int64),
            "feature": np.fromiter(map(names.get, nodes["feature"].tolist()), object),
            "threshold": np.where(splits & (nodes["categories"] == 0), nodes["threshold"], np.nan),
            "categories": categories,
            "default_left": nodes["default_left"] > 0,
            "left": np.where(splits, left, -1),
            "right": np.where(splits, left + 1, -1),
            "gain": np.where(splits, nodes["gain"], np.nan),
            "cover": nodes["cover"],
            "count": nodes["count"],
            "value": values[:, 0] if tree.width == 1 else np.fromiter(values, object),
        }
        for name, column in own.items():
            parts.setdefault(name, []).append(column)
    return {name: np.concatenate(columns) for name, columns in parts.items()}
