"""What one column meant at fit, and how a later column is read in the same terms."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from fastboost import _core
from fastboost.arrays import Array
from fastboost.data.columns import Column, Kind, Labels, Measures, as_labels, measure
from fastboost.data.labels import (
    MISSING_KEY,
    is_number,
    is_period,
    key_to_float,
    label_key,
    loose_key,
)
from fastboost.data.matrix import as_floats
from fastboost.data.text_formats import TextFormat, format_from_json, format_to_json, is_null_text
from fastboost.data.text_numbers import CodeFormat
from fastboost.data.text_times import TimeFormat

MAX_LEVELS = 2**24  # float32 holds their codes exactly
MAX_LOW_CARDINALITY = 32  # distinct labels; above this, a label needs two rows to be a category
OTHER = "(any other)"

Coding: TypeAlias = Literal["", "integers", "positions", "labels"]
"""How the library that a model came from knew a feature's categories, whose text is then matched to the letter.

"integers": as numbers. The category OTHER, if there is one, holds all those that are not listed.
"positions": as a list of labels, into which the numbers of an array point.
"labels": as such a list, but the numbers of an array would be ambiguous.
"""


def _check_levels(count: int) -> None:
    if count > MAX_LEVELS:
        raise ValueError(f"it has {count:,} categories; the limit is {MAX_LEVELS:,}")


def list_keys(column: Labels, missing: Any, among: Sequence[int] | None = None) -> list[str]:
    """Of all labels, or of those at the positions `among`: '' where one is missing or no row has it."""
    _check_levels(len(column.labels))
    sentinel, labels, used = label_key(missing), column.labels, column.counts.tolist()
    keys = [label_key(labels[i]) if used[i] else "" for i in (range(len(used)) if among is None else among)]
    return [key if key != sentinel else "" for key in keys]


def count_keys(column: Labels, keys: Sequence[str]) -> Counter[str]:
    """The row count of each key, including MISSING_KEY. `keys` has an entry for each label."""
    counts: dict[str, int] = {}
    for key, count in zip(keys, column.counts.tolist(), strict=True):
        counts[key] = counts.get(key, 0) + count
    counts[MISSING_KEY] = counts.get(MISSING_KEY, 0) + len(column.codes) - int(column.counts.sum())
    if not counts[MISSING_KEY]:
        del counts[MISSING_KEY]
    return Counter(counts)


def count_rows(column: Column) -> int:
    return len(column.codes if isinstance(column, Labels) else column.values)


def blanks(rows: int) -> Array:
    return np.full(rows, np.nan, np.float32)


def select_keys(counts: Mapping[str, int], high_cardinality: bool) -> list[str]:
    """The keys that become categories."""
    min_count = 2 if high_cardinality else 1
    return [key for key, count in counts.items() if count >= min_count]


def has_text_keys(keys: Iterable[str]) -> bool:
    return any(key != MISSING_KEY and math.isnan(key_to_float(key)) for key in keys)


@dataclass(frozen=True)
class Feature:
    kind: Kind = "number"  # "blank" had no value at fit, so it may later hold anything, or be absent
    categories: tuple[str, ...] = ()  # keys, the commonest first; a code is a position here
    textual: bool = False  # the labels were text
    coding: Coding = ""
    high_cardinality: bool = False  # `categories` may omit labels that fit saw
    text_keys: bool = False  # fit saw a label that is neither text nor a double, such as a date
    ordered: bool = False  # `categories` ascend, and trees compare their codes with thresholds
    unseen_key: str = (
        MISSING_KEY  # of an ordered feature: the category that stands in for an undeclared label
    )
    aliases: tuple[
        tuple[str, str], ...
    ] = ()  # a level without training rows, and the category that stands in
    text_format: TextFormat | None = None  # of numbers or times that were text at fit
    source_column: int | None = None  # of a second reading of a column, which comes after all the columns

    @cached_property
    def missing_code(self) -> int | None:
        """The code of missing values. If it is None they are encoded as NaN, as unseen labels are."""
        return None if self.coding else self._codes.get(MISSING_KEY)

    @cached_property
    def unseen_code(self) -> int | None:
        """The code of a label that is not a category. If it is None such a label is encoded as NaN."""
        return self._codes.get(self.unseen_key) if self.ordered else None

    @cached_property
    def _codes(self) -> dict[str, int]:
        codes = {key: code for code, key in enumerate(self.categories)}
        codes.update({key: codes[target] for key, target in self.aliases if target in codes})
        return codes

    @property
    def codes_by_key(self) -> Mapping[str, int]:
        """Includes the aliases."""
        return self._codes

    @cached_property
    def _loose_codes(self) -> dict[str | None, list[int]]:
        codes: dict[str | None, list[int]] = {}
        for key, code in self._codes.items():
            if (number := loose_key(key)) is not None:
                codes.setdefault(number, []).append(code)
        return codes

    def _is_verbatim(self, label: Any) -> bool:
        return self.textual and self.coding != "" and isinstance(label, str)

    def code(self, label: Any, key: str) -> float:
        """NaN for a category that fit did not see."""
        if self._is_verbatim(label):
            return self._codes.get(label, np.nan)
        if key == MISSING_KEY:
            return np.nan if self.missing_code is None else self.missing_code
        if self.coding == "integers":
            return self._codes.get(key, self._codes.get(OTHER, np.nan))
        if is_period(label) and key not in self._codes:
            key = str(label)  # as in text, and in files of format version 2
        numeric = is_number(label)
        if key in self._codes and not (numeric and self.textual):
            return self._codes[key]
        if self.textual and not numeric:
            return np.nan
        # The type has changed on the way, and the spelling may have with it.
        matches = self._loose_codes.get(loose_key(key), [])
        if len(matches) > 1:
            raise ValueError(
                f"{label!r} could be any of the categories {[self.categories[code] for code in matches]}"
            )
        return matches[0] if matches else np.nan

    @cached_property
    def _plain_type(self) -> type | None:
        """A label of this type that is spelt as a category is that category, whatever else `code` allows."""
        if not self.textual:
            return int
        return str if all(label_key(key) == key for key in self.categories) else None

    def _label_codes(self, column: Labels, missing: Any) -> list[float]:
        plain, known = self._plain_type, self._codes.get
        codes: list[float] = [known(str(own), -1) if type(own) is plain else -1 for own in column.labels]
        if -1 in codes:
            others = [i for i, code in enumerate(codes) if code < 0]
            for i, key in zip(others, list_keys(column, missing, others), strict=True):
                codes[i] = self.code(column.labels[i], key)
                if key and self.unseen_code is not None and math.isnan(codes[i]):
                    codes[i] = self.unseen_code
        return codes

    def spread_codes(self, column: Labels, label_codes: Sequence[float]) -> Array:
        """Each row's entry of `label_codes`, or the code of missing values."""
        table = np.array([*label_codes, self.code(None, MISSING_KEY)], np.float32)
        return _core.spread_codes(column.codes, table)

    @property
    def is_ignored(self) -> bool:
        """Whether every value is encoded as NaN, so that the column need not be read."""
        return self.kind == "blank" or (self.kind == "category" and not self.categories and not self.coding)

    def count_unseen(self, column: Column, missing: Any) -> Counter[str]:
        """The row count of each key that is not a category. MISSING_KEY can be one of them."""
        column = as_labels(column).drop_unused_levels()
        keys = list_keys(column, missing)
        known_keys = set()
        for index, (label, key) in enumerate(zip(column.labels, keys, strict=True)):
            if key and self._is_verbatim(label):
                keys[index] = str(label)
            if not math.isnan(self.code(label, key)):
                known_keys.add(keys[index])
        if self.coding or self.missing_code is not None:
            known_keys.add(MISSING_KEY)
        counts = count_keys(column, keys)
        return Counter({key: count for key, count in counts.items() if key not in known_keys})

    def add_categories(self, unseen_counts: Mapping[str, int]) -> "Feature":
        """A copy with further categories after the existing ones, whose codes do not change."""
        if not unseen_counts or self.ordered:
            return self
        if self.coding:
            return replace(self, categories=self.categories + tuple(sorted(unseen_counts)))
        label_count = len({*self.categories, *unseen_counts} - {MISSING_KEY})
        high_cardinality = self.high_cardinality or label_count > MAX_LOW_CARDINALITY
        new_keys = select_keys(unseen_counts, high_cardinality)
        return replace(
            self,
            categories=self.categories + tuple(sorted(new_keys)),
            high_cardinality=high_cardinality,
            text_keys=self.text_keys or (not self.textual and has_text_keys(unseen_counts)),
        )

    def add_levels(self, levels: Sequence[str]) -> "Feature":
        """A copy of an ordered feature that knows all of `levels`, which ascend. Existing ranks do not change.

        A new level above all known ones gets its own rank. Any other shares the rank of the level before it.
        """
        codes = self._codes
        known_indices = [index for index, key in enumerate(levels) if key in codes]
        if len(known_indices) == len(levels) or (self.categories and not known_indices):
            return self
        text_keys = self.text_keys or (not self.textual and has_text_keys(levels))
        if not self.categories:  # no tree uses the feature yet
            return replace(
                self, categories=tuple(levels), unseen_key=levels[len(levels) // 2], text_keys=text_keys
            )
        has_top_rank = codes[levels[known_indices[-1]]] == len(self.categories) - 1
        end = known_indices[-1] + 1 if has_top_rank else len(levels)
        aliases = list(self.aliases)
        rank = codes[levels[known_indices[0]]]
        for key in levels[:end]:
            if key in codes:
                rank = codes[key]
            else:
                aliases.append((key, self.categories[rank]))
        categories = self.categories + tuple(levels[end:])
        return replace(self, categories=categories, aliases=tuple(aliases), text_keys=text_keys)

    @cached_property
    def _fallback_codes(self) -> tuple[int | None, int | None]:
        return self.missing_code, self.unseen_code

    @cached_property
    def lists_all_labels(self) -> bool:
        """Whether the categories are a short list of all the labels that fit saw."""
        is_short = 0 < len(self.categories) - (self.missing_code is not None) <= MAX_LOW_CARDINALITY
        return is_short and not self.high_cardinality and not self.coding

    def has_known_code(self, codes: Iterable[float]) -> bool:
        """Whether any of `codes` can only have come from a label that is a category."""
        return any(code == code and code not in self._fallback_codes for code in codes)

    def read_keys(self, column: Column, missing: Any) -> Array:
        """Each row's category, or its own key if it has none."""
        column = as_labels(column).drop_unused_levels()
        keys = list_keys(column, missing)
        for index, (label, key) in enumerate(zip(column.labels, keys, strict=True)):
            is_listed = key in self._codes and not self._is_verbatim(label)
            if key and not is_listed and not math.isnan(code := self.code(label, key)):
                keys[index] = self.categories[int(code)]
        return np.array([*keys, MISSING_KEY], object)[column.codes]

    @cached_property
    def _parser(self) -> TextFormat | None:
        if self.text_format is None and self.kind != "number":
            return TimeFormat(self.kind)
        return self.text_format

    def measure_label(self, label: Any, key: str) -> float:
        """The value of one label in a column of numbers or times. Text is parsed in the format that fit saw."""
        if key == MISSING_KEY:
            return np.nan
        parser = self._parser
        # Among text, a duration has a key such as '90s'.
        is_text = isinstance(label, str | bytes) or (self.kind == "number" and isinstance(label, timedelta))
        if parser is not None and (is_text or isinstance(parser, CodeFormat)):
            value = parser.parse(key)
            if value is not None:
                return value
            # Text with digits may be in another format, but a word such as 'pending' has no value in any.
            is_word = self.text_format is not None and not any(map(str.isdigit, key))
            if parser.allows_other_text or is_word or is_null_text(key):
                return np.nan
        elif (measurement := measure(label.start_time if is_period(label) else label)) is not None:
            if measurement[0] != self.kind:
                raise ValueError(f"it held {self.kind}s at fit, but now holds {measurement[0]}s")
            return measurement[1]
        elif parser is not None and parser.allows_other_text:
            return np.nan
        raise ValueError(f"it held {self.kind}s at fit, but now holds {label!r}")

    def encode(self, column: Column, missing: Any) -> Array:
        if self.is_ignored:
            return blanks(count_rows(column))
        if self.kind == "category":
            column = as_labels(column).drop_unused_levels()
            return self.spread_codes(column, self._label_codes(column, missing))
        if isinstance(column, Labels):
            column = column.drop_unused_levels()
            label_values = list(map(self.measure_label, column.labels, list_keys(column, missing)))
            column = Measures(column.spread(label_values, np.float64), self.kind)
        values = as_floats(column.values, missing if column.kind == "number" else np.nan)
        if column.kind != self.kind and not np.isnan(values).all():
            raise ValueError(f"it held {self.kind}s at fit, but now holds {column.kind}s")
        return values

    def to_json(self) -> dict[str, Any]:
        """Fields after `coding` are left out if they have their defaults."""
        optional_fields = {
            "high_cardinality": self.high_cardinality or None,
            "text_keys": self.text_keys or None,
            "ordered": self.ordered or None,
            "unseen_key": self.unseen_key if self.unseen_code is not None else None,
            "aliases": [list(alias) for alias in self.aliases if alias[0] in self._codes] or None,
            "text_format": None if self.text_format is None else format_to_json(self.text_format),
            "source_column": self.source_column,
        }
        return {
            "kind": self.kind,
            "categories": self.categories,
            "textual": self.textual,
            "coding": self.coding,
            **{name: value for name, value in optional_fields.items() if value is not None},
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Feature":
        return cls(
            saved["kind"],
            tuple(map(str, saved["categories"])),
            bool(saved["textual"]),
            saved.get("coding", ""),
            high_cardinality=bool(saved.get("high_cardinality")),
            text_keys=bool(saved.get("text_keys")),
            ordered=bool(saved.get("ordered")),
            unseen_key=str(saved.get("unseen_key", MISSING_KEY)),
            aliases=tuple((str(key), str(target)) for key, target in saved.get("aliases", ())),
            text_format=format_from_json(saved["text_format"]) if "text_format" in saved else None,
            source_column=int(saved["source_column"]) if "source_column" in saved else None,
        )


NUMBER = Feature()
