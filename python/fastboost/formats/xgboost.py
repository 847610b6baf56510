"""Reads XGBoost's JSON and UBJSON formats."""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fastboost.arrays import Array, Floats, Params
from fastboost.data.foreign import as_float32
from fastboost.formats import ubjson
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
from fastboost.formats.spellings import OUR_OBJECTIVES
from fastboost.model.linear import LinearTerms

Json = Mapping[str, Any]

_KINDS = {
    ("regression", "identity"): "reg:squarederror reg:linear reg:squaredlogerror reg:pseudohubererror "
    "reg:absoluteerror reg:quantileerror binary:logitraw",
    ("regression", "log"): "count:poisson reg:gamma reg:tweedie survival:cox survival:aft",
    ("regression", "logit"): "reg:logistic",
    ("classification", "logit"): "binary:logistic",
    ("classification", "softmax"): "multi:softprob multi:softmax",
    ("ranking", "identity"): "rank:ndcg rank:map rank:pairwise",
}
_OBJECTIVES = {name: kind for kind, names in _KINDS.items() for name in names.split()}
_SETTINGS = {
    "quantile": ("quantile_loss_param", "quantile_alpha"),
    "huber_delta": ("pseudo_huber_param", "huber_slope"),
    "tweedie_variance_power": ("tweedie_regression_param", "tweedie_variance_power"),
}
# The releases from which XGBoost does these things.
_SORTS_QUANTILES = _KEEPS_UNICODE = [3, 4]
_CLIPS_BASE_SCORE = [3, 2]
_LOGITRAW_BASE_IS_SCORE = [1, 3, 1]
_UNSIGNED_BITS = {12: 16, 14: 32}  # by the type of a list of categories; UBJSON holds them as signed
_TASKS = {"classifier": "classification", "regressor": "regression", "ranker": "ranking"}


def _numbers(text: str) -> list[float]:
    """A parameter's number, or its list of them."""
    return [float(own) for own in text.strip("[]()").split(",")]


def _joined(trees: Sequence[Json], key: str, sizes: Array | None, dtype: type) -> Array:
    """The numbers under a key, of which each tree must have its size."""
    parts = [tree[key] if sizes is not None else tree.get(key, ()) for tree in trees]
    require(sizes is None or [*map(len, parts)] == sizes.tolist(), f"a tree's {key} has the wrong length")
    joined: Array = np.concatenate([np.asarray(part, dtype) for part in parts])
    require(joined.ndim == 1, f"a tree's {key} is not a list of numbers")
    return joined


def _thresholds(given: Array) -> Floats:
    """The largest float64 that is still below each of these once it is rounded to float32."""
    below, limit = np.nextafter(given, np.float32(-np.inf)), 2.0**128
    middle = (
        np.clip(below.astype(np.float64), -limit, limit) + np.clip(given.astype(np.float64), -limit, limit)
    ) / 2
    thresholds: Floats = np.where(as_float32(middle) < given, middle, np.nextafter(middle, -np.inf))
    thresholds[given == -np.inf] = -np.inf
    return thresholds


def _splits(trees: Sequence[Json], sizes: Array, conditions: Array) -> Splits:
    counts = np.array([len(tree.get("categories_nodes", ())) for tree in trees])
    nodes, starts, lengths, codes = (
        _joined(trees, f"categories{ending}", None, np.int64)
        for ending in ("_nodes", "_segments", "_sizes", "")
    )
    totals = np.array([len(tree.get("categories", ())) for tree in trees])
    complaint = "a tree's categories do not match its splits"
    require(
        (nodes >= 0) & (nodes < np.repeat(sizes, counts)) & (lengths >= 0) & (lengths <= len(codes)),
        complaint,
    )
    require(starts + np.repeat(starts_of(totals), counts) == starts_of(lengths), complaint)
    require(lengths.sum() == len(codes) and (codes >= 0).all(), complaint)
    nodes += np.repeat(starts_of(sizes), counts)
    typed = any("split_type" in tree for tree in trees)
    categorical = (
        _joined(trees, "split_type", sizes, np.int64) != 0 if typed else np.zeros(len(conditions), bool)
    )
    require(categorical[nodes], complaint)
    feature, default_left = (
        _joined(trees, "split_indices", sizes, np.int64),
        _joined(trees, "default_left", sizes, bool),
    )
    return Splits(
        feature,
        _thresholds(conditions),
        default_left,
        categorical,
        np.repeat(nodes, lengths),
        codes,
        members_go_left=False,
    )


