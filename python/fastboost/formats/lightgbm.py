"""Reads LightGBM's text format."""

import json
import re
from collections.abc import Mapping, Sequence

import numpy as np

from fastboost.arrays import Array, Floats, Params
from fastboost.data.foreign import LIGHTGBM_ZERO
from fastboost.formats.container import Refusal
from fastboost.formats.flat_trees import starts_of
from fastboost.formats.foreign import (
    Categories,
    Foreign,
    Trees,
    check_shape,
    given_labels,
    plain_schema,
    require,
)
from fastboost.formats.foreign_categories import Splits
from fastboost.formats.lightgbm_categories import assign_category_lists
from fastboost.formats.spellings import OUR_OBJECTIVES

Section = Mapping[str, str]

_KINDS = {
    ("regression", "identity"): "regression regression_l1 huber fair quantile mape custom",
    ("regression", "log"): "poisson gamma tweedie",
    ("regression", "logit"): "cross_entropy xentropy",
    ("regression", "softplus"): "cross_entropy_lambda xentlambda",
    ("classification", "logit"): "binary multiclassova",
    ("classification", "softmax"): "multiclass",
    ("ranking", "identity"): "lambdarank rank_xendcg",
}
_OBJECTIVES = {name: kind for kind, names in _KINDS.items() for name in names.split()}
_SETTINGS = {
    "quantile": ("quantile", "alpha"),
    "huber": ("huber_delta", "alpha"),
    "tweedie": ("tweedie_variance_power", "tweedie_variance_power"),
}
_ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2  # in the third and fourth bits of a decision type
_END_OF_TREES = "\nend of trees\n"  # written since LightGBM 2.2
_IMPORTANCES_HEADING = "\nfeature importances:\n"


def _section(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in text.split("\n"))}


def _joined(trees: Sequence[Section], key: str, sizes: Array, dtype: type) -> Array:
    """The numbers under a key, of which each tree must have its size."""
    lines = [tree[key] for tree, size in zip(trees, sizes.tolist(), strict=True) if size]
    numbers: Array = np.array(" ".join(lines).split(), dtype)
    counts = [line.count(" ") + 1 for line in lines]
    require(
        counts == sizes[sizes != 0].tolist() and len(numbers) == sum(counts),
        f"a tree's {key} has the wrong length",
    )
    return numbers


def _members(trees: Sequence[Section], nodes: Array, sets: Array) -> tuple[Array, Array]:
    """From the bit sets of the categorical `nodes`, whose thresholds give their `sets` within the tree."""
    counts = np.array([int(tree.get("num_cat", 0)) for tree in trees])
    bounds = _joined(trees, "cat_boundaries", counts + (counts > 0), np.int64)
    ends = np.cumsum(counts + (counts > 0))
    require(counts.sum() == len(nodes), "a tree's sets of categories do not match its splits")
    require(
        sets == np.arange(len(nodes)) - np.repeat(starts_of(counts), counts),
        "a tree's sets of categories are out of order",
    )
    totals = np.zeros(len(trees), np.int64)
    totals[counts > 0] = bounds[ends[counts > 0] - 1]
    words = _joined(trees, "cat_threshold", totals, np.uint32)
    sizes = np.delete(np.diff(bounds, append=0), ends[counts > 0] - 1)
    require(
        ((sizes >= 0) & (sizes <= len(words))).all() and sizes.sum() == len(words),
        "a tree's cat_boundaries are out of order",
    )
    used = np.flatnonzero(words)
    owner = np.repeat(np.arange(len(sizes)), sizes)[used]
    word, bit = np.nonzero(
        np.unpackbits(words[used].astype("<u4").view(np.uint8), bitorder="little").reshape(-1, 32)
    )
    return nodes[owner[word]], 32 * (used - starts_of(sizes)[owner])[word] + bit


def _thresholds(given: Floats) -> Floats:
    """Ours for the same split, given that all values near zero go where zero does."""
    near = (given >= -LIGHTGBM_ZERO) & (given < LIGHTGBM_ZERO)
    return np.where(near, np.where(given < 0, np.nextafter(-LIGHTGBM_ZERO, -1), LIGHTGBM_ZERO), given)


def _splits(trees: Sequence[Section], feature: Array, given: Floats, decision: Array) -> tuple[Splits, bool]:
    """With whether zero is missing."""
    categorical, kind = decision & 1 > 0, np.where(decision & 1, -1, decision >> 2 & 3)
    # Where training saw no missing value, NaN is read as zero. A missing category always goes right.
    default_left = np.where(kind == 0, given >= 0, decision & 2 > 0) & ~categorical
    zero_is_missing = bool((kind == _ZERO_IS_MISSING).any())
    if zero_is_missing and ((kind == _NAN_IS_MISSING) & (default_left != (given >= 0))).any():
        raise Refusal("the model was trained partly with zero_as_missing and partly without")
    members = _members(trees, np.flatnonzero(categorical), given[categorical])
    return Splits(
        feature, _thresholds(given), default_left, categorical, *members, members_go_left=True
    ), zero_is_missing


