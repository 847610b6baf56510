"""Decides which rows are statistically dependent, so that validation and target encoding keep them together.

Rows with equal features can be independent observations (one advertisement shown many times), copies (an
oversampled or concatenated table), or the per-class totals of an aggregated table. Their targets tell which:
these agree at least as often as chance predicts, always, and less often than chance predicts, respectively.
"""

from dataclasses import replace

import numpy as np

from fastboost.arrays import Array, Floats
from fastboost.boosting.problem import Problem, RowGroups
from fastboost.data.duplicates import Duplicates
from fastboost.data.features import MAX_LOW_CARDINALITY
from fastboost.data.matrix import columns_of
from fastboost.data.rows import sample_rows
from fastboost.data.targets import distinct_labels, has_integer_weights

# The disagreement of duplicates' targets, relative to that of random pairs of rows.
_MAX_EXACT_COPY_DISAGREEMENT = 0.02
_MAX_COPY_DISAGREEMENT = 0.25  # some copies have been relabelled
_MIN_OVERSAMPLING_FACTOR = 1.5
_MIN_CELLS_FOR_COMMON_FACTOR = 20
_MAX_LOOKUP_ROWS = 100
_MIN_LOOKUP_MEAN_COUNT = 10
_MIN_AGGREGATION_Z_SCORE = 2.0
_MIN_AGGREGATED_WEIGHT_FRACTION = 0.1
_MAX_UNREPEATED_FRACTION = 0.1  # up to three times as much if a few entities have most of the rows
_MIN_REPEAT_DISPERSION = 0.5  # variance over mean, which is 1 for independent draws and 0 for fixed repeats


def _encode_targets(y: Array) -> Array:
    """An id for each row, shared by the rows whose targets are all equal."""
    ids: Array = np.unique(y, return_inverse=True, axis=0 if y.ndim > 1 else None)[1].ravel()
    return ids


def _count_pairs(sizes: Array) -> Floats:
    pair_counts: Floats = sizes * (sizes - 1.0) / 2
    return pair_counts


def _find_cells(feature_ids: Array, target_ids: Array) -> tuple[Array, Array]:
    """An id for each row, shared by the rows with equal features and targets, and the row count of each id."""
    keys = feature_ids * np.int64(target_ids.max() + 1) + target_ids
    _, cells, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return cells, sizes


def _is_aggregated(feature_ids: Array, target_ids: Array, weight: Floats | None) -> bool:
    """Whether rows with equal features have equal targets significantly less often than random pairs do."""
    sizes = np.bincount(feature_ids)
    is_repeated = sizes[feature_ids] > 1
    if np.average(is_repeated, weights=weight) < _MIN_AGGREGATED_WEIGHT_FRACTION:
        return False
    target_counts = np.bincount(target_ids[is_repeated])
    chance = _count_pairs(target_counts).sum() / _count_pairs(target_counts.sum())
    pair_count = _count_pairs(sizes).sum()
    deficit = chance * pair_count - _count_pairs(_find_cells(feature_ids, target_ids)[1]).sum()
    return bool(deficit > _MIN_AGGREGATION_Z_SCORE * np.sqrt(pair_count * chance * (1 - chance)))


def _measure_disagreement(feature_ids: Array, target_ids: Array) -> float:
    """How often rows with equal features have different targets, relative to random pairs."""
    order = np.argsort(feature_ids, kind="stable")
    follows_duplicate = np.diff(feature_ids[order]) == 0
    disagreement_count = np.count_nonzero(np.diff(target_ids[order])[follows_duplicate])
    chance = 1 - np.square(np.bincount(target_ids) / len(target_ids)).sum()
    return float(disagreement_count / (chance * follows_duplicate.sum())) if disagreement_count else 0.0


def _are_recurring_entities(feature_ids: Array) -> bool:
    """Whether the rows look like repeated draws from a catalogue, so that new rows will repeat them too.

    By the Good-Turing estimate, the probability of a new distinct row is the fraction of unrepeated rows.
    """
    sizes = np.unique(feature_ids, return_counts=True)[1]
    dispersion = sizes.var() / sizes.mean()
    max_unrepeated = _MAX_UNREPEATED_FRACTION * np.clip(dispersion, 1, 3) * len(feature_ids)
    return bool(np.count_nonzero(sizes == 1) <= max_unrepeated and dispersion >= _MIN_REPEAT_DISPERSION)


