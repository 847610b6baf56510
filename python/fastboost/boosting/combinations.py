"""Chooses combinations of categorical columns greedily, from those that trees use on one path."""

import math
from collections import Counter

from fastboost.arrays import Params
from fastboost.boosting.constraints import resolve_interaction_groups
from fastboost.model.derived import derived_sources
from fastboost.model.model import Model

MOST_COLUMNS = 4  # in a combination
_MOST_NEW_FEATURES = 20  # at a time
_MOST_BYTES = 1 << 30  # for the columns and tables of all derived features
_BYTES_PER_CELL = 16


def _gains_by_combination(model: Model) -> Counter[tuple[int, ...]]:
    """Each split on categories credits its union with every such split above it."""
    categorical = set(model.schema.unordered_categorical)
    sources = [(c,) if c in categorical else () for c in range(len(model.schema))] + derived_sources(
        model.derived
    )
    gains: Counter[tuple[int, ...]] = Counter()
    for t in range(len(model.ensemble)):
        nodes = model.ensemble[t].nodes
        above: dict[int, frozenset[tuple[int, ...]]] = {0: frozenset()}
        for node, (feature, left, gain) in enumerate(nodes[["feature", "left", "gain"]].tolist()):
            if feature < 0:
                continue
            own = sources[feature]
            for union in sorted({tuple(sorted({*own, *earlier})) for earlier in above[node]}) if own else ():
                gains[union] += gain
            above[left] = above[left + 1] = above[node] | {own} if own else above[node]
    return gains


def with_combinations(
    encoding: tuple[tuple[int, ...], ...], model: Model, params: Params, rows: int, features_each: int
) -> tuple[tuple[int, ...], ...]:
    """With the best combinations that `model` suggests, and that the constraints and the memory bound allow."""
    schema = model.schema
    groups = resolve_interaction_groups(params["interaction_constraints"], schema)
    room = _MOST_BYTES // (_BYTES_PER_CELL * rows * features_each) - len(encoding)
    new = [
        sources
        for sources, _ in _gains_by_combination(model).most_common()
        if 2 <= len(sources) <= MOST_COLUMNS
        and sources not in encoding
        and math.prod(len(schema[source].categories) + 1 for source in sources) < 2**62
        and (groups is None or any(group.issuperset(sources) for group in groups))
    ]
    return encoding + tuple(new[: max(0, min(room, max(1, _MOST_NEW_FEATURES // features_each)))])
