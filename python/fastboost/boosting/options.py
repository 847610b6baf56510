"""From resolved parameters to the engine's options and data."""

from typing import Any

import numpy as np

from fastboost import _core
from fastboost.arrays import Matrix, Params
from fastboost.boosting.constraints import monotone_directions, resolve_interaction_groups
from fastboost.data.dataset import Dataset
from fastboost.data.matrix import Parts, by_columns, columns_of, replace_columns
from fastboost.data.pages import bin_parts
from fastboost.data.schema import Schema

# Up to here, tied gains are common and precision is cheap, so rounding is not left to break the ties.
FEW_ROWS = 256
_MAX_SYMMETRIC_DEPTH = 16
_MAX_ONE_HOT = 3  # levels


def refuse_for_parts(params: Params, where: str) -> None:
    """These need all the raw values at hand."""
    if params["booster"] == "linear":
        raise ValueError(f"booster='linear' cannot be used {where}")
    if params["tree_method"] != "hist":
        raise ValueError(f"tree_method={params['tree_method']!r} cannot be used {where}: use 'hist'")


def _symmetric_depth(params: Params) -> int:
    limits = [params["max_depth"], params["num_leaves"] and params["num_leaves"].bit_length() - 1]
    depth: int = min((limit for limit in limits if limit), default=_MAX_SYMMETRIC_DEPTH + 1)
    if depth > _MAX_SYMMETRIC_DEPTH:
        raise ValueError(f"grow_policy='symmetric' needs a max_depth of at most {_MAX_SYMMETRIC_DEPTH}")
    return depth


def _min_category_count(min_rows: int, schema: Schema, rows: int) -> int:
    """A partition is chosen from very many, so it asks more rows of a category than of a leaf, if there are more."""
    levels = max((len(schema[position].categories) for position in schema.unordered_categorical), default=1)
    return max(min_rows, int(min(2.5 * min_rows, 0.4 * rows / max(levels, 1))))


def tree_options(params: Params, schema: Schema, rows: int) -> _core.TreeOptions:
    min_rows = max(1, params["min_child_samples"])
    rules = _core.SplitRules(
        reg_lambda=params["reg_lambda"],
        reg_alpha=params["reg_alpha"],
        max_delta_step=params["max_delta_step"],
        min_split_gain=params["min_split_gain"],
        min_child_weight=params["min_child_weight"],
        min_child_samples=min_rows,
        max_one_hot={"one_hot": _core.MAX_BINS + 1, "partition": 0}.get(
            params["categorical_method"], _MAX_ONE_HOT
        ),
        min_category_count=_min_category_count(min_rows, schema, rows),
        category_smoothing=5 * min_rows,
        monotone=monotone_directions(params["monotone_constraints"], schema),
    )
    groups = resolve_interaction_groups(params["interaction_constraints"], schema)
    features = _core.FeatureRules(
        colsample_bytree=params["colsample_bytree"],
        colsample_bylevel=params["colsample_bylevel"],
        colsample_bynode=params["colsample_bynode"],
        interaction_groups=[sorted(group) for group in groups or ()],
        constrained=groups is not None,
    )
    return _core.TreeOptions(
        growth=getattr(_core.Growth, params["grow_policy"]),
        max_leaves=params["num_leaves"],
        max_depth=_symmetric_depth(params) if params["grow_policy"] == "symmetric" else params["max_depth"],
        prune=params["tree_method"] == "exact",
        precise=rows <= FEW_ROWS,
        rules=rules,
        features=features,
    )


def with_levels(dataset: Dataset) -> tuple[Matrix, list[int]]:
    """Categories beyond the engine's bins, which are the rarest, count as missing, as they do in prediction."""
    matrix, levels = dataset.rows.matrix, [0] * len(dataset.schema)
    for position in dataset.schema.unordered_categorical:
        count = len(dataset.schema[position].categories)
        levels[position] = min(max(count, 1), _core.MAX_BINS)
        if count > _core.MAX_BINS:
            codes = columns_of(matrix, [position])[position]
            matrix = replace_columns(
                matrix, {position: np.where(codes < _core.MAX_BINS, codes, np.float32(np.nan))}
            )
    return by_columns(matrix), levels


def make_engine(
    dataset: Dataset, params: Params, team: _core.Team, reducer: _core.Reducer
) -> _core.TreeLearner:
    options, method = tree_options(params, dataset.schema, dataset.rows.count), params["tree_method"]
    if method == "exact" or (method == "approx" and params["proposal"] == "local"):
        columns = dataset.prepared("sorted", lambda: _core.SortedColumns(*with_levels(dataset), team))
        return _core.TreeLearner(
            columns, options, team, max_bin=0 if method == "exact" else params["max_bin"]
        )
    settings = params["max_bin"], params["bundle_features"], params["max_conflict_rate"]
    if isinstance(dataset.rows.matrix, Parts):
        spread, cache = dataset.rows.spread, dataset.cache
        data = dataset.prepared(
            settings, lambda: bin_parts(*with_levels(dataset), settings, spread, cache, team)
        )
        return _core.TreeLearner(data, options, team, reducer=reducer)
    min_rows = 1 if dataset.reusable else max(1, params["min_child_samples"])
    prepare: Any = _core.BinnedData if method == "hist" else _core.ProposalData
    data = dataset.prepared(
        (method, settings, min_rows), lambda: prepare(*with_levels(dataset), *settings, min_rows, team)
    )
    return _core.TreeLearner(data, options, team, **({"reducer": reducer} if method == "hist" else {}))
