"""Learns from the parts of a table the schema that the whole of it would give."""

from collections import Counter
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np

from fastboost.arrays import Array
from fastboost.data.columns import Kind, Measures
from fastboost.data.features import Feature
from fastboost.data.inference import MAX_ORDERED_LEVELS, Survey, infer_features, infer_single_feature, survey
from fastboost.data.labels import MISSING_KEY
from fastboost.data.matrix import as_floats, is_sparse
from fastboost.data.schema import Schema, find_columns, for_columns, refuse_unsplit_lines
from fastboost.data.table import Table
from fastboost.data.text_formats import is_null_text
from fastboost.data.text_numbers import NumberFormat
from fastboost.data.text_times import TimeFormat


@dataclass
class _Column:
    kinds: set[str] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)
    textual: bool = False
    on_purpose: bool = False
    types: set[str] = field(
        default_factory=set
    )  # NumPy's kinds, of the parts whose categories are plain values
    level_lists: set[tuple[str, ...]] = field(default_factory=set)  # of the parts that have an ordered type

    def add(self, other: "_Column") -> None:
        self.kinds |= other.kinds
        self.counts.update(other.counts)
        self.textual |= other.textual
        self.on_purpose |= other.on_purpose
        self.types |= other.types
        self.level_lists |= other.level_lists

    def _merge_levels(self) -> tuple[str, ...]:
        """One order that agrees with that of every part, or () unless it covers all the labels."""
        sorter: TopologicalSorter[str] = TopologicalSorter()
        for levels in sorted(self.level_lists):
            sorter.add(levels[0])
            for lower, higher in pairwise(levels):
                sorter.add(higher, lower)
        try:
            merged = tuple(sorter.static_order())
        except CycleError as error:
            raise ValueError(
                f"its parts order the levels {error.args[1][1:]} differently. "
                "Give it one type, or list it in categorical_features"
            ) from error
        is_complete = self.counts.keys() <= {MISSING_KEY, *merged}
        return merged if is_complete and len(merged) <= MAX_ORDERED_LEVELS else ()

    def _infer_mixed_feature(self, kinds: list[Any]) -> Feature:
        """A CSV reader returns text for the parts that have a marker such as 'NA', and values for the others."""
        if len(kinds) == 2 and "category" in kinds and not self.on_purpose:
            (kind,) = (kind for kind in kinds if kind != "category")
            feature = Feature(kind, text_format=NumberFormat() if kind == "number" else TimeFormat(kind))
            if all(map(is_null_text, self.counts)):
                return feature
            features = infer_features(Survey("category", self.counts, self.textual))
            if len(features) == 1 and features[0].kind == kind:
                return features[0]
        raise ValueError(
            f"it holds {kinds[0]} values in some parts and {kinds[1]} values in others. "
            "Give it one type, or list it in categorical_features"
        )

    def infer_features(self, row_count: int, allows_second_reading: bool, has_counts: bool) -> list[Feature]:
        kinds: list[Any] = sorted(self.kinds - {"blank"})
        if len(kinds) > 1:
            return [self._infer_mixed_feature(kinds)]
        counts = self.counts.copy()
        if "b" in self.types and len(self.types) > 1 and not self.textual:
            # Booleans are numbers wherever a null is among them.
            counts += Counter({"0": counts.pop("False", 0), "1": counts.pop("True", 0)})
        # A part that has no value in this column has no counts.
        counts += Counter({MISSING_KEY: row_count - counts.total()})
        kind: Kind = kinds[0] if kinds else "blank"
        found = Survey(kind, counts, self.textual, self.on_purpose, self._merge_levels(), has_counts)
        return infer_features(found) if allows_second_reading else [infer_single_feature(found)]


