"""One column of any source, read as numbers of some kind or as coded labels."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from fastboost import _core
from fastboost.arrays import Array
from fastboost.data.labels import is_null, is_number

Kind: TypeAlias = Literal["number", "datetime", "zoned datetime", "duration", "time", "category", "blank"]
_EPOCH = datetime.datetime(1970, 1, 1)
_DAYS_PER_MONTH = 30  # of an interval, as in DuckDB and PostgreSQL


@dataclass
class Measures:
    """Numbers. Times are in seconds: since 1970 (in UTC, if zoned) or since midnight."""

    values: Array
    kind: Kind = "number"

    def take(self, rows: Array) -> "Measures":
        return Measures(self.values[rows], self.kind)


class LazyLevels(Sequence[Any]):
    """The levels of a categorical type, which become Python objects only when they are accessed.

    `read_subset` returns the levels of some ascending codes that occur in the column.
    """

    def __init__(self, read_all: Callable[[], list[Any]], read_subset: Callable[[Array], list[Any]]) -> None:
        self._read_all = read_all
        self.read_subset = read_subset
        self._levels: list[Any] | None = None

    def _get_levels(self) -> list[Any]:
        if self._levels is None:
            self._levels = self._read_all()
        return self._levels

    def __len__(self) -> int:
        return len(self._get_levels())

    def __getitem__(self, index: Any) -> Any:
        return self._get_levels()[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._get_levels())


@dataclass
class Labels:
    """labels[codes[row]], where a code of -1 is missing. The labels need not be distinct or all in use."""

    codes: Array
    labels: Sequence[Any]
    declared: bool = False  # its type says that it is categorical
    ordered: bool = False  # its type orders the levels; `labels` then lists all of them in order, used or not

    def take(self, rows: Array) -> "Labels":
        return Labels(self.codes[rows], self.labels, self.declared, self.ordered)

    def drop_unused_levels(self) -> "Labels":
        """Without the levels of a categorical type that no row has, in a time that does not depend on them."""
        if not isinstance(self.labels, LazyLevels):
            return self
        code_limit = int(self.codes.max(initial=-1)) + 1
        if code_limit > len(self.codes):
            used_codes = np.unique(self.codes[self.codes >= 0])
            codes = np.where(self.codes < 0, -1, np.searchsorted(used_codes, self.codes))
        else:
            is_used = _core.count_codes(self.codes, code_limit) > 0
            used_codes = np.flatnonzero(is_used)
            codes = self.codes if is_used.all() else np.append(np.cumsum(is_used) - 1, -1)[self.codes]
        return replace(self, codes=codes, labels=self.labels.read_subset(used_codes))

    @cached_property
    def counts(self) -> Array:
        return _core.count_codes(self.codes, len(self.labels))

    def spread(self, by_label: Sequence[float] | Array, dtype: type) -> Array:
        """Each row's entry of `by_label`, or NaN."""
        table: Array = np.empty(len(by_label) + 1, dtype)
        table[:-1], table[-1] = by_label, np.nan
        return _core.spread_codes(self.codes, table)


Column: TypeAlias = Measures | Labels


def seconds(times: Array) -> Array:
    """datetime64 or timedelta64 as seconds. An instant gives the same float in every unit."""
    unit = np.datetime_data(times.dtype)[0]
    if unit not in ("ms", "us", "ns"):
        unit = "ns" if unit in ("ps", "fs", "as") else "s"
    times = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False)
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[unit]
    whole, rest = np.divmod(times.view(np.int64), per_second)
    return np.where(np.isnat(times), np.nan, whole + rest / per_second)


def measure(label: Any) -> tuple[Kind, float] | None:
    """What a Python object measures, if anything, exactly as a typed column would give it."""
    if is_number(label):
        return "number", float(label)
    if isinstance(label, np.datetime64 | np.timedelta64):
        return "datetime" if label.dtype.kind == "M" else "duration", float(seconds(np.array([label]))[0])
    kind: Kind
    if isinstance(label, datetime.datetime):
        kind = "zoned datetime" if label.tzinfo else "datetime"
        span = label - _EPOCH.replace(tzinfo=datetime.UTC if label.tzinfo else None)
    elif isinstance(label, datetime.date):
        kind, span = "datetime", label - _EPOCH.date()
    elif isinstance(label, datetime.time):
        kind, span = "time", datetime.datetime.combine(_EPOCH, label, None) - _EPOCH
    elif isinstance(label, datetime.timedelta):
        kind, span = "duration", label
    elif type(label).__name__ == "MonthDayNano":
        return "duration", (label.months * _DAYS_PER_MONTH + label.days) * 86400 + label.nanoseconds / 1e9
    elif type(label).__name__ == "Period":
        return measure(label.start_time)
    else:
        return None
    nanoseconds = span.microseconds * 1000 + getattr(span, "nanoseconds", 0)
    return kind, span.days * 86400 + span.seconds + nanoseconds / 1e9


def make_nested_value_error(cause: TypeError) -> TypeError:
    return TypeError(
        f"each cell of the argument must be a string, a date or a number; found an {cause}. "
        "Expand a column of lists, structs or other nested values into columns of scalars"
    )


def read_objects(items: Sequence[Any] | Array) -> Labels:
    index: dict[Any, int] = {}
    try:
        codes = np.fromiter((index.setdefault(item, len(index)) for item in items), np.int32, len(items))
    except TypeError as error:
        raise make_nested_value_error(error) from error
    return Labels(codes, [None if is_null(label) else label for label in index])


def read_array(values: Array) -> Column:
    kind = values.dtype.kind
    if kind in "biuf":
        return Measures(values)
    if kind in "mM":
        return Measures(seconds(values), "datetime" if kind == "M" else "duration")
    if kind == "c":
        raise ValueError("Complex data not supported")
    return read_objects(values.tolist())


def fill_masked(array: Array) -> Array:
    """A plain array with NaN for each masked value."""
    if not np.ma.is_masked(array):
        return np.asarray(array)
    if array.dtype.kind in "mM":
        return np.ma.filled(array, array.dtype.type("NaT"))
    filled = np.asarray(array, np.float64 if array.dtype.kind in "biuf" else object).copy()
    filled[np.ma.getmaskarray(array)] = np.nan
    return filled


def as_labels(column: Column) -> Labels:
    """Only an ordered column keeps the unused levels of its type."""
    if isinstance(column, Labels):
        return column if column.ordered else column.drop_unused_levels()
    distinct, codes = np.unique(column.values, return_inverse=True)
    labels = distinct.tolist()
    if column.kind != "number":
        zone = datetime.UTC if column.kind == "zoned datetime" else None
        start = datetime.timedelta() if column.kind == "duration" else _EPOCH.replace(tzinfo=zone)
        labels = [None if s != s else start + datetime.timedelta(seconds=s) for s in labels]
    return Labels(codes, labels)