def _vector_values(trees: Sequence[Json], sizes: Array, left: Array, right: Array, width: int) -> Array:
    if not any("leaf_weights" in tree for tree in trees):
        return _joined(trees, "base_weights", sizes * width, np.float32).reshape(-1, width)
    # A leaf's right child is its number among the leaves.
    leaves = np.add.reduceat(left < 0, starts_of(sizes), dtype=np.int64)
    table = _joined(trees, "leaf_weights", leaves * width, np.float32).reshape(-1, width)
    numbers = np.where(left < 0, right, 0)
    require((numbers >= 0) & (numbers < np.repeat(leaves, sizes)), "a leaf has no values")
    values: Array = table[numbers + np.repeat(starts_of(leaves), sizes)]
    return values


def _trees(trees: Sequence[Json], outputs: Array, weights: Array) -> Trees:
    sizes = np.array([len(tree["left_children"]) for tree in trees])
    require(sizes > 0, "a tree has no nodes")
    require(outputs.shape == weights.shape == sizes.shape, "its trees do not match their outputs or weights")
    width, *others = {max(1, int(tree["tree_param"]["size_leaf_vector"])) for tree in trees}
    if others:
        raise Refusal(
            "the model was trained partly with multi_strategy='multi_output_tree' and partly without"
        )
    check_shape(1, width)
    left, right = (_joined(trees, f"{side}_children", sizes, np.int64) for side in ("left", "right"))
    conditions = _joined(trees, "split_conditions", sizes, np.float32)
    values = conditions[:, None] if width == 1 else _vector_values(trees, sizes, left, right, width)
    if width > 1 and not any("sum_hessian" in tree for tree in trees):
        raise Refusal("the model has vector leaves from a release of XGBoost that did not save their cover")
    gain, cover = (
        _joined(trees, key, sizes, np.float32).astype(np.float64) for key in ("loss_changes", "sum_hessian")
    )
    count = np.clip(np.rint(cover / width), 0, 2**62).astype(np.int64)
    splits = _splits(trees, sizes, conditions)
    return Trees(
        sizes,
        outputs,
        weights.astype(np.float64),
        left,
        right,
        gain,
        cover,
        count,
        values.astype(np.float64),
        splits,
    )


def _infer_parallel_tree_count(model: Json, output_count: int, attributes: Json) -> int | None:
    """num_parallel_tree, which the model records only since 1.6. `attributes` includes the wrapper's."""
    if "num_parallel_tree" in model["gbtree_model_param"]:
        return int(model["gbtree_model_param"]["num_parallel_tree"])
    if output_count > 1:
        # An iteration grows all the trees of its first output before any other.
        return next((index for index, output in enumerate(model["tree_info"]) if output != 0), 1)
    if "best_ntree_limit" in attributes and "best_iteration" in attributes:
        return int(attributes["best_ntree_limit"]) // (int(attributes["best_iteration"]) + 1)
    if "num_parallel_tree" in attributes:
        return int(attributes["num_parallel_tree"] or 1)
    return None


