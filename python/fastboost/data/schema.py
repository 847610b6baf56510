"""The columns that a model was fitted on, and the encoding of later tables to match."""

import numbers
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar, get_args

import numpy as np

from fastboost.arrays import Array, Matrix
from fastboost.data.columns import Column, Kind, Labels
from fastboost.data.features import NUMBER, Coding, Feature, blanks
from fastboost.data.foreign import Source, as_source_reads, source_name
from fastboost.data.inference import (
    infer_single_feature,
    learn_features,
    list_levels,
    select_other_text,
    survey,
)
from fastboost.data.labels import MISSING_KEY
from fastboost.data.matrix import (
    MAX_FEATURES,
    append_columns,
    as_floats,
    as_sparse,
    is_sparse,
    replace_columns,
    stack_columns,
    take_rows,
    with_absent,
)
from fastboost.data.table import Table
from fastboost.data.text_formats import is_null_text
from fastboost.data.version_2 import wrap_table
from fastboost.threads import team_for

_Result = TypeVar("_Result")
_PARALLEL_ROWS = 50_000
_MAX_DENSIFIED_CELLS = 10_000  # a frame of this size is read faster without a search for sparse columns
MIN_ROWS_FOR_UNSEEN_WARNING = 20
READER_VERSION = 3


def _name_or_position(names: Sequence[Any] | None, position: int) -> str:
    return str(position) if names is None else repr(names[position])


def for_columns(
    table: Table, positions: Sequence[int], work: Callable[[int], _Result], n_jobs: int | None
) -> list[_Result]:
    """work(i) for the column at each positions[i], with that column's name put into any error."""
    results: dict[int, _Result] = {}

    def run(i: int) -> None:
        try:
            results[i] = work(i)
        except (ValueError, TypeError) as error:
            kind = ValueError if isinstance(error, ValueError) else TypeError
            raise kind(f"column {_name_or_position(table.names, positions[i])} of X: {error}") from error

    if table.rows < _PARALLEL_ROWS:
        for i in range(len(positions)):
            run(i)
    else:
        with team_for(table.rows * len(positions), n_jobs) as team:
            team.for_each(len(positions), run)
    return [results[i] for i in range(len(positions))]


def find_columns(columns: Iterable[Any], names: Sequence[str] | None, width: int, argument: str) -> list[int]:
    """Positions, from names, positions or a mask."""
    items = list(columns)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != width:
            raise ValueError(f"{argument} has {len(items)} flags, but X has {width} columns")
        return np.flatnonzero(items).tolist()
    by_name = {name: position for position, name in enumerate(names or ())}
    positions = []
    for item in items:
        position = by_name.get(str(item), item if isinstance(item, numbers.Integral) else -1)
        if not 0 <= int(position) < width:
            raise ValueError(f"{argument} has {item!r}, which is not a column of X")
        positions.append(int(position))
    return positions


