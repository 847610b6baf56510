"""A model's trees as one table of nodes, which the exporters rewrite without a Python step for each node."""

from dataclasses import dataclass

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats
from fastboost.model.forest import ensemble_to_arrays
from fastboost.model.model import Model


def edges_of(sizes: Array) -> Array:
    """Where each of some consecutive runs starts, and then where the last one ends."""
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(sizes, dtype=np.int64)])


def starts_of(sizes: Array) -> Array:
    return edges_of(sizes)[:-1]


def ranges(firsts: Array, sizes: Array) -> Array:
    """arange(first, first + size) for each pair, end to end."""
    starts = edges_of(sizes)
    indices: Array = np.repeat(firsts - starts[:-1], sizes)
    indices += np.arange(starts[-1])
    return indices


@dataclass
class FlatTrees:
    """There is at least one tree. The fields are those of docs/serving.md, and only `left` counts within a tree."""

    roots: Array  # by tree, and then the number of nodes
    width: Array
    output: Array
    weight: Floats

    tree: Array  # by node, from here on
    feature: Array
    left: Array
    threshold: Floats
    default_left: Array
    listed: Array  # how many categories
    first_category: Array
    first_value: Array
    gain: Floats
    cover: Floats
    count: Array

    categories: Array
    values: Floats

    def nodes_of(self, trees: Array) -> Array:
        return ranges(self.roots[trees], self.roots[trees + 1] - self.roots[trees])

    def categories_of(self, nodes: Array) -> Array:
        """Their lists, end to end."""
        return self.categories.take(ranges(self.first_category[nodes], self.listed[nodes]))

    def vectors(self, nodes: Array, outputs: int) -> Floats:
        """Their values before the trees' weights, nodes by all of the model's outputs."""
        trees, vectors = self.tree[nodes], np.zeros((len(nodes), outputs))
        places = ranges(np.arange(len(nodes)) * outputs + self.output[trees], self.width[trees])
        vectors.reshape(-1)[places] = self.values[ranges(self.first_value[nodes], self.width[trees])]
        return vectors


def flatten(model: Model, target: str) -> FlatTrees:
    """`target` names the format, for the error."""
    ensemble = model.ensemble
    if len(ensemble) == 0:
        leaf = np.zeros(1, _core.NODE)
        leaf["feature"] = -1
        ensemble = _core.Ensemble(ensemble.features, ensemble.width)
        ensemble.add(_core.Tree(leaf, np.zeros((1, ensemble.width)), np.zeros(0, np.uint32)), 0, 1.0)
    arrays = ensemble_to_arrays(ensemble)
    is_split = arrays["node_feature"] >= 0
    if (arrays["node_flags"][is_split] & _core.BLENDS).any():
        raise ValueError(
            f"{target}'s trees cannot send a missing value down every branch, as ID3 and C4.5 do: "
            "use algorithm='cart'"
        )
    tree = np.repeat(np.arange(len(ensemble)), arrays["tree_nodes"])
    return FlatTrees(
        roots=edges_of(arrays["tree_nodes"]),
        width=arrays["tree_width"],
        output=arrays["tree_output"],
        weight=arrays["tree_weight"],
        tree=tree,
        feature=arrays["node_feature"],
        left=arrays["node_left"].astype(np.int64),
        threshold=arrays["node_threshold"],
        default_left=arrays["node_default_left"] != 0,
        listed=arrays["node_categories"].astype(np.int64) * is_split,
        first_category=edges_of(arrays["tree_categories"])[tree] + arrays["node_first_category"],
        first_value=starts_of(arrays["tree_width"][tree]),
        gain=arrays["node_gain"],
        cover=arrays["node_cover"],
        count=arrays["node_count"],
        categories=arrays["categories"],
        values=arrays["values"],
    )