def _forest(booster: Json, outputs: int, rounds: int | None, attributes: Json) -> tuple[Trees | None, int]:
    """The trees of the first `rounds`, or of all, and how many rounds those are."""
    model = booster.get("gbtree", booster)["model"]
    trees, shape = model["trees"], model["gbtree_model_param"]
    require(len(trees) == int(shape["num_trees"]), "some of its trees are missing")
    if "iteration_indptr" in model:
        ends = list(model["iteration_indptr"])
    else:
        parallel_tree_count = _infer_parallel_tree_count(model, outputs, attributes)
        if rounds is not None and parallel_tree_count is None:
            raise Refusal(
                "the file is too old to tell which trees best_iteration keeps: pass best_iteration=False"
            )
        ends = [*range(0, len(trees) + 1, outputs * (parallel_tree_count or 1))]
    rounds = len(ends) - 1 if rounds is None else rounds
    require(ends[-1] == len(trees) and 0 <= rounds < len(ends), "its rounds do not match its trees")
    kept = slice(int(ends[rounds]))
    weights = as_float32(booster.get("weight_drop", model.get("weight_drop", np.ones(len(trees)))))
    if not trees[kept]:
        return None, 0
    return _trees(trees[kept], np.asarray(model["tree_info"], np.int64)[kept], weights[kept]), rounds


def _linear(model: Json, width: int, outputs: int, foreign: Foreign) -> None:
    """A missing value adds nothing, just as zero does. XGBoost starts every output from the first's base_score."""
    weights = as_float32(model["weights"]).astype(np.float64).reshape(width + 1, outputs)
    require(np.isfinite(weights), "its weights are not finite")
    foreign.linear = LinearTerms(weights[:-1].T.copy(), np.zeros(width))
    foreign.intercept = foreign.intercept[0] + weights[-1]
    foreign.params["booster"], foreign.rounds = "linear", int(model.get("boosted_rounds", 0))


def _stored_labels(column: Json, version: list[int]) -> list[Any]:
    values = np.asarray(column["values"], np.int64)
    if "offsets" not in column:
        bits = _UNSIGNED_BITS.get(column["type"])
        return [int(own) for own in (values if bits is None else values % 2**bits).tolist()]
    text, offsets = values.astype(np.uint8).tobytes(), [int(own) for own in column["offsets"]]
    require(offsets == sorted(offsets) and offsets[:1] in ([], [0]), "its lists of categories are not valid")
    if version < _KEEPS_UNICODE and not text.isascii():
        raise Refusal(
            "the model has categories beyond ASCII, which its release of XGBoost garbled: "
            "pass categories={column: its categories}"
        )
    return [text[start:end].decode() for start, end in pairwise(offsets)]


def _labels(
    booster: Json, width: int, given: dict[int, list[Any]], version: list[int]
) -> dict[int, list[Any]]:
    columns = booster.get("gbtree", booster)["model"].get("cats", {}).get("enc", ())
    require(len(columns) in (0, width), "its lists of categories do not match its features")
    stored = {
        position: _stored_labels(own, version)
        for position, own in enumerate(columns)
        if position not in given
    }
    return {position: own for position, own in stored.items() if own} | given


def _objective(objective: Json, outputs: int, version: list[int]) -> tuple[str, str, Params]:
    name = objective["name"]
    if name not in _OBJECTIVES:
        raise Refusal(f"the model has the objective {name[:40]!r}, which we have no counterpart for")
    task, link = _OBJECTIVES[name]
    params: Params = {"objective": OUR_OBJECTIVES["xgboost"].get(name, "custom")}
    for ours, (group, theirs) in _SETTINGS.items():
        if group in objective:
            numbers = _numbers(objective[group][theirs])
            params[ours] = numbers[0] if len(numbers) == 1 else numbers
    if isinstance(params.get("quantile"), list) and version >= _SORTS_QUANTILES:
        link = "sorted"
    if link == "logit" and outputs > 1:
        return "regression", link, {"objective": "custom"}
    return task, link, params


