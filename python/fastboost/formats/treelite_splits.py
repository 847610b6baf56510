"""Rewrites splits to test the matrix that a Treelite model takes.

TL2cgen, Treelite's compiler, takes the last member of a set for the largest, and sends every row right of an
empty set. So sets ascend, and are empty only where that is right.
"""

import numpy as np

from fastboost.arrays import Array
from fastboost.formats.exported import get_default_code, other_code, sentinels
from fastboost.formats.flat_trees import FlatTrees, starts_of
from fastboost.formats.treelite_columns import MISSING_CODE, Layout, folds


class Tests:
    """It changes `flat`, whose `default_left` becomes the direction of NaN.

    A node's members go left where `members_go_left`, and all other codes go the other way.
    """

    def __init__(self, flat: FlatTrees, layout: Layout) -> None:
        self.flat, self._layout, self._schema = flat, layout, layout.model.schema
        self.is_set = flat.listed > 0
        self.members_go_left = ~flat.default_left
        self._lists, self._end = [flat.categories], len(flat.categories)
        columns = np.arange(layout.model.ensemble.features)
        order = np.argsort(flat.feature, kind="stable")
        bounds = np.searchsorted(flat.feature[order], np.arange(len(columns) + 1))
        plain = (flat.feature >= 0) & (flat.feature < len(self._schema))
        self._refuse_sentinels(np.flatnonzero(plain & ~np.isin(flat.feature, list(self._schema.special))))
        for position in layout.codes:
            self._recode(order[bounds[position] : bounds[position + 1]], position)
        for derived, rows, numbers in layout.derived:
            for row, number in zip(rows, numbers, strict=True) if folds(derived) else ():
                nodes, columns[number] = order[bounds[number] : bounds[number + 1]], derived.sources[0]
                self._fold(nodes, derived.sources[0], derived.values[row, : derived.sizes[0] + 1])
        appended = [number for _, _, numbers in layout.appended for number in numbers]
        columns[appended] = np.arange(len(self._schema), layout.width)
        flat.feature = np.where(flat.feature < 0, -1, columns[np.maximum(flat.feature, 0)])
        flat.categories = np.concatenate(self._lists)

    def _goes_left(self, nodes: Array, values: Array) -> Array:
        """Nodes by values."""
        left: Array = values <= self.flat.threshold[nodes, None]
        left[:, np.isnan(values)] = self.flat.default_left[nodes, None]
        return left

    def _refusal(self) -> ValueError:
        return ValueError(
            f"Treelite cannot treat missing={self._schema.missing!r} as missing: "
            "fit with NaN in its place, or use to_onnx"
        )

    def _refuse_sentinels(self, nodes: Array) -> None:
        left = self._goes_left(nodes, np.array(sentinels(self._schema)))
        if (left != self.flat.default_left[nodes, None]).any():
            raise self._refusal()

    def _relist(self, nodes: Array, sizes: Array, members: Array) -> None:
        self.flat.listed[nodes], self.flat.first_category[nodes] = sizes, self._end + starts_of(sizes)
        self._lists.append(members)
        self._end += len(members)

    def _set_members(self, nodes: Array, sizes: Array, members: Array, members_go_left: Array) -> None:
        """A node without members sends every code one way, which needs a threshold unless that is right."""
        self._relist(nodes, sizes, members.astype(np.uint32))
        self.members_go_left[nodes] = members_go_left
        self.is_set[nodes] = (sizes > 0) | (members_go_left & ~self.flat.default_left[nodes])
        self.flat.threshold[nodes] = np.where(members_go_left, -np.inf, np.inf)

    def _select(self, nodes: Array, position: int, goes_left: Array) -> None:
        """`goes_left` is nodes by the column's first categories, and then by all other values as one."""
        feature = self._schema[position]
        category_count = goes_left.shape[1] - 1
        missing_left = goes_left[:, -1]
        if feature.missing_code is not None:
            missing_left = goes_left[:, min(feature.missing_code, category_count)]
        other = get_default_code(feature)
        unlisted_left = goes_left[:, -1 if other is None else other]
        if (
            (unlisted_left != missing_left).any()
            and self._schema.source == "xgboost"
            and sentinels(self._schema)
        ):
            raise self._refusal()
        codes = self._layout.codes[position][:category_count]
        ascending = np.argsort(codes)
        ascending = ascending[codes[ascending] != MISSING_CODE]
        is_member = goes_left.take(ascending, axis=1) != unlisted_left[:, None]
        members = np.broadcast_to(codes[ascending], is_member.shape)[is_member]
        self.flat.default_left[nodes] = missing_left
        self._set_members(nodes, is_member.sum(axis=1), members, ~unlisted_left)

    def _fold(self, nodes: Array, position: int, values: Array) -> None:
        """`values` are what the nodes compare, for each of the column's first categories and then for all else."""
        self._select(nodes, position, self._goes_left(nodes, values))

    def _recode(self, nodes: Array, position: int) -> None:
        flat, codes, is_set = self.flat, self._layout.codes[position], self.is_set[nodes]
        sets, other = nodes[is_set], other_code(self._schema[position])
        owners, members = np.repeat(np.arange(len(sets)), flat.listed[sets]), flat.categories_of(sets)
        default_left = flat.default_left[sets]
        is_missing = codes[members] == MISSING_CODE
        flat.default_left[sets[owners[is_missing]]] ^= True
        sizes = np.bincount(owners[~is_missing], minlength=len(sets))
        sorted_members = np.sort((owners << 32 | codes[members])[~is_missing])
        self._set_members(sets, sizes, sorted_members, ~default_left)
        if not is_set.all():
            self._fold(nodes[~is_set], position, np.append(np.arange(len(codes)), np.nan))
        if other is not None:
            # These list all the numbers that have no category of their own, so Treelite needs the complement.
            endless = owners[members == other]
            theirs, against = np.isin(owners, endless), np.zeros((len(endless), len(codes) + 1), bool)
            against[np.searchsorted(endless, owners[theirs]), members[theirs]] = True
            self._select(sets[endless], position, against != default_left[endless, None])
