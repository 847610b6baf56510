"""A fitted model: a schema, a starting score, trees and a link."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats, Matrix
from fastboost.data.matrix import by_rows, parts_of, row_count
from fastboost.data.schema import Schema
from fastboost.data.shortcut import Shortcut
from fastboost.model.calibration import Conformal, Rescaling
from fastboost.model.derived import Derived, derivation_of, derived_sources, with_derived
from fastboost.model.forest import ensemble_from_arrays, ensemble_to_arrays
from fastboost.model.linear import LinearTerms, count_categories, term_count
from fastboost.model.links import INVERSE_LINKS
from fastboost.threads import thread_limit

_SPREAD = "spread_"


@dataclass(eq=False)
class Model:
    """Nothing changes it once it has predicted, so threads may share it."""

    schema: Schema
    intercept: Floats
    ensemble: _core.Ensemble
    link: str
    needs_offset: bool = False
    combine: str = "sum"  # or "mean", which is a sum too, or "median", by the trees' weights
    linear: LinearTerms | None = None
    derived: list[Derived] = field(default_factory=list)  # the trees number their features after the schema's
    rescaling: Rescaling | None = None
    conformal: Conformal | None = None
    spread: "Model | None" = None  # of the errors, from the features and the score

    @cached_property
    def _derivation(self) -> _core.Derivation:
        return derivation_of(self.derived)

    def expanded(self, matrix: Matrix, threads: int | _core.Team = 1) -> Matrix:
        """With the derived features."""
        return with_derived(matrix, self.derived, self._derivation, threads)

    def feature_names(self) -> list[str]:
        return [
            *map(self.schema.name, range(len(self.schema))),
            *(name for own in self.derived for name in own.names(self.schema)),
        ]

    @cached_property
    def predictor(self) -> _core.Predictor:
        return _core.Predictor(self.ensemble, 0, len(self.ensemble))

    @cached_property
    def _median(self) -> _core.Median:
        return _core.Median(self.ensemble)

    def _list_sources(self) -> list[tuple[int, ...]]:
        """The source columns of each feature after the columns of X."""
        return [*((column,) for column in self.schema.second_readings), *derived_sources(self.derived)]

    @cached_property
    def split_totals(self) -> Floats:
        """The gain, number and cover of the splits, by column. Columns share a derived feature's equally."""
        totals = self.ensemble.split_totals()
        for feature, sources in enumerate(self._list_sources(), self.schema.input_count):
            totals[list(sources)] += totals[feature] / len(sources)
        return totals[: self.schema.input_count].T

    @cached_property
    def gain_shares(self) -> Floats:
        shares: Floats = self.split_totals[0] / (self.split_totals[0].sum() or 1)
        return shares

    @cached_property
    def explainer(self) -> _core.Explainer:
        return _core.Explainer(self.ensemble, self._list_sources())

    @cached_property
    def _shortcut(self) -> Shortcut:
        return Shortcut(self.schema)

    def _scorer(self, squeezed: bool, applies: bool = True) -> Callable[[Matrix], Floats | None]:
        if not applies or self.linear is not None or self.combine == "median" or self.needs_offset:
            return lambda matrix: None
        return _core.Scorer(self.predictor, self._derivation, self.intercept.tolist(), squeezed).score

    @cached_property
    def _score_few(self) -> Callable[[Matrix], Floats | None]:
        return self._scorer(False)

    @cached_property
    def predict_few(self) -> Callable[[Array], Floats | None]:
        """From a small array straight to predictions, if neither needs converting, and otherwise to None."""
        return self._warn_if_named(self._scorer(True, self.link == "identity" and self._shortcut.plain))

    @cached_property
    def _score_unnamed(self) -> Callable[[Matrix], Floats | None]:
        return self._warn_if_named(self._scorer(False, self._shortcut.plain))

    def _warn_if_named(self, score: Callable[[Matrix], Floats | None]) -> Callable[[Matrix], Floats | None]:
        """Wraps a scorer of arrays. If it gives None, the warning is left to `Schema.encode`."""
        schema = self.schema
        if not schema.text_names:
            return score

        def score_and_warn(matrix: Matrix) -> Floats | None:
            scores = score(matrix)
            if scores is not None:
                schema.warn_of_unnamed_columns()
            return scores

        return score_and_warn

    def quick_scores(self, X: Any, n_jobs: int | None) -> Floats | None:
        """Of the user's own rows, if they are few and of a common kind. Anything else gives None."""
        if type(X) is np.ndarray:
            return self._score_unnamed(X)
        matrix = None if self.needs_offset else self._shortcut.read(X)
        if matrix is None:
            return None
        if type(matrix) is not np.ndarray:
            return self._score_unnamed(matrix)
        scores = self._score_few(matrix)
        return self.scores(matrix, None, thread_limit(n_jobs)) if scores is None else scores

    def scores(self, matrix: Matrix, offset: Floats | None, threads: int | _core.Team) -> Floats:
        """The raw scores of encoded rows, rows by outputs."""
        scores = np.empty((row_count(matrix), len(self.intercept)))
        scores[...] = self.intercept
        if offset is not None:
            scores += offset
        if self.linear is not None:
            self.linear.add_scores(matrix, self.schema, scores)
        if self.combine == "median":
            scores += self._median.find(by_rows(self.expanded(matrix)), len(self.ensemble), threads)
        else:
            for rows, part in parts_of(matrix):
                self.predictor.add_scores(by_rows(self.expanded(part, threads)), scores[rows], threads)
        return scores

    def staged_scores(self, matrix: Matrix, offset: Floats | None, threads: int) -> Iterator[Floats]:
        """The scores after each round. A mean or a median is of the trees so far."""
        start = self.intercept + (np.zeros((row_count(matrix), 1)) if offset is None else offset)
        scores, rows, trees = start.copy(), by_rows(self.expanded(matrix)), len(self.ensemble)
        ends = [*np.flatnonzero(self.ensemble.outputs == 0).tolist(), trees]
        for begin, end in pairwise(ends):
            if self.combine == "median":
                yield start + self._median.find(rows, end, threads)
                continue
            _core.Predictor(self.ensemble, begin, end).add_scores(rows, scores, threads)
            yield (
                scores.copy()
                if self.combine == "sum" or end == trees
                else start + (scores - start) * (trees / end)
            )

    def depth(self, tree: int) -> int:
        """A multiway split is one level."""
        nodes = self.ensemble[tree].nodes
        depths, left, goes_on = (
            [0] * len(nodes),
            nodes["left"].tolist(),
            (nodes["flags"] & _core.CONTINUES > 0).tolist(),
        )
        for node in np.flatnonzero(nodes["feature"] >= 0).tolist():
            depths[left[node]], depths[left[node] + 1] = depths[node] + 1, depths[node] + (not goes_on[node])
        return max(depths)

    def to_parts(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """What JSON can hold, and the arrays."""
        header: dict[str, Any] = {
            "schema": self.schema.to_json(),
            "reader_version": self.schema.reader_version,
            "link": self.link,
            "needs_offset": self.needs_offset,
            "combine": self.combine,
        }
        arrays = {"intercept": self.intercept, **ensemble_to_arrays(self.ensemble)}
        if self.linear is not None:
            arrays |= {"linear_weights": self.linear.weights, "linear_means": self.linear.means}
        header["derived"] = [table.to_header() for table in self.derived]
        for i, own in enumerate(self.derived):
            arrays |= {f"derived{i}_values": own.values} | (
                {} if own.keys is None else {f"derived{i}_keys": own.keys}
            )
        if self.rescaling is not None:
            header["slope"], arrays["shift"] = self.rescaling.slope, self.rescaling.shift
        if self.conformal is not None and self.spread is not None:
            header["spread"], spread_arrays = self.spread.to_parts()
            header["floor"], arrays["errors"] = self.conformal.floor, self.conformal.errors
            arrays |= {_SPREAD + name: array for name, array in spread_arrays.items()}
        return header, arrays

    @classmethod
    def from_parts(cls, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> "Model":
        def floats(name: str, *shape: int) -> Floats:
            if not np.isfinite(arrays[name]).all():
                raise ValueError(f"its {name} is not finite")
            return arrays[name].astype(np.float64).reshape(shape)

        schema = replace(
            Schema.from_json(header["schema"]), reader_version=int(header.get("reader_version", 2))
        )
        intercept = floats("intercept", -1)
        derived = [
            Derived.from_parts(entry, arrays.get(f"derived{i}_keys"), arrays[f"derived{i}_values"])
            for i, entry in enumerate(header["derived"])
        ]
        for own in derived:
            own.check(schema)
        ensemble = ensemble_from_arrays(arrays, len(schema) + len(derived_sources(derived)), len(intercept))
        combines = ("sum", "mean", "median") if len(intercept) == 1 and len(ensemble) > 0 else ("sum", "mean")
        if header["link"] not in INVERSE_LINKS or header["combine"] not in combines:
            raise ValueError("its link, or its way of combining trees, is not valid")
        model = cls(
            schema,
            intercept,
            ensemble,
            header["link"],
            bool(header["needs_offset"]),
            header["combine"],
            derived=derived,
        )
        if "linear_weights" in arrays:
            model.linear = LinearTerms(
                floats("linear_weights", len(intercept), term_count(schema)),
                floats("linear_means", schema.input_count),
                count_categories(schema),
            )
        if "slope" in header:
            model.rescaling = Rescaling(float(header["slope"]), floats("shift", len(intercept)))
        if "spread" in header:
            model.conformal = Conformal(floats("errors", -1), float(header["floor"]))
            own_arrays = {
                name.removeprefix(_SPREAD): array
                for name, array in arrays.items()
                if name.startswith(_SPREAD)
            }
            model.spread = cls.from_parts(header["spread"], own_arrays)
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_parts, self.to_parts()
