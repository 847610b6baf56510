"""Chooses the rows, or the parts of frequency weights, that a fit holds out for early stopping."""

import math
from dataclasses import replace

import numpy as np

from fastboost.arrays import Array, Floats
from fastboost.boosting.problem import Problem, RowGroups

_MIN_DISTINCT_ROWS = 16  # for a search
_SMALL_TABLE_ROWS = 100  # below which every fold is used
_MIN_VALIDATION_ROWS = 800  # over all folds
_MAX_FOLDS = 4
_MAX_SMALL_TABLE_FOLDS = 5


def _sample_strata(strata: Array, fraction: float, seed: int, fold: int) -> Array:
    """A mask of `fraction` of each stratum, but never of a whole stratum."""
    order = np.random.default_rng(seed).permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    # Systematic sampling through the strata in turn gives small strata their fraction on average.
    steps = np.diff(np.floor(np.arange(len(strata) + 1) * fraction + (0.5 - fold * fraction) % 1)) > 0
    mask = np.empty(len(strata), bool)
    mask[order] = steps & (np.diff(strata[order], prepend=-1) == 0)
    return mask


def _sample_rows(problem: Problem, fraction: float, seed: int, fold: int) -> Array:
    """A mask of the validation rows. It is stratified by class, and never divides a row group."""
    indices = problem.get_training_indices()
    y = problem.rows.y[indices]
    strata: Array = np.zeros(len(indices), np.int8)
    if problem.task == "classification" and problem.rows.qid is None:
        strata = y
    elif problem.link == "log" and problem.rows.qid is None:
        strata = np.asarray((y > 0).reshape(len(y), -1).any(axis=1), np.int8)
    mask = np.zeros(len(problem.rows), bool)
    if problem.groups.ids is None:
        mask[indices] = _sample_strata(strata, fraction, seed, fold)
    else:
        _, first_rows, groups = np.unique(problem.groups.ids[indices], return_index=True, return_inverse=True)
        if problem.task == "ranking":
            # A query whose rows are equally relevant tells nothing about a model.
            strata = np.isin(groups, groups[y != y[first_rows][groups]]).astype(np.int8)
        mask[indices] = _sample_strata(strata[first_rows], fraction, seed, fold)[groups]
        if problem.task == "ranking" and not strata[mask[indices]].any():
            mask[:] = False
    return mask


def _sample_counts(problem: Problem, counts: Floats, fraction: float, seed: int, fold: int) -> Floats:
    """For each row, how many of the observations that it stands for are held out."""
    rng = np.random.default_rng(seed)
    indices = problem.get_training_indices()
    remaining = counts[indices].astype(np.int64)
    sampled = np.zeros(len(counts))
    for index in range(fold + 1):
        sampled[indices] = drawn = rng.binomial(remaining, min(1, fraction / (1 - index * fraction)))
        remaining -= drawn
    return sampled


def _select_validation_rows(problem: Problem, mask: Array) -> Problem:
    indices = np.flatnonzero(mask)
    rows = replace(problem.rows, weight=problem.dataset.rows.weight)
    return replace(problem, validation=rows.take(indices, features=False), validation_indices=indices)


def _restrict_training(problem: Problem, mask: Array) -> Problem:
    return replace(problem, usable=mask if problem.usable is None else mask & problem.usable)


def hold_out_rows(problem: Problem, mask: Array) -> Problem:
    """The problem of training on the rows outside `mask`, and validating on those in it."""
    return _restrict_training(_select_validation_rows(problem, mask), ~mask)


def _hold_out_counts(problem: Problem, counts: Floats, validation_counts: Floats) -> Problem:
    split = _select_validation_rows(problem, validation_counts > 0)
    assert split.validation is not None
    split.validation.weight = validation_counts[split.validation_indices]
    split.rows = problem.apply_class_weights(replace(problem.rows, weight=counts - validation_counts))
    return _restrict_training(split, validation_counts < counts)


def _make_fold(problem: Problem, fraction: float, seed: int, fold: int) -> Problem:
    """The problem with `fraction` of its observations held out. The folds of one seed do not overlap."""
    spread = problem.rows.spread
    global_problem = problem.whole()
    if not problem.groups.weights_are_counts:
        mask = None if global_problem is None else _sample_rows(global_problem, fraction, seed, fold)
        return hold_out_rows(problem, spread.scatter(mask))
    counts = problem.dataset.rows.weight
    assert counts is not None
    global_counts = spread.whole(counts)
    sampled = None
    if global_problem is not None:
        sampled = _sample_counts(global_problem, global_counts, fraction, seed, fold)
    return _hold_out_counts(problem, counts, spread.scatter(sampled))


def count_validation_observations(fold: Problem) -> int:
    """Over all workers."""
    rows = fold.validation
    assert rows is not None
    if rows.weight is None or not fold.groups.weights_are_counts:
        return rows.count
    return rows.spread.total(int(rows.weight.sum()))


def _is_too_small(problem: Problem) -> bool:
    """Copies of a row count once, so that repeating rows has the effect of weighting them."""
    if problem.groups.weights_are_counts:
        return False
    indices = problem.get_training_indices()
    if problem.groups.ids is None or problem.rows.qid is not None:
        return len(indices) < _MIN_DISTINCT_ROWS
    return bool(np.count_nonzero(np.bincount(problem.groups.ids[indices])) < _MIN_DISTINCT_ROWS)


def _count_folds(row_count: int, fraction: float) -> int:
    max_folds = _MAX_SMALL_TABLE_FOLDS if row_count < _SMALL_TABLE_ROWS else _MAX_FOLDS
    return min(max_folds, math.ceil(_MIN_VALIDATION_ROWS / (fraction * row_count)), int(1 / fraction))


def have_varied_targets(folds: list[Problem]) -> bool:
    """If all validation targets are equal, every step towards that value looks like progress."""
    targets = [
        fold.validation.spread.gather(fold.validation.y) for fold in folds if fold.validation is not None
    ]
    return bool(np.ptp(np.concatenate(targets), axis=0).any())


def make_folds(problem: Problem, fraction: float, seed: int, is_search: bool) -> list[Problem]:
    """The problem with each of its hold-outs: several for the search on a small table, and none if it is too small."""
    row_count = problem.size[0]
    if is_search and (not problem.groups.can_hold_out or problem.overall(_is_too_small)):
        return []
    min_fold_count = _count_folds(row_count, fraction) if is_search else 1
    max_fold_count = min(_MAX_SMALL_TABLE_FOLDS, int(1 / fraction)) if is_search else 1
    folds: list[Problem] = []
    for index in range(max_fold_count):
        if index >= min_fold_count and folds and have_varied_targets(folds):
            break
        fold = _make_fold(problem, fraction, seed, index)
        if count_validation_observations(fold) and fold.size[0]:
            folds.append(fold)
    if (
        is_search
        and len(folds) < 2 <= min_fold_count
        and problem.rows.qid is not None
        and problem.task != "ranking"
    ):
        # There are too few groups to hold any out.
        ungrouped = replace(problem, rows=replace(problem.rows, qid=None), groups=RowGroups())
        return make_folds(ungrouped, fraction, seed, is_search)
    return folds
