"""Other libraries' splits on categories, as lists of the codes that go against the default direction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats
from fastboost.data.features import OTHER, Coding, Feature
from fastboost.data.foreign import as_float32
from fastboost.data.labels import label_key
from fastboost.data.schema import Schema
from fastboost.formats.container import Refusal

MAX_COMPARISONS = (
    2**26
)  # of a split with a category, where the categories that it leaves out have to be listed


@dataclass
class Splits:
    """By node. One that is `categorical` sends its members one way, and all other codes the other."""

    feature: Array
    threshold: Floats
    default_left: Array
    categorical: Array
    member_nodes: Array  # with the next, a pair for each member
    member_codes: Array
    members_go_left: bool


@dataclass
class _Column:
    """One feature's splits, and their members."""

    name: str
    nodes: Array
    member_nodes: Array
    member_codes: Array
    labels: list[Any] | None

    def codes(self, with_other: bool) -> Array:
        """The library's, ascending. -1 stands for all those that no split names."""
        if self.labels is not None:
            return np.arange(len(self.labels))
        return np.unique(np.append(self.member_codes, np.full(int(with_other), -1)))


def _grouped(keys: Array, wanted: Array) -> list[Array]:
    """For each wanted key, where it occurs."""
    places = np.flatnonzero(np.isin(keys, wanted))
    places = places[np.argsort(keys[places], kind="stable")]
    return np.split(places, np.searchsorted(keys[places], wanted[1:]))


def _against_default(splits: Splits, column: _Column, codes: Array, indirect: Array) -> tuple[Array, Array]:
    """Pairs of a node and a position among the codes. The `indirect` nodes do not list theirs as members."""
    known = np.isin(column.member_codes, codes)
    nodes, places = column.member_nodes[known], np.searchsorted(codes, column.member_codes[known])
    direct = splits.default_left[nodes] != splits.members_go_left
    left = np.where(
        splits.categorical[indirect, None],
        not splits.members_go_left,
        codes <= splits.threshold[indirect, None],
    )
    left[np.searchsorted(indirect, nodes[~direct]), places[~direct]] = splits.members_go_left
    rows, others = np.nonzero(left != splits.default_left[indirect, None])
    return np.append(nodes[direct], indirect[rows]), np.append(places[direct], others)


def _feature(column: _Column, codes: Array, in_place: bool) -> Feature:
    if column.labels is None:
        return Feature(
            "category", tuple(OTHER if code < 0 else str(code) for code in codes.tolist()), False, "integers"
        )
    labels = [column.labels[code] for code in codes.tolist()]
    keys = tuple(str(label) if isinstance(label, str) else label_key(label) for label in labels)
    if len(set(keys)) < len(keys):
        raise Refusal(f"column {column.name} has two categories that are the same as text")
    textual = any(isinstance(label, str) for label in labels)
    coding: Coding = "positions" if in_place and (textual or labels == codes.tolist()) else "labels"
    return Feature("category", keys, textual, coding)


def _convert(
    splits: Splits, schema: Schema, column: _Column, codes: Array, indirect: Array
) -> tuple[Feature, Array, Array]:
    nodes, places = _against_default(splits, column, codes, indirect)
    # Both libraries test a category's code against `missing`, though LightGBM only in a split by threshold.
    blank = as_float32(codes)[places] == as_float32(schema.missing)
    blank &= (codes[places] >= 0) & (~splits.categorical[nodes] | (schema.source == "xgboost"))
    nodes, places = nodes[~blank], places[~blank]
    in_place = places.max(initial=0) < _core.MAX_BINS
    if not in_place:
        listed = np.bincount(places, minlength=len(codes)) > 0
        if listed.sum() > _core.MAX_BINS:
            raise Refusal(
                f"the splits on column {column.name} tell apart more categories than the limit of {_core.MAX_BINS:,}"
            )
        order = np.argsort(~listed, kind="stable")
        codes, places = codes[order], np.argsort(order)[places]
    # This threshold only counts in a split that lists nothing, and so sends every row the default way.
    splits.threshold[column.nodes] = np.where(splits.default_left[column.nodes], np.inf, -np.inf)
    return _feature(column, codes, in_place), nodes, places


def convert_categories(
    splits: Splits, schema: Schema, declared: Sequence[int], labels: Mapping[int, list[Any]]
) -> tuple[dict[int, Feature], Array, Array]:
    """The categorical features, and pairs of a node and a code that goes against its default."""
    split = splits.feature[splits.categorical & (splits.feature >= 0)]
    positions = np.union1d(split, np.array([*declared, *labels], np.int64))
    features, nodes, listed, comparisons = {}, [np.empty(0, np.int64)], [np.empty(0, np.int64)], 0
    by_feature = _grouped(splits.feature, positions), _grouped(splits.feature[splits.member_nodes], positions)
    for position, own, members in zip(positions.tolist(), *by_feature, strict=False):
        column = _Column(
            schema.describe(position),
            own,
            splits.member_nodes[members],
            splits.member_codes[members],
            labels.get(position),
        )
        if column.labels is None and not splits.categorical[own].all():
            raise Refusal(f"column {column.name} is split both as a number and as a category")
        indirect = own[~splits.categorical[own] | (splits.default_left[own] == splits.members_go_left)]
        codes = column.codes(with_other=len(indirect) > 0)
        comparisons += len(indirect) * len(codes)
        if comparisons > MAX_COMPARISONS:
            raise Refusal(
                f"the model's splits would list more categories than the limit of {MAX_COMPARISONS:,}"
            )
        features[position], own_nodes, own_codes = _convert(splits, schema, column, codes, indirect)
        nodes.append(own_nodes)
        listed.append(own_codes)
    return features, np.concatenate(nodes), np.concatenate(listed)