@dataclass(frozen=True)
class Schema:
    """The features are the columns of X, and then the second readings of some of those columns."""

    width: int  # the number of features
    names: tuple[str, ...] | None
    special: Mapping[int, Feature]  # the features that are not plain numbers, by position
    missing: Any
    text_names: bool = False  # every name was a string, as scikit-learn's feature_names_in_ requires
    source: Source = ""  # the library that the model came from, whose way of reading values it keeps
    absent: float = 0.0  # what an entry absent from a sparse matrix stands for: zero or NaN
    reader_version: int = READER_VERSION  # 2 for a model that comes from a file of format version 1 or 2

    def __len__(self) -> int:
        return self.width

    def __getitem__(self, position: int) -> Feature:
        return self.special.get(position, NUMBER)

    @cached_property
    def categorical(self) -> list[int]:
        return [position for position, feature in self.special.items() if feature.kind == "category"]

    @cached_property
    def unordered_categorical(self) -> list[int]:
        """The categorical features that are split by subsets of categories, and that can be target-encoded."""
        return [position for position in self.categorical if not self[position].ordered]

    @cached_property
    def second_readings(self) -> dict[int, int]:
        """The index of the further feature of each column that has two, by column."""
        sources = ((self[index].source_column, index) for index in sorted(self.special))
        return {column: index for column, index in sources if column is not None}

    @property
    def input_count(self) -> int:
        """The number of columns of X."""
        return self.width - len(self.second_readings)

    def get_column_index(self, feature_index: int) -> int:
        """The column of X that a feature is read from."""
        source_column = self[feature_index].source_column
        return feature_index if source_column is None else source_column

    def find(self, columns: Iterable[Any], argument: str) -> list[int]:
        known = set(self.names or ())
        columns = [
            own if own in known or not isinstance(own, str) else source_name(self.source, own)
            for own in columns
        ]
        return find_columns(columns, self.names, self.input_count, argument)

    def name(self, position: int) -> str:
        column = self.get_column_index(position)
        return f"x{column}" if self.names is None else self.names[column]

    def describe(self, position: int) -> str:
        return _name_or_position(self.names, self.get_column_index(position))

    def positions(self, table: Table, owner: str) -> Sequence[int]:
        """For each feature, the position of its column in `table`, or -1 if it is absent and not needed."""
        positions = self._find_columns(table, owner)
        if not self.second_readings:
            return positions
        return [*positions, *(positions[column] for column in self.second_readings)]

    def _find_columns(self, table: Table, owner: str) -> Sequence[int]:
        if self.names is not None and table.names is not None:
            given = {str(name): position for position, name in enumerate(table.names)}
            if self.source:
                given = {
                    source_name(self.source, name): index for index, name in enumerate(table.names)
                } | given
            absent = [
                name for i, name in enumerate(self.names) if name not in given and self[i].kind != "blank"
            ]
            if absent:
                raise ValueError(
                    f"X lacks {len(absent)} of the columns seen at fit: {str(absent[:20])[1:-1]}"
                )
            return [given.get(name, -1) for name in self.names]
        if table.width != self.input_count:
            raise ValueError(
                f"X has {table.width} features, but {owner} is expecting {self.input_count} features as input"
            )
        return range(self.input_count)

    def _read(self, table: Table, owner: str) -> tuple[Table, Sequence[int], Any]:
        """The table, the position in it of each of our columns, and the value in it that is missing."""
        positions = self.positions(table, owner)
        if self.reader_version < READER_VERSION and table.container is not None:
            table = wrap_table(
                table, {positions[index] for index in self.categorical if not self[index].textual}
            )
        if not self.source:
            return table, positions, self.missing
        features = {positions[own]: feature for own, feature in self.special.items()}
        return as_source_reads(table, self.source, features, self.missing), positions, np.nan

    def warn_of_unnamed_columns(self, owner: str = "the model") -> None:
        """For an X without column names. The wording is scikit-learn's, which users filter by."""
        if self.text_names and not self.source:
            message = f"X does not have valid feature names, but {owner} was fitted with feature names"
            warnings.warn(message, UserWarning, stacklevel=2)

    def _warn_if_all_unseen(self, index: int, column: Column, missing: Any) -> None:
        counts = self[index].count_unseen(column, missing)
        counts.pop(MISSING_KEY, None)
        if 2 * counts.total() < MIN_ROWS_FOR_UNSEEN_WARNING:
            return
        if counts.total() == np.count_nonzero(self[index].read_keys(column, missing) != MISSING_KEY):
            categories = [key for key in self[index].categories if key != MISSING_KEY]
            warnings.warn(
                f"column {self.describe(index)} of X has none of the categories seen at fit, so all its values "
                f"count as unseen: it holds {list(counts)[:3]}, but fit saw {categories[:3]}",
                UserWarning,
                stacklevel=2,
            )

    def _warn_if_all_unparsed(self, index: int, column: Column, missing: Any) -> None:
        first_reading = self[self.get_column_index(index)]
        if first_reading.kind != "category":
            first_reading = Feature("category")
        counts = first_reading.count_unseen(column, missing)
        keys = [key for key in counts if not is_null_text(key)]
        if first_reading.high_cardinality:  # The model may omit words that fit saw.
            keys = [key for key in keys if any(map(str.isdigit, key))]
        if 2 * sum(counts[key] for key in keys) >= MIN_ROWS_FOR_UNSEEN_WARNING:
            warnings.warn(
                f"column {self.describe(index)} of X has no {self[index].kind} in the format seen at fit, so its "
                f"values count as missing: it holds {keys[:3]}",
                UserWarning,
                stacklevel=2,
            )

    @cached_property
    def checked_features(self) -> list[int]:
        """The features that warn of a batch in which they recognize no value."""
        return [
            index
            for index, feature in self.special.items()
            if feature.lists_all_labels or feature.text_format is not None
        ]

    def may_be_all_unseen(self, index: int, codes: Array) -> bool:
        """A test of the first rows of one of `checked_features`, which rules out the warning for most batches."""
        if len(codes) < MIN_ROWS_FOR_UNSEEN_WARNING:
            return False
        return not self[index].has_known_code(codes[:MIN_ROWS_FOR_UNSEEN_WARNING].tolist())

    def encode(self, table: Table, n_jobs: int | None, owner: str = "the model") -> Matrix:
        table, positions, missing = self._read(table, owner)
        if table.names is None:
            self.warn_of_unnamed_columns(owner)
        if table.numbers is not None and not self.special:
            return _whole(table, missing, self.absent)
        input_count = self.input_count
        indices = (
            range(input_count) if table.numbers is None else [i for i in self.special if i < input_count]
        )
        encoded: dict[int, Any] = {}
        is_dense = bool(self.source) or table.rows * table.width <= _MAX_DENSIFIED_CELLS
        sparse_columns = {} if is_dense else table.encode_sparse_columns(missing)

        def encode_column(i: int) -> None:
            index = indices[i]
            if index not in self.special and positions[index] in sparse_columns:
                encoded[index] = sparse_columns[positions[index]]
                return
            second_index = self.second_readings.get(index)
            if second_index is None and self[index].is_ignored:
                encoded[index] = blanks(table.rows)
                return
            column = table.column(positions[index])
            encoded[index] = self[index].encode(column, missing)
            if second_index is not None:
                encoded[second_index] = self[second_index].encode(column, missing)

        for_columns(table, [positions[index] for index in indices], encode_column, n_jobs)
        for index in self.checked_features:
            if not self.may_be_all_unseen(index, encoded[index]):
                continue
            if self[index].kind == "category":
                self._warn_if_all_unseen(index, table.column(positions[index]), missing)
            elif np.isnan(encoded[index]).all():
                self._warn_if_all_unparsed(index, table.column(positions[index]), missing)
        if table.numbers is None:
            return stack_columns([encoded[index] for index in range(self.width)], table.rows)
        second_readings = [encoded.pop(index) for index in range(input_count, self.width)]
        return append_columns(replace_columns(_whole(table, missing, self.absent), encoded), second_readings)

    def read_keys(self, table: Table, indices: Iterable[int]) -> dict[int, Array]:
        """For each of some categorical features, each row's category, or its own key if it has none."""
        table, positions, missing = self._read(table, "the model")
        return {index: self[index].read_keys(table.column(positions[index]), missing) for index in indices}

    def count_unseen(self, table: Table, rows: Array | None) -> dict[int, Counter[str]]:
        """For each feature that can gain categories, the counts in `rows`, or in all rows, of the keys that it lacks."""
        table, positions, missing = self._read(table, "init_model")
        indices = self.unordered_categorical

        def count_column(i: int) -> Counter[str]:
            column = table.column(positions[indices[i]])
            counts = self[indices[i]].count_unseen(column if rows is None else column.take(rows), missing)
            text_format = self[self.second_readings.get(indices[i], indices[i])].text_format
            return counts if text_format is None else Counter(select_other_text(counts, text_format))

        counts = for_columns(table, [positions[index] for index in indices], count_column, 1)
        return dict(zip(indices, counts, strict=True))

    def read_levels(self, table: Table) -> dict[int, tuple[str, ...]]:
        """For each ordered feature, the levels of its column's type in `table`, or () if that type has no order."""
        table, positions, missing = self._read(table, "init_model")
        indices = [index for index in self.categorical if self[index].ordered]
        return {index: list_levels(table.column(positions[index]), missing) for index in indices}

    def widened(self, table: Table, rows: Array | None) -> "Schema":
        """With the new categories of `rows`, or of all rows, after the known ones. It fills blank columns too."""
        special = dict(self.special)
        for index, counts in self.count_unseen(table, rows).items():
            special[index] = self[index].add_categories(counts)
        for index, levels in self.read_levels(table).items():
            special[index] = self[index].add_levels(levels)
        table, positions, missing = self._read(table, "init_model")
        blank = [index for index in special if self[index].kind == "blank" and positions[index] >= 0]

        def infer_column(i: int) -> Feature:
            column = table.column(positions[blank[i]])
            return infer_single_feature(
                survey(column if rows is None else column.take(rows), False, missing)[0]
            )

        features = for_columns(table, [positions[index] for index in blank], infer_column, 1)
        special.update(zip(blank, features, strict=True))
        return replace(self, special=special)

    def with_features(self, features_by_column: Mapping[int, Sequence[Feature]]) -> "Schema":
        """A copy in which these columns have these features. A column's second feature comes after all others."""
        special = dict(self.special)
        width = self.width
        for column in sorted(features_by_column):
            special[column] = features_by_column[column][0]
            for second_reading in features_by_column[column][1:]:
                special[width] = replace(second_reading, source_column=column)
                width += 1
        special = {index: special[index] for index in sorted(special) if special[index] != NUMBER}
        return replace(self, width=width, special=special)

    def to_json(self) -> dict[str, Any]:
        return {
            "width": self.width,
            "names": self.names,
            "text_names": self.text_names,
            "source": self.source,
            "absent": repr(self.absent),
            "missing": {"text": self.missing}
            if isinstance(self.missing, str)
            else {"number": repr(float(self.missing))},
            "special": [{"position": position, **own.to_json()} for position, own in self.special.items()],
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Schema":
        width, names = int(saved["width"]), saved["names"]
        special = {int(own["position"]): Feature.from_json(own) for own in saved["special"]}
        sources = {
            index: own.source_column for index, own in special.items() if own.source_column is not None
        }
        input_count = width - len(sources)
        source, absent = saved.get("source", ""), saved.get("absent", "0.0")
        fits = (
            source in get_args(Source)
            and absent in ("0.0", "nan")
            and all(0 <= column < input_count <= index for index, column in sources.items())
            and len(set(sources.values())) == len(sources)
            and all(
                0 <= position < width and own.kind in get_args(Kind) and own.coding in get_args(Coding)
                for position, own in special.items()
            )
        )
        if not (fits and 0 < width <= MAX_FEATURES and (names is None or len(names) == input_count)):
            raise ValueError("its schema is not consistent")
        missing = saved["missing"]
        return cls(
            width,
            None if names is None else tuple(map(str, names)),
            special,
            str(missing["text"]) if "text" in missing and not source else float(missing["number"]),
            bool(saved["text_names"]),
            source,
            float(absent),
        )


def _whole(table: Table, missing: Any, absent: float = 0.0) -> Matrix:
    if is_sparse(table.numbers):
        return with_absent(as_sparse(table.numbers, missing), absent)
    return as_floats(table.numbers, missing)


def refuse_unsplit_lines(table: Table) -> None:
    name = str(table.names[0]) if table.names is not None and table.width <= 2 else ""
    if max(map(name.count, ";\t,|")) < 2:
        return
    column = table.column(0)
    if isinstance(column, Labels) and all(
        any(mark in str(label) for mark in ";\t,|") for label in column.labels[:20]
    ):
        raise ValueError(f"column {name!r} of X holds whole lines: read the file with the right separator")


def learn_schema(
    table: Table,
    categorical_features: Iterable[Any] | None,
    missing: Any,
    rows: Array | None,
    n_jobs: int | None,
    has_counts: bool = False,
) -> tuple[Schema, Matrix]:
    """The schema of `rows`, or of all rows, and their encoding."""
    names = None if table.names is None else tuple(map(str, table.names))
    refuse_unsplit_lines(table)
    given = () if categorical_features is None else categorical_features
    listed = set(find_columns(given, names, table.width, "categorical_features"))
    own = range(table.width) if table.numbers is None else sorted(listed)
    sparse_columns = table.encode_sparse_columns(missing, rows)

    def learn(i: int) -> list[tuple[Feature, Any]]:
        if own[i] in sparse_columns and own[i] not in listed:
            return [(NUMBER, sparse_columns[own[i]])]
        column = table.column(own[i])
        return learn_features(
            column if rows is None else column.take(rows), own[i] in listed, missing, has_counts
        )

    learnt = dict(zip(own, for_columns(table, own, learn, n_jobs), strict=True))
    text_names = table.names is not None and all(isinstance(name, str) for name in table.names)
    schema = Schema(table.width, names, {}, missing, text_names).with_features(
        {position: [feature for feature, _ in readings] for position, readings in learnt.items()}
    )
    columns = {position: readings[0][1] for position, readings in learnt.items()}
    if table.numbers is None:
        second_readings = [learnt[position][1][1] for position in schema.second_readings]
        row_count = table.rows if rows is None else len(rows)
        return schema, stack_columns([*columns.values(), *second_readings], row_count)
    whole = _whole(table, missing)
    return schema, replace_columns(whole if rows is None else take_rows(whole, rows), columns)