def _are_copies(problem: Problem, feature_ids: Array, target_ids: Array) -> bool:
    disagreement = _measure_disagreement(feature_ids, target_ids)
    if disagreement > _MAX_COPY_DISAGREEMENT:
        return False
    schema = problem.dataset.schema
    names_entities = any(
        len(schema[column].categories) > MAX_LOW_CARDINALITY for column in schema.unordered_categorical
    )
    could_be_entities = names_entities or disagreement > _MAX_EXACT_COPY_DISAGREEMENT
    return not (could_be_entities and _are_recurring_entities(feature_ids))


def _is_oversampled(feature_ids: Array, target_ids: Array) -> bool:
    """Whether the classes are exactly balanced, and one of them has far fewer distinct rows than another."""
    if np.ptp(np.bincount(target_ids)) > 0:
        return False
    first_rows = np.unique(_find_cells(feature_ids, target_ids)[0], return_index=True)[1]
    distinct_counts = np.bincount(target_ids[first_rows])
    is_uneven = distinct_counts.max() > _MIN_OVERSAMPLING_FACTOR * distinct_counts.min()
    return bool(is_uneven and distinct_counts.min() >= _MIN_CELLS_FOR_COMMON_FACTOR)


def _group_repeated_observations(feature_ids: Array, target_ids: Array) -> Array | None:
    """If a table of independent observations with equal features was concatenated k times, groups of k equal rows."""
    cells, sizes = _find_cells(feature_ids, target_ids)
    factor = int(np.gcd.reduce(sizes))
    has_conflicts = len(sizes) > len(np.unique(feature_ids))
    if factor == 1 or len(sizes) < _MIN_CELLS_FOR_COMMON_FACTOR or not has_conflicts:
        return None
    groups = np.empty(len(cells), np.int32)
    groups[np.argsort(cells, kind="stable")] = np.arange(len(cells)) // factor
    return groups


def _group_duplicates(problem: Problem, duplicates: Duplicates, sample_weight: Floats | None) -> RowGroups:
    indices = problem.get_training_indices()
    feature_ids = duplicates.ids[indices]
    target_ids = _encode_targets(problem.rows.y[indices])
    weight = None if sample_weight is None else sample_weight[indices]
    if _is_aggregated(feature_ids, target_ids, weight):
        are_counts = has_integer_weights(weight)
        can_hold_out = are_counts or weight is None or not duplicates.are_coincidental
        return RowGroups(
            duplicates.ids, is_aggregated=True, weights_are_counts=are_counts, can_hold_out=can_hold_out
        )
    if not duplicates.are_coincidental and _are_copies(problem, feature_ids, target_ids):
        return RowGroups(duplicates.ids)
    if problem.task == "classification" and _is_oversampled(feature_ids, target_ids):
        return RowGroups(duplicates.ids)
    training_groups = _group_repeated_observations(feature_ids, target_ids)
    if training_groups is None:
        return RowGroups()
    groups = np.zeros(len(duplicates.ids), np.int32)
    groups[indices] = training_groups
    return RowGroups(groups)


def _is_lookup_table(problem: Problem, sample_weight: Floats | None) -> bool:
    """Whether a few distinct rows are the cells of a group-by over discrete columns, weighted by their counts."""
    rows = problem.dataset.rows
    has_counts = (
        sample_weight is not None
        and has_integer_weights(sample_weight)
        and sample_weight.mean() >= _MIN_LOOKUP_MEAN_COUNT
    )
    if rows.count > _MAX_LOOKUP_ROWS or not rows.spread.peers.from_first(has_counts):
        return False
    schema = problem.dataset.schema
    if len(schema) >= rows.count:
        return False
    numeric = sorted(set(range(len(schema))).difference(schema.categorical))
    columns = columns_of(sample_rows(rows.matrix, rows.spread, np.arange(rows.count)), numeric)
    return all(2 * len(np.unique(values)) <= rows.count for values in columns.values())


def find_row_groups(problem: Problem) -> RowGroups:
    """The queries if there is a qid, and otherwise the sets of dependent rows with equal features."""
    spread = problem.rows.spread
    global_problem = problem.whole()
    groups = RowGroups()
    if problem.rows.qid is None:
        duplicates = problem.dataset.duplicates
        sample_weight = spread.whole(problem.dataset.rows.weight)
        if global_problem is not None and duplicates is not None:
            groups = _group_duplicates(global_problem, duplicates, sample_weight)
        if spread.peers.from_first(duplicates is None) and _is_lookup_table(problem, sample_weight):
            groups = RowGroups(is_aggregated=True, weights_are_counts=True)
    elif global_problem is not None and global_problem.rows.qid is not None:
        groups = RowGroups(distinct_labels(global_problem.rows.qid, "qid")[1].astype(np.int32))
    return replace(spread.peers.from_first(replace(groups, ids=None)), ids=groups.ids)
