"""The inputs of an ONNX graph, and the nodes that turn them into a model's features."""

import math
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from fastboost.arrays import Array, Floats
from fastboost.data.features import Feature
from fastboost.data.foreign import LIGHTGBM_ZERO, as_float32
from fastboost.data.labels import MISSING_KEY, key_to_float, label_key
from fastboost.data.schema import Schema
from fastboost.data.table import Table
from fastboost.data.text_numbers import PLAIN_NUMBER, CodeFormat, NumberFormat
from fastboost.data.text_times import TimeFormat
from fastboost.formats.exported import (
    category_numbers,
    find_unlisted_number,
    get_default_code,
    look_up,
    sentinels,
    used_derived,
)
from fastboost.model.derived import Derived
from fastboost.model.model import Model

if TYPE_CHECKING:
    from fastboost.formats.onnx_graph import Graph

# What str.strip removes, in RE2's syntax.
_SPACE = r"[\t-\r\x1c-\x20\x85\pZ]"


@dataclass
class Layout:
    """Which inputs a model's graph has."""

    schema: Schema
    numbers: dict[int, Floats]  # the categories of the columns that are given as numbers
    names: dict[int, str]  # of each column's input; empty if there is one matrix
    offset: str

    @classmethod
    def of(cls, schema: Schema) -> "Layout":
        found = {position: category_numbers(schema, position) for position in schema.categorical}
        numbers = {position: own for position, own in found.items() if own is not None}
        for position in found:
            if schema[position].coding and "" in schema[position].categories:
                raise ValueError(
                    f"column {schema.describe(position)} has blank text for a category, "
                    "which ONNX cannot tell from missing"
                )
        columns = range(schema.input_count if len(numbers) < len(found) else 0)
        names = {position: schema.name(position) for position in columns if schema[position].kind != "blank"}
        taken = set(names.values())

        def free(name: str) -> str:
            return free(name + "_") if name in taken else name

        # To ONNX, an empty name means no value.
        names = {position: name or free("_") for position, name in names.items()}
        for position in schema.second_readings.values():
            if isinstance(schema[position].text_format, NumberFormat | TimeFormat):
                names[position] = free(f"{schema.name(position)}_value")
                taken.add(names[position])
        return cls(schema, numbers, names, free("offset"))

    def is_text(self, position: int) -> bool:
        return self.schema[position].kind == "category" and position not in self.numbers

    def feed(self, matrix: Floats, table: Table) -> dict[str, Array]:
        """The inputs that stand for the rows of `table`. `matrix` is their encoding, which it changes."""
        schema = self.schema
        # A rank feature lists every level of its column.
        listings = {schema.get_column_index(index): index for index in schema.categorical}
        keys = schema.read_keys(table, [index for index in listings.values() if not schema[index].coding])
        texts = {}
        for column, index in listings.items():
            if index in keys and self.is_text(column):
                texts[column] = keys[index]
            elif index in keys:
                unlisted = find_unlisted_number(self.numbers[index], schema)
                matrix[:, column] = _convert_keys(keys[index], unlisted)
            elif self.is_text(column):
                texts[column] = look_up(np.array(schema[column].categories, object), matrix[:, column], "")
            else:
                matrix[:, column] = look_up(self.numbers[column], matrix[:, column], np.nan)
        if not self.names:
            return {"X": matrix[:, : schema.input_count]}
        return {name: texts[p][:, None] if p in texts else matrix[:, [p]] for p, name in self.names.items()}

    def describe(self) -> list[dict[str, Any]]:
        schema = self.schema
        return [
            {"name": schema.name(p), "input": self.names.get(p) if self.names else "X", "kind": own.kind}
            | ({"categories": own.categories} if own.kind == "category" else {})
            for p in range(len(schema))
            if p < schema.input_count or p in self.names
            for own in [schema[p]]
        ]


def _convert_keys(keys: Array, unlisted: float) -> Floats:
    """The keys as doubles, with `unlisted` for those that no double holds."""
    numbers = np.fromiter(map(key_to_float, keys), np.float64, len(keys))
    numbers[np.isnan(numbers) & (keys != MISSING_KEY)] = unlisted
    return numbers


def _get_missing_index(feature: Feature) -> int:
    """The entry for missing values in a table that has one for each category, and then one for NaN."""
    return len(feature.categories) if feature.missing_code is None else feature.missing_code


