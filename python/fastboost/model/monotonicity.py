"""Verifies that a model's trees obey monotone constraints."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats
from fastboost.model.model import Model

_LEAF_BLOCK_SIZE = 64
_TOLERANCE = 1e-6  # relative to a tree's largest value; imported trees were rounded to float32


def _compute_leaf_regions(nodes: Array, features: Array) -> tuple[Floats, Floats]:
    """The lower and upper bounds of each leaf on `features`, leaves by features. Categories bound nothing."""
    lower = np.full((len(nodes), len(features)), -np.inf)
    upper = np.full_like(lower, np.inf)
    for node in np.flatnonzero(nodes["feature"] >= 0).tolist():
        feature, left, threshold, category_count = nodes[["feature", "left", "threshold", "categories"]][
            node
        ].tolist()
        lower[left : left + 2] = lower[node]
        upper[left : left + 2] = upper[node]
        if not category_count:
            index = np.searchsorted(features, feature)
            upper[left, index] = min(upper[node, index], threshold)
            lower[left + 1, index] = max(lower[node, index], threshold)
    return lower[nodes["feature"] < 0], upper[nodes["feature"] < 0]


def _find_violation(tree: _core.Tree, weight: float, directions: Sequence[int]) -> int | None:
    """A constrained feature along which a row can move to a leaf whose value lies in the wrong direction."""
    nodes = tree.nodes
    features = np.unique(nodes["feature"][nodes["feature"] >= 0])
    constrained = [
        feature for feature in features.tolist() if feature < len(directions) and directions[feature]
    ]
    if not constrained:
        return None
    lower, upper = _compute_leaf_regions(nodes, features)
    values = tree.values[nodes["feature"] < 0] * weight
    tolerance = _TOLERANCE * np.abs(values).max()
    for feature, start in product(constrained, range(0, len(values), _LEAF_BLOCK_SIZE)):
        block = slice(start, start + _LEAF_BLOCK_SIZE)
        index = np.searchsorted(features, feature)
        is_below = upper[block, None, index] <= lower[:, index]
        is_reversed = (directions[feature] * (values[block, None] - values) > tolerance).any(axis=2)
        first, second = np.nonzero(is_below & is_reversed)
        overlaps = np.maximum(lower[block][first], lower[second]) < np.minimum(
            upper[block][first], upper[second]
        )
        overlaps[:, index] = True
        if overlaps.all(axis=1).any():
            return int(feature)
    return None


def check_monotone(init_model: Model, directions: Sequence[int]) -> None:
    """Further trees cannot undo a violation in those of `init_model`."""
    for index, weight in enumerate(init_model.ensemble.weights.tolist()):
        feature = _find_violation(init_model.ensemble[index], weight, directions)
        if feature is not None:
            raise ValueError(
                f"monotone_constraints cannot hold for column {init_model.schema.describe(feature)}, because tree "
                f"{index} of init_model violates it: fit init_model with the same constraints"
            )
