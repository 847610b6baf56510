"""Shapley values by their definition: every subset of the features, one row at a time."""

import math
from itertools import combinations

import numpy as np


def _left_share(nodes, categories, node, value):
    """Of a row whose value is known."""
    if np.isnan(value):
        return _cover_share(nodes, node) if node["flags"] & 1 else float(node["default_left"])
    if node["categories"]:
        listed = value in categories[node["first_category"] :][: node["categories"]]
        return float(listed != bool(node["default_left"]))
    return float(value <= node["threshold"])


def _cover_share(nodes, node):
    left, right = nodes["cover"][node["left"] :][:2]
    return left / (left + right) if left + right > 0 else 0.5


def _worths(tree, row, other, known, at=0):
    """By subset and output. known[subset, feature] says whether a feature is the row's, or else `other`'s."""
    nodes, values, categories = tree
    node = nodes[at]
    if node["feature"] < 0:
        return values[at]
    own = _left_share(nodes, categories, node, row[node["feature"]])
    unknown = (
        _cover_share(nodes, node)
        if other is None
        else _left_share(nodes, categories, node, other[node["feature"]])
    )
    share = np.where(known[:, node["feature"]], own, unknown)[:, None]
    left, right = (_worths(tree, row, other, known, node["left"] + side) for side in (0, 1))
    return share * left + (1 - share) * right


def shapley(trees, row, background):
    """Values, and interaction values. `trees` are (nodes, values by node and output, categories)."""
    count = len(row)
    subsets = np.arange(2**count)
    known = (subsets[:, None] >> np.arange(count) & 1).astype(bool)
    others = [None] if background is None else background
    worth = sum(_worths(tree, row, other, known) for tree in trees for other in others) / len(others)
    worth = np.broadcast_to(worth, (len(subsets), worth.shape[-1]))
    sizes = known.sum(axis=1)

    def average(without, players, changes):
        weights = [1 / (players * math.comb(players - 1, size)) for size in sizes[without]]
        return weights @ changes

    values, pairs = np.zeros((count, worth.shape[1])), np.zeros((count, count, worth.shape[1]))
    for i in range(count):
        rest = subsets[~known[:, i]]
        values[i] = average(rest, count, worth[rest | 1 << i] - worth[rest])
    for i, j in combinations(range(count), 2):
        rest = subsets[~known[:, i] & ~known[:, j]]
        changes = worth[rest | 1 << i | 1 << j] - worth[rest | 1 << i] - worth[rest | 1 << j] + worth[rest]
        pairs[i, j] = pairs[j, i] = average(rest, count - 1, changes) / 2
    pairs[np.arange(count), np.arange(count)] = values - pairs.sum(axis=1)
    return values, pairs