def _trees(trees: Sequence[Section], outputs: int, weight: float) -> tuple[Trees, bool]:
    """With whether zero is missing. A tree's splits come first, and then its leaves."""
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        raise Refusal("the model has linear_tree leaves, which we have no counterpart for")
    leaves = np.array([int(tree["num_leaves"]) for tree in trees], np.int64)
    require(leaves > 0, "a tree has no leaves")
    leaf_values = _joined(trees, "leaf_value", leaves, np.float64)
    sizes = 2 * leaves - 1
    inner = np.repeat(leaves - 1, sizes)
    splitting = np.arange(len(inner)) - np.repeat(starts_of(sizes), sizes) < inner

    def of_splits(key: str, dtype: type) -> Array:
        column: Array = np.zeros(len(inner), dtype)
        column[splitting] = _joined(trees, key, leaves - 1, dtype)
        return column

    # A negative child is the complement of a leaf's number.
    left, right = (
        np.where(splitting, np.where(own < 0, inner + ~own, own), -1)
        for own in (of_splits("left_child", np.int32), of_splits("right_child", np.int32))
    )
    count, values = of_splits("internal_count", np.int64), np.zeros((len(inner), 1))
    counted = leaves * [
        size > 1 or bool(tree.get("leaf_count")) for tree, size in zip(trees, leaves, strict=True)
    ]
    count[~splitting & np.repeat(counted > 0, sizes)] = _joined(trees, "leaf_count", counted, np.int64)
    values[~splitting, 0] = leaf_values
    splits, zero_is_missing = _splits(
        trees,
        of_splits("split_feature", np.int64),
        of_splits("threshold", np.float64),
        of_splits("decision_type", np.int64),
    )
    gain, by_tree = (
        of_splits("split_gain", np.float64),
        (np.arange(len(trees)) % outputs, np.full(len(trees), weight)),
    )
    return Trees(
        sizes, *by_tree, left, right, gain, count.astype(np.float64), count, values, splits
    ), zero_is_missing


def _objective(line: str, settings: Section) -> tuple[str, str, Params, float]:
    """The task, the link, our parameters, and what multiplies the scores."""
    name, *options = line.split(" ")
    if name not in _OBJECTIVES:
        raise Refusal(f"the model has the objective {name[:40]!r}, which we have no counterpart for")
    task, link = _OBJECTIVES[name]
    scale = next((float(own.removeprefix("sigmoid:")) for own in options if own.startswith("sigmoid:")), 1.0)
    if "sqrt" in options and link == "identity":
        return task, "signed_square", {"objective": "custom"}, scale
    params: Params = {"objective": OUR_OBJECTIVES["lightgbm"].get(name, "custom")}
    if name in _SETTINGS and _SETTINGS[name][1] in settings:
        params[_SETTINGS[name][0]] = float(settings[_SETTINGS[name][1]])
    elif name in _SETTINGS:
        # Files before 2.2 have no parameters, and our default for the option would describe another loss.
        params["objective"] = "custom"
    return task, link, params, scale


def _may_average_predictions(header: Section, trees: Sequence[Section], link: str) -> bool:
    """Whether this can be a random forest from before 2.2.3, whose leaves hold predictions rather than scores."""
    if "average_output" not in header or header.get("version", "v2") != "v2" or link == "identity":
        return False
    has_negative_leaf = any(float(value) < 0 for tree in trees for value in tree["leaf_value"].split())
    return link == "signed_square" or not has_negative_leaf


def read(data: bytes, categories: Categories | None) -> Foreign:
    if not re.match(rb"tree\r?\n", data):
        raise Refusal("it is not a LightGBM model in the text format, which Booster.save_model writes")
    text = data.decode().replace("\r\n", "\n")
    body, end, tail = text.partition(_END_OF_TREES if _END_OF_TREES in text else _IMPORTANCES_HEADING)
    require(end and ("\nparameters:" not in tail or "\nend of parameters" in tail), "its end is missing")
    header, *sections = map(_section, body.split("\nTree="))
    if sections and "leaf_parent" in sections[0]:
        raise Refusal("the model is from a release of LightGBM before 2.0.7, whose format differs")
    settings = dict(re.findall(r"^\[(\w+): (.*)\]$", tail, re.MULTILINE))
    if "\nparser:\n" in tail:
        raise Refusal("the model has a parser of its own for its input, which we cannot run")
    width, outputs = int(header["max_feature_idx"]) + 1, int(header["num_tree_per_iteration"])
    check_shape(width, outputs)
    names, infos = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    require(len(names) == len(infos) == width, "its names do not match its features")
    expected = len(header["tree_sizes"].split()) if "tree_sizes" in header else len(sections)
    require(len(sections) == expected and expected % outputs == 0, "some of its trees are missing")
    task, link, params, scale = _objective(header.get("objective", "custom"), settings)
    rounds = len(sections) // outputs
    if rounds == 0:
        raise Refusal("the model has no trees")
    if _may_average_predictions(header, sections, link):
        if end == _END_OF_TREES:
            raise Refusal(
                "the model is a random forest from LightGBM 2.2, and the file does not record whether its leaves "
                "hold predictions (up to 2.2.2) or scores (2.2.3)"
            )
        task = "regression"
        link = "identity"
        params = {"objective": "custom"}
        scale = 1.0
    trees, zero_is_missing = _trees(sections, outputs, scale / (rounds if "average_output" in header else 1))
    named = names != [f"Column_{position}" for position in range(width)]
    missing, absent = (0.0, np.nan) if zero_is_missing else (np.nan, 0.0)
    schema = plain_schema("lightgbm", width, names if named else None, missing, absent)
    categorical = [position for position, info in enumerate(infos) if info[0] != "[" and info != "none"]
    stored = json.loads(tail.partition("\npandas_categorical:")[2] or "null")
    labels = (
        assign_category_lists(stored, infos, set(categorical))
        if stored and categories is None
        else given_labels(schema, categories)
    )
    return Foreign(schema, task, link, params, np.zeros(outputs), rounds, trees, categorical, labels)
