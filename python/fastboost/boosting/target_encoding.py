"""Ordered target statistics and counts of categorical columns and their combinations (Prokhorenkova et al., 2018)."""

from collections.abc import Mapping

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats, Matrix
from fastboost.boosting.direct_splits import binarize_features, needs_direct_splits
from fastboost.boosting.encoding_targets import get_encoding_targets
from fastboost.boosting.problem import Problem
from fastboost.model.derived import Derived

_PERMUTATION_COUNT = 2
_PRIOR_WEIGHT = 1.0  # in rows
_MIN_SUPPORT = 2  # or a table entry would reveal one observation's target


def _standardize(values: Array, weight: Floats) -> Floats:
    centered: Floats = values - np.average(values, weights=weight)
    return centered / (np.abs(centered).mean() or 1)


class OrderedTargetEncoder:
    """`problem` has all workers' rows, and `codes` their categories by column. `unit` is the weight of one row."""

    def __init__(self, problem: Problem, codes: Mapping[int, Array], unit: float, seed: int) -> None:
        rows = problem.rows
        self._codes = codes
        self._schema = problem.dataset.schema
        self._indices = indices = problem.get_training_indices()
        targets, weight = get_encoding_targets(
            problem, np.ones(len(rows)) if rows.weight is None else rows.weight / unit
        )
        # From here on, arrays have an entry for each training row.
        self._weight = weight[indices]
        self._targets = {
            name: _standardize(values[indices], self._weight + 1e-300) * self._weight
            for name, values in targets.items()
        }
        self._weights_are_counts = problem.groups.weights_are_counts
        self._groups = None if problem.groups.ids is None else problem.groups.ids[indices]
        rng = np.random.default_rng(seed)
        self._orders = [self._draw_order(rng) for _ in range(_PERMUTATION_COUNT)]

    def _draw_order(self, rng: np.random.Generator) -> Array:
        """The rows of a group are adjacent."""
        if self._groups is None:
            return rng.permutation(len(self._indices)).astype(np.uint32)
        keys = rng.permutation(self._groups.max() + 1)[self._groups]
        return np.argsort(keys, kind="stable").astype(np.uint32)

    def _count_observations(self, levels: Array, level_count: int) -> tuple[Array, Array | int]:
        """The independent observations of each level, and for each row, the rows of its level in its group."""
        if self._groups is None:
            return np.bincount(levels, self._weight if self._weights_are_counts else None, level_count), 1
        cells, row_cells, cell_sizes = np.unique(
            self._groups * np.int64(level_count) + levels, return_inverse=True, return_counts=True
        )
        if self._weights_are_counts:
            return np.bincount(levels, self._weight, level_count), cell_sizes[row_cells]
        return np.bincount(cells % level_count, minlength=level_count), cell_sizes[row_cells]

    def _get_sizes(self, sources: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(len(self._schema[source].categories) for source in sources)

    def _find_levels(self, sources: tuple[int, ...]) -> tuple[Array | None, Array, int]:
        """The keys of a combination's levels, each row's level, and the number of levels.

        One further level is for the rows with an unseen category.
        """
        sizes = self._get_sizes(sources)
        row_keys = _core.combined_keys([self._codes[source] for source in sources], sizes)
        if len(sources) == 1:
            return None, row_keys, sizes[0]
        unseen_key = np.iinfo(np.int64).max
        for source in sources:
            row_keys[np.isnan(self._codes[source])] = unseen_key
        keys, levels = np.unique(row_keys, return_inverse=True)
        keys = keys[keys != unseen_key]
        return keys, levels, len(keys)

    def count_support(self, column: int) -> Array:
        """The independent training observations of each category."""
        _, levels, level_count = self._find_levels((column,))
        return self._count_observations(levels[self._indices], level_count + 1)[0][:-1]

    def find_columns_to_split(self, columns: list[int], sample_indices: Array, sample: Matrix) -> list[int]:
        """Those of `columns` that need direct splits, judged by the training rows of a sample."""
        positions = np.minimum(np.searchsorted(self._indices, sample_indices), len(self._indices) - 1)
        is_training = self._indices[positions] == sample_indices
        if not is_training.any():
            return []
        targets = [target[positions[is_training]] for target in self._targets.values()]
        indicators = binarize_features(sample, len(self._schema), is_training)
        fraction = is_training.sum() / len(self._indices)
        levels = {
            column: np.nan_to_num(self._codes[column][sample_indices[is_training]], nan=-1)
            for column in columns
        }
        return [
            column for column in columns if needs_direct_splits(levels[column], targets, indicators, fraction)
        ]

    def fit_transform(self, sources: tuple[int, ...]) -> tuple[Derived, Array]:
        """The table for new rows, and its features by rows. A training row's features ignore its own group.

        A level with too few observations has the features of an unseen one, which are zero.
        """
        keys, all_levels, level_count = self._find_levels(sources)
        levels = all_levels[self._indices].astype(np.int32)
        support, group_sizes = self._count_observations(levels, level_count + 1)
        is_stored = np.append(support[:-1] >= _MIN_SUPPORT, False)
        counts = np.bincount(levels, minlength=level_count + 1)
        weights = np.bincount(levels, self._weight, level_count + 1) + _PRIOR_WEIGHT
        means = [np.bincount(levels, target, level_count + 1) / weights for target in self._targets.values()]
        values = np.where(is_stored, [counts, *means], 0).astype(np.float32)

        training_features = np.zeros((len(values), len(levels)), np.float32)
        training_features[0] = counts[levels] - group_sizes
        for feature, target in zip(training_features[1:], self._targets.values(), strict=True):
            for order in self._orders:
                _core.add_ordered_statistics(
                    levels,
                    level_count + 1,
                    target,
                    self._weight,
                    self._groups,
                    order,
                    _PRIOR_WEIGHT,
                    1 / _PERMUTATION_COUNT,
                    feature,
                )
        training_features *= is_stored[levels]
        features = values[:, all_levels]
        features[:, self._indices] = training_features

        if keys is None:
            values = np.pad(values, ((0, 0), (0, 1)))
        else:
            keys = keys[is_stored[:-1]]
            values = values[:, np.append(is_stored[:-1], True)]
        table = Derived(
            sources, self._get_sizes(sources), keys, np.ascontiguousarray(values), tuple(self._targets)
        )
        return table, features
