"""What the readers of other libraries' models produce, and the way from their trees to ours.

All the trees are handled together, as flat arrays, so the time does not depend on how the nodes are divided.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats, Params
from fastboost.data.foreign import Source
from fastboost.data.matrix import MAX_FEATURES
from fastboost.data.schema import Schema
from fastboost.data.targets import MAX_CLASSES
from fastboost.formats.container import Refusal
from fastboost.formats.flat_trees import starts_of
from fastboost.formats.foreign_categories import Splits, convert_categories
from fastboost.model.forest import ensemble_from_arrays
from fastboost.model.linear import LinearTerms
from fastboost.model.model import Model

MAX_DEPTH = 10_000

Categories = Mapping[Any, Sequence[Any]]
"""The labels of some columns, in the order of their codes, by name or position."""


@dataclass
class Trees:
    """Each tree's nodes in turn, its root first and the others in any order."""

    sizes: Array  # by tree, as are the next two
    outputs: Array
    weights: Floats
    left: Array  # within the tree, and negative in a leaf
    right: Array
    gain: Floats
    cover: Floats
    count: Array
    values: Floats  # nodes by outputs; only those of leaves are read
    splits: Splits


@dataclass
class Foreign:
    """Another library's model, with its scores and thresholds in our terms."""

    schema: Schema  # without its categories
    task: str
    link: str
    params: Params  # the objective, as near as we have it
    intercept: Floats
    rounds: int
    trees: Trees | None
    categorical: Sequence[int] = ()
    labels: dict[int, list[Any]] = field(default_factory=dict)  # for the features that have any
    linear: LinearTerms | None = None
    classes: Array | None = None


def require(holds: Any, complaint: str) -> None:
    if not np.all(holds):
        raise ValueError(complaint)


def check_shape(features: int, outputs: int) -> None:
    require(features > 0 and outputs > 0, "it has no features or no outputs")
    if features > MAX_FEATURES or outputs > MAX_CLASSES:
        raise Refusal(
            f"the model has {features:,} features and {outputs:,} outputs; "
            f"the limits are {MAX_FEATURES:,} and {MAX_CLASSES:,}"
        )


def plain_schema(
    source: Source, width: int, names: Sequence[str] | None, missing: float, absent: float
) -> Schema:
    require(names is None or len(set(names)) == len(names) == width, "its names do not match its features")
    return Schema(
        width, None if names is None else tuple(names), {}, missing, names is not None, source, absent
    )


def given_labels(schema: Schema, categories: Categories | None) -> dict[int, list[Any]]:
    if categories is None:
        return {}
    try:
        return dict(zip(schema.find(categories, "categories"), map(list, categories.values()), strict=True))
    except ValueError as error:
        raise Refusal(str(error)) from error


def _levels(trees: Trees) -> tuple[list[Array], list[Array]]:
    """The nodes at each depth, in which siblings are neighbours, and those of them that split."""
    roots = starts_of(trees.sizes)
    first, size = np.repeat(roots, trees.sizes), np.repeat(trees.sizes, trees.sizes)
    levels, parents, seen = [roots], [], len(roots)
    while len(splitting := levels[-1][trees.left[levels[-1]] >= 0]):
        children = np.column_stack([trees.left[splitting], trees.right[splitting]])
        seen += children.size
        require((children > 0) & (children < size[splitting, None]), "a tree has a child out of range")
        require(seen <= len(size), "a tree has a cycle")
        if len(levels) > MAX_DEPTH:
            raise Refusal(f"the model has a tree deeper than the limit of {MAX_DEPTH:,}")
        parents.append(splitting)
        levels.append((children + first[splitting, None]).ravel())
    return levels, parents


def _average_upwards(trees: Trees, levels: list[Array], parents: list[Array]) -> None:
    """Gives each split the mean of its children's values, by cover."""
    for splitting, children in zip(parents[::-1], levels[:0:-1], strict=True):
        left, right = children[::2], children[1::2]
        total = trees.cover[left] + trees.cover[right]
        share = np.divide(trees.cover[left], total, out=np.full(len(total), 0.5), where=total > 0)[:, None]
        trees.values[splitting] = share * trees.values[left] + (1 - share) * trees.values[right]


