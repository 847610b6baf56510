"""Infers from a column's values the features that it becomes: one, or two if it has two readings."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastboost.arrays import Array
from fastboost.data.columns import Column, Kind, Labels, Measures, as_labels, measure
from fastboost.data.features import (
    MAX_LOW_CARDINALITY,
    Feature,
    count_keys,
    has_text_keys,
    list_keys,
    select_keys,
)
from fastboost.data.labels import MISSING_KEY, is_iso_date, is_period, label_key
from fastboost.data.text_formats import TextFormat, infer_text_format, is_null_text
from fastboost.data.text_numbers import CodeFormat
from fastboost.data.text_times import TimeFormat

MAX_ORDERED_LEVELS = 1024
_MAX_LEVELS_BY_RANK_ONLY = 8
_MIN_IDENTIFIERS = 20  # labels of one row
_MIN_IDENTIFIER_FRACTION = 0.9  # of all labels


@dataclass(frozen=True)
class Survey:
    """What a column, or a part of one, holds."""

    kind: Kind
    counts: Mapping[str, int]  # the rows of each key, including MISSING_KEY
    textual: bool = False
    on_purpose: bool = False  # its type or the user says that it is categorical
    levels: tuple[str, ...] = ()  # the keys of an ordered type, ascending
    has_counts: bool = False  # the rows have integer weights, so one row may stand for many observations


def _measure(label: Any, key: str) -> tuple[Kind, float] | None:
    if isinstance(label, str) and is_iso_date(key):
        try:
            return measure(datetime.datetime.fromisoformat(key))
        except ValueError:
            return None
    return measure(label.start_time if is_period(label) else label)


def _as_measures(column: Labels, keys: Sequence[str]) -> Measures | None:
    """The labels as measurements, if all are of one kind."""
    values = np.full(len(keys), np.nan)
    kind = None
    for i, (label, key) in enumerate(zip(column.labels, keys, strict=True)):
        if not key:
            continue
        found = _measure(label, key)
        if found is None or found[0] != (kind or found[0]):
            return None
        kind, values[i] = found
    return Measures(column.spread(values, np.float64), kind or "number")


def list_levels(column: Column, missing: Any) -> tuple[str, ...]:
    """The keys of an ordered type, ascending, or () for any other column."""
    if not isinstance(column, Labels) or not column.ordered or len(column.labels) > MAX_ORDERED_LEVELS:
        return ()
    excluded = (MISSING_KEY, label_key(missing))
    return tuple(key for key in dict.fromkeys(map(label_key, column.labels)) if key not in excluded)


def survey(column: Column, listed: bool, missing: Any) -> tuple[Survey, Callable[[Feature], Array]]:
    """With a way to encode the column. `listed` says that the user has named it as categorical."""
    if listed or isinstance(column, Labels):
        labels = as_labels(column)
        keys = list_keys(labels, missing)
        on_purpose = listed or labels.declared
        measures = None if on_purpose else _as_measures(labels, keys)
        if measures is None:

            def encode_labels(feature: Feature) -> Array:
                if feature.kind != "category" or feature.is_ignored:
                    return feature.encode(labels, missing)
                codes = feature.codes_by_key
                return feature.spread_codes(labels, [codes.get(key, np.nan) for key in keys])

            textual = any(isinstance(label, str | bytes) for label in labels.labels)
            levels = () if listed else list_levels(labels, missing)
            return Survey("category", count_keys(labels, keys), textual, on_purpose, levels), encode_labels
        column = measures
    values = Feature(column.kind).encode(column, missing)
    is_blank = np.isnan(values[0]) and np.isnan(values).all()
    return Survey("blank" if is_blank else column.kind, {}), lambda _: values


def _make_unordered(found: Survey, has_second_reading: bool = False) -> Feature:
    label_count = len(found.counts) - (MISSING_KEY in found.counts)
    single_row_count = sum(count == 1 for count in found.counts.values())
    is_identifier = single_row_count >= max(_MIN_IDENTIFIERS, _MIN_IDENTIFIER_FRACTION * label_count)
    high_cardinality = has_second_reading or is_identifier or label_count > MAX_LOW_CARDINALITY
    categories = sorted(select_keys(found.counts, high_cardinality and not found.has_counts))
    categories.sort(key=found.counts.__getitem__, reverse=True)
    return Feature(
        "category",
        tuple(categories),
        found.textual,
        high_cardinality=high_cardinality,
        text_keys=not found.textual and (has_text_keys(found.counts) or has_text_keys(found.levels)),
    )


def _infer_ordered_features(found: Survey) -> list[Feature]:
    """Thresholds can isolate any of a few levels. Many levels may be nominal, so they are unordered too."""
    levels = found.levels
    level_counts = np.array([found.counts.get(key, 0) for key in levels])
    median_rank = np.searchsorted(level_counts.cumsum(), level_counts.sum() / 2)
    ranks = Feature(
        "category",
        levels,
        found.textual,
        text_keys=not found.textual and has_text_keys(levels),
        ordered=True,
        unseen_key=levels[median_rank],
    )
    repeated_ranks = np.flatnonzero(level_counts > 1)
    is_sparse = 4 * len(repeated_ranks) < len(levels)
    if is_sparse and len(levels) > MAX_LOW_CARDINALITY:
        return [_make_unordered(found)]  # identifiers, which the model must not store
    if is_sparse or len(levels) <= _MAX_LEVELS_BY_RANK_ONLY:
        return [ranks]
    aliases = tuple(
        (levels[rank], levels[repeated_ranks[np.abs(repeated_ranks - rank).argmin()]])
        for rank in np.flatnonzero(level_counts == 0)
    )
    return [replace(_make_unordered(found, has_second_reading=True), aliases=aliases), ranks]


def select_other_text(counts: Mapping[str, int], text_format: TextFormat) -> dict[str, int]:
    """The counts of the keys that `text_format` leaves to the column's categorical feature."""
    if text_format.keeps_categories:
        return dict(counts)
    return {key: count for key, count in counts.items() if text_format.parse(key) is None}