def _intercept(base_score: str, link: str, outputs: int, version: list[int]) -> Floats:
    """base_score is a probability or a mean, where the link makes those differ from a score."""
    base = np.broadcast_to(as_float32(_numbers(base_score)), outputs)
    if link == "logit":
        base = np.clip(base, np.float32(1e-6), 1 - np.float32(1e-6)) if version >= _CLIPS_BASE_SCORE else base
        base = -np.log(1 / base - 1)
    return (np.log(base) if link == "log" else base).astype(np.float64)


def _document(data: bytes) -> Json:
    if not data.startswith(b"{"):
        raise Refusal(
            "it is not an XGBoost model in JSON or UBJSON. If it is in the old binary format, "
            "have XGBoost save it again under a name that ends in .json"
        )
    document: Json = ubjson.loads(data) if ubjson.is_ubjson(data) else json.loads(data)
    return document


def _get_wrapper_task(wrapper: Json) -> str | None:
    """Releases before 1.4 record the class name, such as XGBRFClassifier, in place of the estimator type."""
    estimator_type = str(wrapper.get("_estimator_type", wrapper.get("type"))).lower()
    return next((task for suffix, task in _TASKS.items() if estimator_type.endswith(suffix)), None)


def read(
    data: bytes,
    categories: Categories | None,
    missing: float | None,
    best_iteration: bool | None,
    offset: bool,
) -> tuple[Foreign, str | None]:
    """With the task of the scikit-learn wrapper that saved it, if one did. An `offset` takes base_score's place."""
    document = _document(data)
    learner, version = document["learner"], [int(part) for part in document["version"]]
    shape, booster, attributes = (
        learner["learner_model_param"],
        learner["gradient_booster"],
        learner.get("attributes", {}),
    )
    wrapper = json.loads(attributes.get("scikit_learn", "{}"))
    width, outputs = int(shape["num_feature"]), max(int(shape["num_class"]), int(shape.get("num_target", 1)))
    check_shape(width, outputs)
    if missing is None:
        missing = np.nan if wrapper.get("missing") is None else float(wrapper["missing"])
    is_linear = booster["name"] == "gblinear"
    names = [*map(str, learner.get("feature_names", ()))] or None
    schema = plain_schema("xgboost", width, names, missing, 0.0 if is_linear else np.nan)
    task, link, params = _objective(learner["objective"], outputs, version)
    base_link = link
    if learner["objective"]["name"] == "binary:logitraw" and version < _LOGITRAW_BASE_IS_SCORE:
        base_link = "logit"
    intercept = np.zeros(outputs) if offset else _intercept(shape["base_score"], base_link, outputs, version)
    foreign = Foreign(schema, task, link, params, intercept, 0, None)
    if "classes_" in wrapper:
        foreign.classes = np.fromiter(wrapper["classes_"], object)
    types = learner.get("feature_types", ())
    require(len(types) in (0, width), "its types do not match its features")
    foreign.categorical = [position for position, own in enumerate(types) if own == "c"]
    if is_linear:
        if foreign.categorical or categories:
            raise Refusal("the model is gblinear with categorical features, whose codes it weighs as numbers")
        _linear(booster["model"], width, outputs, foreign)
    else:
        stops = "best_iteration" in attributes and (
            bool(wrapper) if best_iteration is None else best_iteration
        )
        foreign.trees, foreign.rounds = _forest(
            booster, outputs, int(attributes["best_iteration"]) + 1 if stops else None, wrapper | attributes
        )
        if foreign.trees is not None:
            # Before 1.6, training on a CPU split the codes of a categorical feature by threshold.
            is_numeric_split = (foreign.trees.left >= 0) & ~foreign.trees.splits.categorical
            numeric_features = foreign.trees.splits.feature[is_numeric_split]
            foreign.categorical = np.setdiff1d(np.array(foreign.categorical, int), numeric_features).tolist()
        foreign.labels = _labels(booster, width, given_labels(schema, categories), version)
    return foreign, _get_wrapper_task(wrapper)