def _arrays(trees: Trees, listed_nodes: Array, listed_codes: Array) -> dict[str, Array]:
    """Those of a model file. Nodes that no row can reach, which pruning leaves behind, are dropped."""
    require(trees.sizes > 0, "a tree has no nodes")
    require(np.isfinite(trees.cover) & (trees.cover >= 0), "a node's cover is negative or not finite")
    levels, parents = _levels(trees)
    _average_upwards(trees, levels, parents)
    order = np.concatenate(levels)
    require(np.bincount(order) <= 1, "a node has two parents")
    owner = np.repeat(np.arange(len(trees.sizes)), trees.sizes)[order]
    order, sizes = order[np.argsort(owner, kind="stable")], np.bincount(owner)
    roots, splitting = np.repeat(starts_of(sizes), sizes), trees.left[order] >= 0
    require(trees.splits.feature[order][splitting] >= 0, "a split has no feature")

    place = np.full(len(trees.left), -1)
    place[order] = np.arange(len(order))
    kept = (place[listed_nodes] >= 0) & (trees.left[listed_nodes] >= 0)
    pairs = np.sort(place[listed_nodes[kept]] << 32 | listed_codes[kept])
    listed = np.bincount(pairs >> 32, minlength=len(order))

    def within_tree(counts: Array) -> Array:
        before = starts_of(counts)
        within: Array = before - before[roots]
        return within

    nodes = {
        "threshold": np.where(splitting & (listed == 0), trees.splits.threshold[order], 0),
        "gain": np.where(splitting, np.nan_to_num(trees.gain[order]), 0),
        "cover": trees.cover[order],
        "count": trees.count[order],
        "feature": np.where(splitting, trees.splits.feature[order], -1),
        "left": np.where(splitting, 1 + 2 * within_tree(splitting), 0),
        "first_category": np.where(listed > 0, within_tree(listed), 0),
        "categories": listed,
        "default_left": splitting & trees.splits.default_left[order],
        "flags": np.zeros(len(order)),
    }
    return {f"node_{name}": own.astype(_core.NODE[name]) for name, own in nodes.items()} | {
        "tree_nodes": sizes,
        "tree_width": np.full(len(sizes), trees.values.shape[1]),
        "tree_categories": np.add.reduceat(listed, starts_of(sizes)),
        "tree_output": trees.outputs,
        "tree_weight": trees.weights,
        "values": trees.values[order].ravel(),
        "categories": (pairs & 2**32 - 1).astype(np.uint32),
    }


def _as_difference(foreign: Foreign) -> None:
    """A softmax over two scores is the logit of their difference, which is how we hold two classes."""
    foreign.link, foreign.intercept = "logit", np.diff(foreign.intercept)
    if foreign.linear is not None:
        foreign.linear.weights = np.diff(foreign.linear.weights, axis=0)
    if (trees := foreign.trees) is not None:
        require((trees.outputs == 0) | (trees.outputs == 1), "a tree adds to an output that the model lacks")
        signs = np.repeat(2 * trees.outputs - 1, trees.sizes)[:, None]
        trees.values = trees.values * signs if trees.values.shape[1] == 1 else np.diff(trees.values)
        trees.outputs = np.zeros_like(trees.outputs)


def to_model(foreign: Foreign) -> Model:
    """It uses `foreign` up."""
    require(np.isfinite(foreign.intercept), "its starting score is not finite")
    if foreign.task == "classification" and foreign.link == "softmax" and len(foreign.intercept) == 2:
        _as_difference(foreign)
    schema, trees, outputs = foreign.schema, foreign.trees, len(foreign.intercept)
    if trees is None:
        return Model(
            schema,
            foreign.intercept,
            _core.Ensemble(len(schema), outputs),
            foreign.link,
            linear=foreign.linear,
        )
    trees.splits.feature[trees.left < 0] = -1
    require(trees.splits.feature < len(schema), "a tree splits on a feature that the model lacks")
    features, nodes, codes = convert_categories(trees.splits, schema, foreign.categorical, foreign.labels)
    schema = replace(schema, special=features)
    ensemble = ensemble_from_arrays(_arrays(trees, nodes, codes), len(schema), outputs)
    return Model(schema, foreign.intercept, ensemble, foreign.link)