def _number_codes(feature: Feature, numbers: Floats, missing: Any) -> dict[float, int]:
    """A fraction is also known by what float32 makes of it, or made it from."""
    codes = {number: code for code, number in enumerate(numbers.tolist()) if not math.isnan(number)}
    fractions = numbers[np.isfinite(numbers) & (numbers != np.round(numbers))].astype(np.float32)
    for other in [*fractions.tolist(), *(float(str(own)) for own in fractions)]:
        # Between two categories, it is neither.
        with suppress(ValueError):
            codes.setdefault(other, int(feature.code(other, label_key(other))))
    codes.update(
        {
            key_to_float(key): feature.codes_by_key[key]
            for key, _ in feature.aliases
            if key in feature.codes_by_key
        }
    )
    sentinel = key_to_float(label_key(missing))
    if not feature.coding and not math.isnan(sentinel):
        codes[sentinel] = _get_missing_index(feature)
    return codes | {np.nan: _get_missing_index(feature)}


def _text_codes(feature: Feature, missing: Any) -> dict[str, int]:
    """ONNX cannot compose accents, so the decomposed spellings are keys too. An imported model has only its own."""
    missing_keys = [MISSING_KEY] if feature.coding else [MISSING_KEY, label_key(missing)]
    codes = {**feature.codes_by_key, **dict.fromkeys(missing_keys, _get_missing_index(feature))}
    return {
        spelling: code
        for key, code in codes.items()
        for spelling in ([key] if feature.coding else [key, unicodedata.normalize("NFD", key)])
    }