def _infer_text_features(found: Survey, text_format: TextFormat) -> list[Feature]:
    other_counts = select_other_text(found.counts, text_format)
    other_keys = [key for key in other_counts if not is_null_text(key)]
    if other_keys and not isinstance(text_format, CodeFormat):
        text_format = replace(text_format, allows_other_text=True)
    kind = text_format.kind if isinstance(text_format, TimeFormat) else "number"
    values = Feature(kind, text_format=text_format)
    if not text_format.keeps_categories and all(other_counts[key] == 1 for key in other_keys):
        return [values]
    return [_make_unordered(replace(found, counts=other_counts), has_second_reading=True), values]


def infer_features(found: Survey) -> list[Feature]:
    """The column's feature, and then its second reading if it has one. An ambiguous column raises ValueError."""
    if found.kind != "category":
        return [Feature(found.kind)]
    if found.levels:
        return _infer_ordered_features(found)
    text_format = infer_text_format(found.counts) if found.textual and not found.on_purpose else None
    return [_make_unordered(found)] if text_format is None else _infer_text_features(found, text_format)


def infer_single_feature(found: Survey) -> Feature:
    """For a column of a model whose training goes on, so that its features are numbered already."""
    features = infer_features(found)
    categorized_row_count = sum(found.counts[key] for key in features[0].categories if key in found.counts)
    is_categorical = 2 * categorized_row_count > sum(found.counts.values())
    return features[0] if is_categorical else features[-1]


def learn_features(
    column: Column, listed: bool, missing: Any, has_counts: bool = False
) -> list[tuple[Feature, Array]]:
    """The column's features, each with its encoded values."""
    found, encode = survey(column, listed, missing)
    return [(feature, encode(feature)) for feature in infer_features(replace(found, has_counts=has_counts))]
