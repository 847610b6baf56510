"""A model as a Treelite model in doubles. See docs/exporting.md.

It is written in version 4 of Treelite's serialization format, since Treelite's builder takes several calls a node.
"""

import json
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastboost.arrays import Array, Floats
from fastboost.data.table import read_table
from fastboost.extras import require
from fastboost.formats.exported import encoded, plain_labels
from fastboost.formats.flat_trees import FlatTrees, edges_of, flatten
from fastboost.formats.treelite_columns import Layout
from fastboost.formats.treelite_splits import Tests
from fastboost.model.calibration import Rescaling
from fastboost.model.model import Model

_VERSION, _FLOAT64, _AT_MOST = (4, 0, 0), 3, 3
_BINARY, _REGRESSION, _MULTICLASS = 0, 1, 2
_POSTPROCESSORS = {  # with a sigmoid's factor
    "identity": ("identity", 1),
    "log": ("exponential", 1),
    "logit": ("sigmoid", 1),
    "half_logit": ("sigmoid", 2),
    "softmax": ("softmax", 1),
    "softplus": ("logarithm_one_plus_exp", 1),
    "signed_square": ("signed_square", 1),
}
_FOR_CLASSES = {"identity": "identity_multiclass", "sigmoid": "multiclass_ova"}


def _refuse_inexpressible(model: Model) -> None:
    link = "the sorting of several quantiles" if model.link == "sorted" else f"the link {model.link!r}"
    for present, what in (
        (model.linear is not None, "booster='linear'"),
        (model.combine == "median", "the weighted median of AdaBoostRegressor"),
        (model.needs_offset, "an offset"),
        (model.link not in _POSTPROCESSORS, link),
    ):
        if present:
            raise ValueError(f"Treelite cannot express {what}: use to_onnx")


def _sized(values: Any, dtype: str) -> bytes:
    array = np.asarray(values, dtype)
    return struct.pack("<Q", array.size) + array.tobytes()


def _text(text: str) -> bytes:
    return _sized(np.frombuffer(text.encode(), np.uint8), "u1")


def _header(
    model: Model, flat: FlatTrees, features: int, classifies: bool, intercept: Floats, attributes: Any
) -> Iterator[bytes]:
    """Several outputs are the classes of one target, or else targets."""
    outputs, vector = len(intercept), (flat.width > 1).any()
    task = _REGRESSION if not classifies else _BINARY if outputs == 1 else _MULTICLASS
    targets, classes = (1, outputs) if classifies else (outputs, 1)
    own, other = np.full_like(flat.output, -1) if vector else flat.output, np.zeros_like(flat.output)
    postprocessor, factor = _POSTPROCESSORS[model.link]
    yield struct.pack("<3i2BQiB?i", *_VERSION, _FLOAT64, _FLOAT64, len(own), features, task, False, targets)
    yield _sized([classes] * targets, "<i4")
    yield _sized((targets, classes) if vector else (1, 1), "<i4")
    yield _sized(other if classifies else own, "<i4")
    yield _sized(own if classifies else other, "<i4")
    yield _text(_FOR_CLASSES.get(postprocessor, postprocessor) if task == _MULTICLASS else postprocessor)
    yield struct.pack("<2f", factor, 1)
    yield _sized(intercept, "<f8")
    yield _text(json.dumps(attributes))
    yield struct.pack("<i", 0)


