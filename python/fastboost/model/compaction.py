"""Removes the categories and target statistics that no prediction depends on, since they are the users' data."""

from dataclasses import replace

import numpy as np

from fastboost import _core
from fastboost.arrays import Array
from fastboost.model.derived import Derived
from fastboost.model.forest import ensemble_from_arrays, ensemble_to_arrays
from fastboost.model.model import Model


def _split_keys(table: Derived) -> tuple[Array, ...]:
    """For each source column of a combination, its code in each level."""
    assert table.keys is not None
    return np.unravel_index(table.keys, [size + 1 for size in table.sizes])


def _mark_table_categories(table: Derived, is_used: dict[int, Array]) -> None:
    """Marks the categories whose features differ from those of an unseen category."""
    if table.keys is None:
        size = table.sizes[0]
        is_used[table.sources[0]][:size] |= (table.values[:, :size] != table.values[:, [size]]).any(axis=0)
        return
    for source, size, codes in zip(table.sources, table.sizes, _split_keys(table), strict=True):
        is_used[source][slice(size) if (codes == size).any() else codes] = True


def _recode_table(table: Derived, is_used: dict[int, Array]) -> Derived:
    kept = [
        np.flatnonzero(is_used[source][:size])
        for source, size in zip(table.sources, table.sizes, strict=True)
    ]
    sizes = tuple(map(len, kept))
    if table.keys is None:
        levels = np.append(kept[0], [table.sizes[0], table.sizes[0] + 1])
        return replace(table, sizes=sizes, values=np.ascontiguousarray(table.values[:, levels]))
    codes = tuple(map(np.searchsorted, kept, _split_keys(table)))
    return replace(table, sizes=sizes, keys=np.ravel_multi_index(codes, [size + 1 for size in sizes]))


def _locate_categories(arrays: dict[str, Array]) -> tuple[Array, Array]:
    """The index in the ensemble's "categories" of each category that a split lists, and that split's feature."""
    tree_starts = np.cumsum(arrays["tree_categories"]) - arrays["tree_categories"]
    nodes = np.flatnonzero((arrays["node_categories"] > 0) & (arrays["node_feature"] >= 0))
    trees = np.searchsorted(np.cumsum(arrays["tree_nodes"]), nodes, "right")
    counts = arrays["node_categories"][nodes].astype(np.int64)
    shifts = tree_starts[trees] + arrays["node_first_category"][nodes] - (np.cumsum(counts) - counts)
    return np.arange(counts.sum()) + np.repeat(shifts, counts), np.repeat(
        arrays["node_feature"][nodes], counts
    )


def drop_unused_categories(model: Model) -> Model:
    """A model with the same predictions. A used column of low cardinality keeps all its categories."""
    schema = model.schema
    if model.linear is not None or not schema.categorical:
        return model
    is_feature_split = model.ensemble.split_totals()[:, 1] > 0
    is_feature_kept = np.ones(len(is_feature_split), bool)
    tables = []
    first_feature = len(schema)
    for table in model.derived:
        features = slice(first_feature, first_feature + len(table.values))
        is_feature_kept[features] = is_feature_split[features].any()
        if is_feature_kept[first_feature]:
            tables.append(table)
        first_feature = features.stop

    # In ID3 and C4.5, NaN takes every branch, where an unlisted category takes the last.
    blends_nan = len(model.ensemble) == 1 and (model.ensemble[0].nodes["flags"] & _core.BLENDS).any()
    is_used = {}
    partly_used = []
    table_sources = {source for table in tables for source in table.sources}
    for column in schema.categorical:
        category_count = len(schema[column].categories)
        is_needed = bool(is_feature_split[column] or column in table_sources)
        is_divisible = (
            schema[column].high_cardinality and column in schema.unordered_categorical and not blends_nan
        )
        if is_needed and is_divisible and not schema[column].coding:
            partly_used.append(column)
        is_used[column] = np.full(
            category_count, bool(schema[column].coding) or (is_needed and not is_divisible)
        )
    for table in tables:
        _mark_table_categories(table, is_used)

    ensemble = model.ensemble
    if is_feature_split[partly_used].any() or not is_feature_kept.all():
        arrays = ensemble_to_arrays(ensemble)
        indices, split_features = _locate_categories(arrays)
        for column in partly_used:
            column_indices = indices[split_features == column]
            codes = arrays["categories"][column_indices]
            is_used[column][codes] = True
            arrays["categories"][column_indices] = (np.cumsum(is_used[column]) - 1)[codes]
        new_features = np.append(np.cumsum(is_feature_kept) - 1, -1).astype(np.int32)
        arrays["node_feature"] = new_features[arrays["node_feature"]]
        ensemble = ensemble_from_arrays(arrays, int(is_feature_kept.sum()), ensemble.width)

    special = dict(schema.special)
    for column, mask in is_used.items():
        if not mask.all():
            categories = tuple(map(schema[column].categories.__getitem__, np.flatnonzero(mask).tolist()))
            special[column] = replace(schema[column], categories=categories)
    return replace(
        model,
        schema=replace(schema, special=special),
        ensemble=ensemble,
        derived=[_recode_table(table, is_used) for table in tables],
    )
