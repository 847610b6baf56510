"""Builds the features that the engine trains on, from the user's columns and their target statistics."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fastboost.arrays import Array, Params
from fastboost.boosting.constraints import extend_constraints
from fastboost.boosting.direct_splits import draw_sample
from fastboost.boosting.problem import Problem
from fastboost.boosting.target_encoding import OrderedTargetEncoder
from fastboost.data.dataset import Dataset
from fastboost.data.features import MAX_LOW_CARDINALITY
from fastboost.data.matrix import append_columns, columns_of, replace_columns
from fastboost.data.schema import Schema
from fastboost.model.derived import Derived, derived_sources

_MAX_UNENCODED_LEVELS = 3  # with categorical_method="target"
_MIN_SPLIT_SUPPORT = 10  # the observations that a category needs for direct splits


@dataclass(frozen=True)
class CategoryEncoding:
    sources: tuple[tuple[int, ...], ...] = ()  # the columns, alone or combined, that get target statistics
    direct_splits: Literal["none", "unvalidated", "validated"] = (
        "none"  # on those columns' frequent categories
    )


@dataclass
class Design:
    """The user's columns, then placeholders for the derived features of init_model, then our derived features."""

    dataset: Dataset
    derived: list[Derived]
    constraints: Params


def get_initial_encoding(schema: Schema, params: Params) -> CategoryEncoding:
    method = params["categorical_method"]
    if method not in ("auto", "target") or params["booster"] == "linear":
        return CategoryEncoding()
    max_levels = _MAX_UNENCODED_LEVELS if method == "target" else MAX_LOW_CARDINALITY
    columns = [
        column for column in schema.unordered_categorical if len(schema[column].categories) > max_levels
    ]
    sources = tuple((column,) for column in columns)
    return CategoryEncoding(sources, "unvalidated" if sources and method == "auto" else "none")


def _choose_split_categories(
    problem: Problem, encoding: CategoryEncoding, encoder: OrderedTargetEncoder | None, seed: int
) -> dict[int, Array]:
    """For each encoded column, the codes that trees may split on. Only rank 0 has the `encoder`."""
    columns = [sources[0] for sources in encoding.sources if len(sources) == 1]
    is_tested = encoding.direct_splits == "unvalidated" and not problem.groups.is_aggregated
    sample = draw_sample(problem, seed) if is_tested else None
    codes = {}
    if encoder is not None and encoding.direct_splits != "none":
        if sample is not None:
            columns = encoder.find_columns_to_split(columns, *sample)
        codes = {
            column: np.flatnonzero(encoder.count_support(column) >= _MIN_SPLIT_SUPPORT) for column in columns
        }
    return problem.rows.spread.peers.from_first(codes)


def make_design(problem: Problem, params: Params, encoding: CategoryEncoding, seed: int) -> Design:
    dataset = problem.dataset
    derived = [] if problem.start is None else list(problem.start.derived)
    if not encoding.sources and not derived:
        return Design(dataset, [], {})
    spread = problem.rows.spread
    codes = columns_of(dataset.rows.matrix, sorted(set().union(*encoding.sources)))
    global_codes = {column: spread.whole(values) for column, values in codes.items()}
    unit = problem.size[1]
    global_problem = problem.whole()
    encoder = None
    if global_problem is not None and encoding.sources:
        encoder = OrderedTargetEncoder(global_problem, global_codes, unit, seed)

    placeholder = np.zeros(len(dataset), np.float32)
    appended = [placeholder] * len(derived_sources(derived))
    for sources in encoding.sources:
        table, features = (None, None) if encoder is None else encoder.fit_transform(sources)
        derived.append(spread.peers.from_first(table))
        appended += list(np.ascontiguousarray(spread.scatter(None if features is None else features.T).T))

    split_categories = _choose_split_categories(problem, encoding, encoder, seed)
    replaced: dict[int, Array] = {}
    special = dict(dataset.schema.special)
    for column in (sources[0] for sources in encoding.sources if len(sources) == 1):
        feature = special.pop(column)
        replaced[column] = placeholder
        frequent = split_categories.get(column)
        if frequent is not None and len(frequent):
            replaced[column] = np.where(np.isin(codes[column], frequent), codes[column], np.float32(np.nan))
            special[column] = replace(feature, categories=feature.categories[: frequent[-1] + 1])

    matrix = append_columns(replace_columns(dataset.rows.matrix, replaced), appended)
    schema = Schema(len(dataset.schema) + len(appended), None, dict(sorted(special.items())), np.nan)
    constraints = extend_constraints(params, dataset.schema, derived_sources(derived))
    return Design(dataset.encoded_as(schema, matrix), derived, constraints)