class Census:
    """`known` is the schema of a model whose training goes on, which can only gain categories."""

    def __init__(self, categorical_features: Any, missing: Any, known: Schema | None) -> None:
        self._listed, self._missing, self._known = categorical_features, missing, known
        self._first: tuple[int, Schema, bool] | None = (
            None  # the part's index, its columns, and whether it is sparse
        )
        self._columns: dict[str | int, _Column] = {}  # by name, or else by position
        self._unseen_counts: dict[int, Counter[str]] = {}
        self._level_lists: set[tuple[int, tuple[str, ...]]] = set()  # with the index of the known feature
        self._row_count = 0
        self._filled: Any = False  # flags the columns that have a value in some part that is a numeric array

    def _compare(self, other: tuple[int, Schema, bool]) -> None:
        first, second = sorted([self._first or other, other], key=lambda own: own[0])
        names = [set(schema.names or ()) for _, schema, _ in (first, second)]
        if self._known is None and (names[0] != names[1] or len(first[1]) != len(second[1])):
            odd = sorted(names[0] ^ names[1])[:10] or f"{len(first[1])} and {len(second[1])} of them"
            raise ValueError(f"parts {first[0]} and {second[0]} of X differ in their columns: {odd}")
        if first[2] != second[2]:
            raise ValueError(f"of parts {first[0]} and {second[0]} of X, only one is sparse")
        self._first = first

    def _find_values(self, numbers: Array, rows: Array | None) -> None:
        """Such a part needs no survey, but other parts may have nothing, or text, where it has numbers."""
        self._filled = np.zeros(numbers.shape[1], bool) | self._filled
        for some in (slice(1), slice(None)) if rows is None else (rows[:1], rows):
            if len(blank := np.flatnonzero(~self._filled)):
                values = as_floats(numbers[some][:, blank], self._missing)
                self._filled[blank] = ~np.isnan(values).all(axis=0)

    def _add_unseen_counts(self, unseen_counts: dict[int, Counter[str]]) -> None:
        for position, counts in unseen_counts.items():
            self._unseen_counts.setdefault(position, Counter()).update(counts)

    def _widen(self, known: Schema, table: Table, rows: Array | None) -> dict[int, Any]:
        """Returns the known position of each column that was blank, by its position in `table`."""
        self._add_unseen_counts(known.count_unseen(table, rows))
        self._level_lists.update(known.read_levels(table).items())
        places = known.positions(table, "init_model")
        return {places[i]: i for i, own in known.special.items() if own.kind == "blank" and places[i] >= 0}

    def add(self, index: int, table: Table, rows: Array | None, n_jobs: int | None) -> None:
        names = None if table.names is None else tuple(map(str, table.names))
        text_names = table.names is not None and all(isinstance(name, str) for name in table.names)
        sparse_columns = table.encode_sparse_columns(self._missing)
        has_sparse_layout = is_sparse(table.numbers) or bool(sparse_columns)
        self._compare((index, Schema(table.width, names, {}, self._missing, text_names), has_sparse_layout))
        self._row_count += table.rows if rows is None else len(rows)
        listed: set[int] = set()
        if self._known is not None:
            keys = self._widen(self._known, table, rows)
        else:
            refuse_unsplit_lines(table)
            given = () if self._listed is None else self._listed
            listed = set(find_columns(given, names, table.width, "categorical_features"))
            if names is not None:  # later parts may have their columns in another order
                self._listed = [names[own] for own in listed]
            keys = {
                own: own if names is None else names[own]
                for own in (range(table.width) if table.numbers is None else listed)
            }
            if isinstance(table.numbers, np.ndarray):
                self._find_values(table.numbers, rows)
        positions = list(keys)

        def look(i: int) -> _Column:
            if positions[i] in sparse_columns and positions[i] not in listed:
                return _Column({"number"})
            column = table.column(positions[i])
            column = column if rows is None else column.take(rows)
            found = survey(column, positions[i] in listed, self._missing)[0]
            has_labels = any(key != MISSING_KEY for key in found.counts)
            types = {str(column.values.dtype.kind)} if isinstance(column, Measures) and has_labels else set()
            level_lists = {found.levels} if found.levels else set()
            return _Column(
                {found.kind}, Counter(found.counts), found.textual, found.on_purpose, types, level_lists
            )

        for key, column in zip(keys.values(), for_columns(table, positions, look, n_jobs), strict=True):
            self._columns.setdefault(key, _Column()).add(column)

    def merge(self, other: "Census") -> None:
        if other._first is not None:
            self._compare(other._first)
        self._filled = self._filled | other._filled
        for key, column in other._columns.items():
            self._columns.setdefault(key, _Column()).add(column)
        self._add_unseen_counts(other._unseen_counts)
        self._level_lists |= other._level_lists
        self._row_count += other._row_count

    def schema(self, has_counts: bool = False) -> Schema:
        assert self._first is not None
        schema = self._first[1] if self._known is None else self._known
        features: dict[int, list[Feature]] = {}
        for position, counts in self._unseen_counts.items():
            features[position] = [schema[position].add_categories(counts)]
        for position, levels in sorted(self._level_lists, key=lambda entry: (-len(entry[1]), entry)):
            features[position] = [features.get(position, [schema[position]])[0].add_levels(levels)]
        by_name = {name: position for position, name in enumerate(schema.names or ())}
        for key, column in self._columns.items():
            position = key if isinstance(key, int) else by_name[key]
            if self._filled is not False and self._filled[position] and not column.on_purpose:
                column.kinds.add("number")
            try:
                features[position] = column.infer_features(
                    self._row_count, self._known is None, has_counts and self._known is None
                )
            except ValueError as error:
                raise ValueError(f"column {schema.describe(position)} of X: {error}") from error
        return schema.with_features(features)