def _trees(tests: Tests, leaf_intercept: Floats, slope: float) -> Iterator[bytes]:
    """If any tree has vectors in its leaves, Treelite needs all to.

    Each output's entry of `leaf_intercept` is added to the leaves of its first tree.
    """
    outputs = len(leaf_intercept)
    flat, is_set = tests.flat, tests.is_set
    is_leaf, roots = flat.feature < 0, flat.roots
    leaves, scalars, vector = np.flatnonzero(is_leaf), np.zeros(len(is_leaf)), (flat.width > 1).any()
    weights = flat.weight[flat.tree[leaves]] * slope
    if not vector:
        scalars[leaves] = flat.values[flat.first_value[leaves]] * weights
        tree_intercepts = np.zeros(len(flat.output))
        tree_outputs, first_trees = np.unique(flat.output, return_index=True)
        tree_intercepts[first_trees] = leaf_intercept[tree_outputs]
        scalars[leaves] += tree_intercepts[flat.tree[leaves]]
        vectors = np.zeros(0)
    else:
        vectors = flat.vectors(leaves, outputs) * weights[:, None]
        vectors[flat.tree[leaves] == 0] += leaf_intercept

    def by_node(values: Array, dtype: str) -> tuple[Array, Array, str]:
        return values.astype(dtype), roots, dtype

    def ragged(items: Array, sizes: Array, dtype: str) -> list[tuple[Array, Array, str]]:
        starts = edges_of(sizes)
        begins = starts[:-1] - starts[roots[flat.tree]]
        return [(items, starts[roots], dtype), by_node(begins, "<u8"), by_node(begins + sizes, "<u8")]

    fields = [
        by_node(np.where(is_leaf, 0, 1 + is_set), "i1"),
        by_node(np.where(is_leaf, -1, flat.left), "<i4"),
        by_node(np.where(is_leaf, -1, flat.left + 1), "<i4"),
        by_node(flat.feature, "<i4"),
        by_node(flat.default_left & ~is_leaf, "?"),
        by_node(scalars, "<f8"),
        by_node(np.where(is_leaf | is_set, 0, flat.threshold), "<f8"),
        by_node(np.where(is_leaf | is_set, 0, _AT_MOST), "i1"),
        by_node(is_set & ~tests.members_go_left, "?"),
        *ragged(vectors.ravel(), is_leaf * (outputs if vector else 0), "<f8"),
        *ragged(flat.categories_of(np.flatnonzero(is_set)), flat.listed, "<u4"),
        *(by_node(flat.count, "<u8"), by_node(np.ones_like(is_leaf), "?")),
        *(by_node(flat.cover, "<f8"), by_node(np.ones_like(is_leaf), "?")),
        *(by_node(flat.gain, "<f8"), by_node(~is_leaf, "?")),
    ]
    for tree, has_sets in enumerate(np.logical_or.reduceat(is_set, roots[:-1]).tolist()):
        yield struct.pack("<i?", roots[tree + 1] - roots[tree], has_sets)
        for items, starts, dtype in fields:
            yield _sized(items[starts[tree] : starts[tree + 1]], dtype)
        yield struct.pack("<2i", 0, 0)


def to_treelite(model: Model, classes: Array | None) -> Any:
    """A `treelite.Model`. `classes` are a classifier's."""
    require("treelite", "treelite")
    import treelite

    _refuse_inexpressible(model)
    flat = flatten(model, "Treelite")
    layout = Layout.of(model, flat)
    tests = Tests(flat, layout)
    attributes = {"columns": layout.describe()}
    if classes is not None:
        attributes["classes"] = plain_labels(classes).tolist()
    rescaling = model.rescaling or Rescaling(1.0, np.zeros(1))
    intercept = model.intercept * rescaling.slope + rescaling.shift
    # TL2cgen adds the base score of the first target to every target.
    has_several_targets = classes is None and len(intercept) > 1
    leaf_intercept = intercept * has_several_targets
    parts = [
        *_header(model, flat, layout.width, classes is not None, intercept - leaf_intercept, attributes),
        *_trees(tests, leaf_intercept, rescaling.slope),
    ]
    return treelite.Model.deserialize_bytes(b"".join(parts))


def treelite_matrix(estimator: Any, X: Any) -> Floats:
    """The matrix that `estimator.to_treelite()` takes, for any X that `predict` takes."""
    model: Model = estimator._model
    return Layout.of(model, flatten(model, "Treelite")).matrix(encoded(model, read_table(X)))
