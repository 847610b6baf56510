"""Trees as ONNX `TreeEnsemble` nodes, in which a leaf adds one number to one target."""

from dataclasses import dataclass

import numpy as np

from fastboost.arrays import Array, Floats
from fastboost.formats.flat_trees import FlatTrees
from fastboost.formats.onnx_graph import ML, Graph

_AT_MOST, _MEMBER = 0, 6
# Unused leaves, which keep the numbers of a root's leaf and of its sibling split apart. Before 1.24, onnxruntime
# takes a root whose children have one number for a leaf.
_SPARE = 2
_VECTOR_TREES = 16  # at a time, each with a vector for each row in memory


@dataclass
class TreeWriter:
    graph: Graph
    flat: FlatTrees
    matrix: str
    slots: Array  # each feature's column in the matrix

    def _leaves(self, trees: Array) -> Array:
        nodes = self.flat.nodes_of(trees)
        leaves: Array = nodes[self.flat.feature[nodes] < 0]
        return leaves

    def _ensemble(self, trees: Array, targets: Array, values: Floats, width: int) -> str:
        """Rows by `width` targets. `targets` go with the ascending `trees`, and `values` with their leaves."""
        flat, nodes = self.flat, self.flat.nodes_of(trees)
        is_leaf = flat.feature[nodes] < 0
        # A tree of one leaf gets a split, between that leaf and a copy of it.
        is_lone = is_leaf & (nodes == flat.roots[flat.tree[nodes]])
        splits, leaves = nodes[~is_leaf | is_lone], nodes[is_leaf]
        lone = flat.feature[splits] < 0
        is_set = flat.listed[splits] > 0
        # The members of a set go against the default, and so that side is the true one.
        true_is_right = is_set & flat.default_left[splits]
        left, branches = flat.roots[flat.tree[splits]] + flat.left[splits], {}
        for side, is_right in (("true", true_is_right), ("false", ~true_is_right)):
            child = np.where(lone, splits, left + is_right)
            ends = flat.feature[child] < 0
            branches[f"nodes_{side}leafs"] = ends.astype(np.int64)
            branches[f"nodes_{side}nodeids"] = np.where(
                ends, _SPARE + np.searchsorted(leaves, child), np.searchsorted(splits, child)
            )
        copied = np.r_[[0] * _SPARE, : len(leaves), np.searchsorted(leaves, splits[lone])]
        branches["nodes_falsenodeids"][lone] = np.arange(_SPARE + len(leaves), len(copied))
        if is_set.any():
            members = flat.categories_of(splits).astype(np.float64)
            branches["membership_values"] = np.insert(members, np.cumsum(flat.listed[splits[is_set]]), np.nan)
        return self.graph.op(
            "TreeEnsemble",
            self.matrix,
            domain=ML,
            n_targets=width,
            tree_roots=np.searchsorted(splits, flat.roots[trees]),
            nodes_featureids=np.where(lone, 0, self.slots[flat.feature[splits]]),
            nodes_modes=np.where(is_set, _MEMBER, _AT_MOST).astype(np.uint8),
            nodes_splits=np.where(is_set | lone, 0.0, flat.threshold[splits]),
            nodes_missing_value_tracks_true=(flat.default_left[splits] & ~is_set).astype(np.int64),
            leaf_targetids=targets[np.searchsorted(trees, flat.tree[leaves])][copied],
            leaf_weights=values[copied],
            **branches,
        )

    def _vector_sum(self, trees: Array, weights: Floats, outputs: int) -> str:
        """Each tree is walked once, to the number of a leaf, which then finds the vector."""
        leaves = self._leaves(trees)
        vectors = self.flat.vectors(leaves, outputs) * weights[self.flat.tree[leaves], None]
        found = self._ensemble(trees, np.arange(len(trees)), np.arange(float(len(leaves))), len(trees))
        each = self.graph.op("Gather", vectors, self.graph.cast(found, np.int64))
        return self.graph.op("ReduceSum", each, [1], keepdims=0)

    def sum(self, outputs: int) -> str:
        """Rows by outputs."""
        flat, op = self.flat, self.graph.op
        # A weight that all trees share comes last, so that a tie of votes is a tie in any order of adding.
        shared = float(flat.weight[0]) if (flat.weight == flat.weight[0]).all() and flat.weight[0] else 1.0
        weights, total = flat.weight / shared, ""
        scalar, vector = np.flatnonzero(flat.width == 1), np.flatnonzero(flat.width > 1)
        if len(scalar):
            leaves = self._leaves(scalar)
            values = flat.values[flat.first_value[leaves]] * weights[flat.tree[leaves]]
            total = self._ensemble(scalar, flat.output[scalar], values, outputs)
        for start in range(0, len(vector), _VECTOR_TREES):
            more = self._vector_sum(vector[start : start + _VECTOR_TREES], weights, outputs)
            total = op("Add", total, more) if total else more
        return total if shared == 1 else op("Mul", total, shared)

    def median(self) -> str:
        """Rows by one: the least value at which the trees' weights reach half of their total."""
        flat, graph, trees = self.flat, self.graph, np.arange(len(self.flat.weight))
        each = self._ensemble(trees, trees, flat.values[flat.first_value[self._leaves(trees)]], len(trees))
        values, order = graph.sorted(each, len(trees))
        so_far = graph.op("CumSum", graph.op("Gather", flat.weight, order), 1)
        reached = graph.cast(graph.op("GreaterOrEqual", so_far, flat.weight.sum() / 2), np.int32)
        return graph.op("GatherElements", values, graph.op("ArgMax", reached, axis=1), axis=1)
