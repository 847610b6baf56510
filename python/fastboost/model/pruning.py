"""Cuts subtrees off a tree."""

import heapq
from dataclasses import replace

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats
from fastboost.model.model import Model


def collapsed(tree: _core.Tree, leaves: Array) -> _core.Tree:
    """With the flagged nodes as leaves."""
    nodes = tree.nodes
    splits = (nodes["feature"] >= 0) & ~leaves
    kept, level = np.zeros(len(nodes), bool), np.zeros(1, np.intp)
    while len(level):
        kept[level] = True
        left = nodes["left"][level[splits[level]]].astype(np.intp)
        level = np.concatenate([left, left + 1])
    nodes["left"] = (np.cumsum(kept) - 1)[nodes["left"]]
    for name in ("threshold", "gain", "left", "first_category", "categories", "default_left", "flags"):
        nodes[name][~splits] = 0
    nodes["feature"][~splits] = -1
    return _core.Tree(nodes[kept], tree.values[kept], tree.categories)


def limit_iterations(model: Model, first_tree: int, iterations: Array) -> Model:
    """From `first_tree` on, each output keeps its `iterations`. Its later trees become one leaf of value zero."""
    if iterations.min() == iterations.max():
        return model
    ensemble = _core.Ensemble(model.ensemble.features, model.ensemble.width)
    for index, (output, weight) in enumerate(
        zip(model.ensemble.outputs, model.ensemble.weights, strict=True)
    ):
        tree = model.ensemble[index]
        if index - first_tree >= iterations[output] * len(iterations):
            root = collapsed(tree, np.ones(len(tree), bool)).nodes
            tree = _core.Tree(root, np.zeros((1, 1)), np.empty(0, np.uint32))
        ensemble.add(tree, output, weight)
    return replace(model, ensemble=ensemble)


def links(nodes: Array) -> Array:
    """Flags the nodes that only carry on their parent's multiway split."""
    flagged = np.zeros(len(nodes), bool)
    flagged[nodes["left"][nodes["flags"] & _core.CONTINUES > 0] + 1] = True
    return flagged


def _pruned_by_cost(tree: _core.Tree, as_leaf: Floats) -> _core.Tree:
    """The subtree whose leaves cost least in all, and of those the smallest."""
    nodes = tree.nodes
    costs, left, whole = as_leaf.tolist(), nodes["left"].tolist(), (~links(nodes)).tolist()
    leaves = np.zeros(len(nodes), bool)
    for node in np.flatnonzero(nodes["feature"] >= 0)[::-1].tolist():
        below = costs[left[node]] + costs[left[node] + 1]
        if whole[node] and costs[node] <= below + 1e-12 * abs(below):
            leaves[node] = True
        else:
            costs[node] = below
    return collapsed(tree, leaves)


def cost_complexity_pruned(tree: _core.Tree, alpha: float) -> _core.Tree:
    """Each leaf must pay for itself with `alpha` of gain (Breiman et al., 1984, chapter 3)."""
    nodes = tree.nodes
    # How the gain above a leaf is shared among the leaves does not matter, so each split's goes to its left.
    costs, left, gains = [0.0] * len(nodes), nodes["left"].tolist(), nodes["gain"].tolist()
    for node in np.flatnonzero(nodes["feature"] >= 0).tolist():
        costs[left[node]] = costs[node] - gains[node]
    return _pruned_by_cost(tree, np.array(costs) + alpha * (nodes["cover"] > 0))


def cost_complexity_steps(tree: _core.Tree) -> tuple[Floats, Floats]:
    """The ascending alphas at which a further subtree goes, and the gain that goes with each."""
    nodes = tree.nodes
    left, gains = nodes["left"].tolist(), nodes["gain"].tolist()
    steps: list[list[tuple[float, float, int]]] = [[] for _ in left]  # heaps of (-alpha, gain, splits)
    for node in np.flatnonzero(nodes["feature"] >= 0)[::-1].tolist():
        few, heap = sorted(steps[left[node] : left[node] + 2], key=len)
        for step in few:
            heapq.heappush(heap, step)
        gain, splits = gains[node], 1
        while heap and -heap[0][0] >= gain / splits:
            _, more_gain, more_splits = heapq.heappop(heap)
            gain, splits = gain + more_gain, splits + more_splits
        heapq.heappush(heap, (-gain / splits, gain, splits))
        steps[node] = heap
    ordered = np.array(sorted(steps[0], reverse=True)).reshape(-1, 3)
    return -ordered[:, 0], ordered[:, 1]


def error_pruned(tree: _core.Tree, confidence: float) -> _core.Tree:
    """By the upper confidence limit on each leaf's errors (Quinlan, 1993, chapter 4). Values are class shares."""
    from scipy.special import betaincinv

    cases = tree.nodes["cover"]
    right = cases * tree.values.max(axis=1)
    limits = betaincinv(np.maximum(cases - right, 0) + 1, np.maximum(right, 1e-9), 1 - confidence)
    return _pruned_by_cost(tree, cases * limits)
