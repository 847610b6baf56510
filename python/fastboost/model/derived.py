"""Features that a model computes from its categorical columns, and that its trees use like any others."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Matrix
from fastboost.data.matrix import append_columns, columns_of, is_sparse
from fastboost.data.schema import Schema


@dataclass(frozen=True)
class Derived:
    """A table of some features for each level of one categorical column, or of a combination of several.

    A row's key has its categories as digits. NaN, or a code beyond `sizes`, is one more category after those.
    """

    sources: tuple[int, ...]
    sizes: tuple[int, ...]
    keys: Array | None  # of the combinations that fit saw, ascending; a single column's key is its level
    values: Array  # float32: the count and then the target statistics, by level, with one more for the unseen
    statistics: tuple[str, ...]  # the name of each target statistic

    def names(self, schema: Schema) -> list[str]:
        of = " & ".join(map(schema.name, self.sources))
        return [f"{name} of {of}" for name in ("count", *self.statistics)]

    def to_header(self) -> dict[str, Any]:
        return {"sources": self.sources, "sizes": self.sizes, "statistics": self.statistics}

    @classmethod
    def from_parts(cls, header: Mapping[str, Any], keys: Array | None, values: Array) -> "Derived":
        # Before format version 3, every statistic was a mean target.
        means = [f"mean target {k}" for k in range(len(values) - 1)] if len(values) > 2 else ["mean target"]
        statistics = tuple(map(str, header.get("statistics", means)))
        return cls(tuple(header["sources"]), tuple(header["sizes"]), keys, values, statistics)

    def check(self, schema: Schema) -> None:
        levels = self.sizes[0] + 1 if self.keys is None else len(self.keys)
        well_keyed = (
            len(self.sources) == 1
            if self.keys is None
            else self.keys.dtype == np.int64 and self.keys.ndim == 1
        )
        if not (
            well_keyed
            and levels > 0
            and len(self.sources) == len(self.sizes) > 0
            and set(self.sources) <= set(schema.categorical)
            and all(type(own) is int and own >= 0 for own in (*self.sources, *self.sizes))
            and math.prod(size + 1 for size in self.sizes) < 2**62
            and self.values.dtype == np.float32
            and self.values.shape[1:] == (levels + 1,)
            and len(self.values) == 1 + len(self.statistics) > 1
        ):
            raise ValueError("a derived feature does not fit its schema")


def derivation_of(derived: Sequence[Derived]) -> _core.Derivation:
    derivation = _core.Derivation()
    for own in derived:
        keys = np.empty(0, np.uint64) if own.keys is None else own.keys.astype(np.uint64)
        derivation.add(own.sources, own.sizes, keys, own.values)
    return derivation


def with_derived(
    matrix: Matrix, derived: Sequence[Derived], derivation: _core.Derivation, threads: int | _core.Team
) -> Matrix:
    if not derived:
        return matrix
    dense = matrix
    if is_sparse(matrix):
        codes = columns_of(matrix, {source for own in derived for source in own.sources})
        unread = codes[min(codes)]
        dense = [codes.get(position, unread) for position in range(max(codes) + 1)]
    return append_columns(matrix, list(derivation.derive(dense, threads)))


def derived_sources(derived: Sequence[Derived]) -> list[tuple[int, ...]]:
    """For each derived feature in turn."""
    return [own.sources for own in derived for _ in own.values]