class Columns:
    """Declares the inputs. `numbers` is a matrix of those that are not text, with NaN for missing."""

    def __init__(self, graph: "Graph", layout: Layout) -> None:
        self._graph, self._layout, self._schema = graph, layout, layout.schema
        self._codes: dict[int, str] = {}
        for position, name in layout.names.items():
            graph.input(name, object if layout.is_text(position) else np.float64, 1)
        positions = [p for p in layout.names or range(layout.schema.input_count) if not layout.is_text(p)]
        given = (
            [layout.names[position] for position in positions]
            if layout.names
            else [graph.input(graph.fresh("X"), np.float64, len(positions))]
        )
        for column, position in self._schema.second_readings.items():
            if isinstance(code_format := self._schema[position].text_format, CodeFormat):
                given.append(self._parse_codes(column, code_format))
                positions.append(position)
        self.places = {position: place for place, position in enumerate(positions)}
        self.numbers = self._without_sentinels(graph.beside(given)) if given else None

    def _without_sentinels(self, numbers: str) -> str:
        schema, op, values = self._schema, self._graph.op, sentinels(self._schema)
        if not values:
            return numbers
        if schema.source == "lightgbm":
            found = op("LessOrEqual", op("Abs", numbers), LIGHTGBM_ZERO)
        elif schema.source == "xgboost":
            found = op("Equal", self._graph.cast(numbers, np.float32), as_float32(schema.missing))
        else:
            found = reduce(partial(op, "Or"), [op("Equal", numbers, value) for value in values])
        codings = ("integers", "positions") if schema.source == "xgboost" else ()
        applies = [schema[p].kind == "number" or schema[p].coding in codings for p in self.places]
        return op("Where", op("And", found, applies), np.nan, numbers)

    def _whole(self, column: str) -> str:
        """The codes of an imported model, as its library rounds them."""
        graph, op = self._graph, self._graph.op
        if self._schema.source == "xgboost":
            return graph.cast(op("Floor", graph.cast(column, np.float32)), np.float64)
        return op("Where", op("Greater", column, -1.0), op("Floor", op("Max", column, 0.0)), np.nan)

    def _stripped(self, column: str) -> str:
        """Without spaces at either end. One more word gives the split a result even if all the text is blank."""
        op = self._graph.op
        texts = op("Concat", column, np.array(["word"], object), axis=0)
        parts = self._graph.ops("StringSplit", 2, texts, maxsplit=0)[0]
        return op("Squeeze", op("Slice", parts, [0], [-1], [0]), [1])

    def _read_texts(self, column: int) -> str:
        texts = self._graph.op("Squeeze", self._layout.names[column], [1])
        return texts if self._schema[column].coding else self._stripped(texts)

    def _refuse_padding(self, column: int, texts: str, value: str, dtype: Any) -> str:
        padded = self._graph.op("RegexFullMatch", texts, pattern=f"(?s){_SPACE}.*|.*{_SPACE}")
        message = f"column {self._schema.describe(column)} has white space around its text: strip it"
        return self._graph.unless(padded, value, dtype, message)

    def _remove_affix(self, texts: str, affix: str) -> str:
        """One more text, which holds `affix`, gives the split two parts even if no other text holds it."""
        op = self._graph.op
        extended = op("Concat", texts, np.array([f"0{affix}0"], object), axis=0)
        parts = self._graph.ops("StringSplit", 2, extended, delimiter=affix, maxsplit=1)[0]
        parts = op("Slice", parts, [0], [-1], [0])
        return op("StringConcat", op("Gather", parts, 0, axis=1), op("Gather", parts, 1, axis=1))

    def _parse_codes(self, column: int, code_format: CodeFormat) -> str:
        """The second reading of a text column, rows by 1."""
        op = self._graph.op
        texts = self._read_texts(column)
        pattern = rf"(?:\Q{code_format.prefix}\E)?{PLAIN_NUMBER}(?:\Q{code_format.suffix}\E)?"
        is_number = op(
            "RegexFullMatch", texts, pattern=pattern if code_format != CodeFormat() else PLAIN_NUMBER
        )
        digits = op("Where", is_number, texts, np.array("0", object))
        for affix in filter(None, (code_format.prefix, code_format.suffix)):
            digits = self._remove_affix(digits, affix)
        numbers = op("Where", is_number, self._graph.cast(digits, np.float64), np.nan)
        return op("Unsqueeze", self._refuse_padding(column, texts, numbers, np.float64), [1])

    def _find_codes(self, position: int) -> str:
        graph, feature = self._graph, self._schema[position]
        source = self._schema.get_column_index(position)
        default_code = get_default_code(feature)
        default = len(feature.categories) if default_code is None else default_code
        if not self._layout.is_text(position):
            numbers = _number_codes(feature, self._layout.numbers[position], self._schema.missing)
            column = graph.op("Gather", self.numbers, self.places[source], axis=1)
            column = self._whole(column) if feature.coding in ("integers", "positions") else column
            return graph.find(column, np.array(list(numbers)), np.array(list(numbers.values())), default)
        keys = _text_codes(feature, self._schema.missing)
        texts = self._read_texts(source)
        codes = graph.find(texts, np.array(list(keys), object), np.array(list(keys.values())), default)
        return codes if feature.coding else self._refuse_padding(source, texts, codes, np.int64)

    def by_category(self, position: int, table: Array) -> str:
        """Each row's entry of `table`, which has one for each category and then one for unseen labels."""
        if position not in self._codes:
            self._codes[position] = self._find_codes(position)
        return self._graph.op("Gather", table, self._codes[position])

    def _levels(self, derived: Derived) -> str:
        digits, stride = [], 1
        for source, size in zip(derived.sources[::-1], derived.sizes[::-1], strict=True):
            known = np.minimum(np.arange(len(self._schema[source].categories)), size)
            digits.append(self.by_category(source, np.append(known, size) * stride))
            stride *= size + 1
        keys = reduce(partial(self._graph.op, "Add"), digits)
        if derived.keys is None:
            return keys
        return self._graph.find(keys, derived.keys, np.arange(len(derived.keys)), len(derived.keys))

    def for_trees(self, model: Model, features: Array) -> tuple[str, Array]:
        """A matrix that holds `features`, and each feature's column in it."""
        graph, slots = self._graph, np.zeros(model.ensemble.features, np.int64)
        slots[list(self.places)] = list(self.places.values())
        parts, width = [] if self.numbers is None else [self.numbers], len(self.places)
        # Even trees without a split need a matrix, for its number of rows.
        coded = np.intersect1d(self._schema.categorical, features).astype(int).tolist()
        for position in coded if coded or parts else self._schema.categorical[:1]:
            codes = np.append(np.arange(len(self._schema[position].categories)), np.nan)
            parts.append(self.by_category(position, codes[:, None]))
            slots[position], width = width, width + 1
        for derived, rows, numbers in used_derived(model, features):
            values = graph.op("Gather", derived.values[rows].T, self._levels(derived))
            parts.append(graph.cast(values, np.float64))
            slots[numbers], width = width + np.arange(len(rows)), width + len(rows)
        return graph.beside(parts), slots
