"""One tree. Gradients and hessians are rows by outputs."""

import math
from dataclasses import dataclass, field

import numpy as np

NO_GAIN = 1e-9

MISSING_CATEGORY = math.inf  # stands for NaN in a categorical feature


@dataclass
class Settings:
    grow_policy: str = "leafwise"
    tree_method: str = "hist"
    num_leaves: int | None = None
    max_depth: int | None = None
    min_child_samples: int = 1
    min_child_weight: float = 0.0
    min_split_gain: float = 0.0
    reg_lambda: float = 1.0
    reg_alpha: float = 0.0
    max_delta_step: float = 0.0
    monotone_constraints: list | None = None
    interaction_constraints: list | None = None
    categorical_features: list | None = None  # one category against the rest


@dataclass
class Split:
    gain: float
    feature: int
    threshold: float = math.nan
    default_left: bool = False
    against_default: tuple | None = None

    def goes_left(self, X):
        x = X[:, self.feature]
        if self.against_default is not None:
            return np.isin(x, self.against_default) != self.default_left
        return np.where(np.isnan(x), self.default_left, x <= self.threshold)


@dataclass
class Node:
    rows: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    value: np.ndarray = None
    path: tuple = ()
    split: Split = None
    children: list = field(default_factory=list)

    def predict(self, X):
        if not self.children:
            return np.tile(self.value, (len(X), 1))
        left, right = (child.predict(X) for child in self.children)
        return np.where(self.split.goes_left(X)[:, None], left, right)


def to_32_bits(gain):
    fraction, exponent = math.frexp(gain)
    return math.ldexp(round(fraction * 2**32), exponent - 32)


def midpoints(column):
    """The cuts that give every distinct value a bin."""
    values = np.unique(column[~np.isnan(column)])
    return values[:-1] / 2 + values[1:] / 2


class Grower:
    def __init__(self, X, gradient, hessian, settings, cuts=None):
        self.X, self.gradient, self.hessian, self.settings = X, gradient, hessian, settings
        self.cuts = cuts or [midpoints(column) for column in X.T]

    def fit(self, rows, node):
        """The value and the score of some rows, within a node's bounds."""
        s = self.settings
        total, curvature = (
            np.array([math.fsum(own) for own in array[rows].T]) for array in (self.gradient, self.hessian)
        )
        curvature = curvature + s.reg_lambda
        shrunk = np.sign(total) * np.maximum(np.abs(total) - s.reg_alpha, 0)
        best = -shrunk / np.where(curvature > 0, curvature, np.inf)
        value = np.clip(best, node.lower, node.upper)
        return value, -shrunk * best - curvature * (value - best) * (value - best)

    def large_enough(self, rows):
        s = self.settings
        return (
            len(rows) >= s.min_child_samples and self.hessian[rows].sum(axis=0).mean() >= s.min_child_weight
        )

    def direction(self, feature):
        return self.settings.monotone_constraints[feature] if self.settings.monotone_constraints else 0

    def gain(self, node, feature, goes_left):
        left, right = node.rows[goes_left[node.rows]], node.rows[~goes_left[node.rows]]
        if not (self.large_enough(left) and self.large_enough(right)):
            return 0.0
        (left_value, left_score), (right_value, right_score) = self.fit(left, node), self.fit(right, node)
        if ((left_value - right_value) * self.direction(feature) > 0).any():
            return 0.0
        return sum(left_score + right_score) - sum(self.fit(node.rows, node)[1])

    def threshold(self, feature, low, high):
        if self.settings.tree_method == "exact":
            return low / 2 + high / 2
        between = [cut for cut in self.cuts[feature] if low <= cut < high]
        return between[(len(between) - 1) // 2] if between else None

    def numeric_splits(self, feature, x):
        values = np.unique(x[~np.isnan(x)])
        thresholds = [self.threshold(feature, *pair) for pair in zip(values, values[1:], strict=False)]  # noqa: RUF007
        thresholds = [own for own in thresholds if own is not None]
        if not np.isnan(x).any():
            return [Split(0, feature, own, 2 * np.sum(x <= own) >= len(x)) for own in thresholds]
        splits = [Split(0, feature, own, False) for own in [*thresholds, math.inf]]
        # Under a monotone constraint, this is not just the mirror image of the last of those.
        if self.settings.tree_method != "exact" and len(values) and self.direction(feature):
            thresholds = [self.threshold(feature, -math.inf, values[0]), *thresholds]
        return splits + [Split(0, feature, own, True) for own in thresholds if own is not None]

    def categorical_splits(self, feature, x):
        def get_tie_order(level):
            return -np.sum(self.X[:, feature] == level), "" if level == MISSING_CATEGORY else str(int(level))

        seen = sorted(set(x), key=get_tie_order)
        splits = []
        for level in seen:
            is_default = 2 * np.sum(x == level) >= len(x)
            against = tuple(other for other in seen if (other == level) != is_default)
            splits.append(Split(0, feature, default_left=is_default, against_default=against))
        return splits

    def allowed(self, feature, path):
        groups, used = self.settings.interaction_constraints, {feature, *path}
        return groups is None or len(used) == 1 or any(used <= set(group) for group in groups)

    def best_split(self, nodes):
        s = self.settings
        best = Split(NO_GAIN if s.tree_method == "exact" else max(NO_GAIN, s.min_split_gain), -1)
        rows = np.concatenate([node.rows for node in nodes])
        for feature in range(self.X.shape[1]):
            if not self.allowed(feature, nodes[0].path) or len(nodes[0].path) == s.max_depth:
                continue
            categorical = feature in (s.categorical_features or ())
            for split in (self.categorical_splits if categorical else self.numeric_splits)(
                feature, self.X[rows, feature]
            ):
                split.gain = to_32_bits(
                    sum(self.gain(node, feature, split.goes_left(self.X)) for node in nodes)
                )
                best = split if split.gain > best.gain else best
        return best if best.feature >= 0 else None

    def divide(self, node):
        left = node.split.goes_left(self.X[node.rows])
        path = (*node.path, node.split.feature)
        node.children = [Node(node.rows[side], node.lower, node.upper, path=path) for side in (left, ~left)]
        direction = self.direction(node.split.feature)
        if direction:
            low, high = node.children[::direction]
            below, above = self.fit(low.rows, node)[0], self.fit(high.rows, node)[0]
            usual = (below <= above) & self.large_enough(low.rows) & self.large_enough(high.rows)
            low.upper = high.lower = np.where(usual, (below + above) / 2, node.value)
        for child in node.children:
            own = self.fit(child.rows, child)[0] if self.large_enough(child.rows) else node.value
            child.value = np.clip(own, child.lower, child.upper)
        return node.children

    def grow_symmetric(self, root):
        level = [root]
        while split := self.best_split(level):
            for node in level:
                node.split = split
            level = [child for node in level for child in self.divide(node)]

    def grow_freely(self, root):
        s = self.settings
        room = (s.num_leaves or math.inf) - 1
        waiting, new = [], [root]
        while room > 0:
            for node in new:
                node.split = self.best_split([node])
            waiting += [node for node in new if node.split]
            if not waiting:
                break
            best = sorted(range(len(waiting)), key=lambda i: -waiting[i].split.gain)
            chosen = sorted(best[: 1 if s.grow_policy == "leafwise" else min(room, len(best))])
            new = [child for i in chosen for child in self.divide(waiting[i])]
            waiting = [node for i, node in enumerate(waiting) if i not in chosen]
            room -= len(chosen)

    def prune(self, node):
        for child in node.children:
            self.prune(child)
        twig = node.children and not any(child.children for child in node.children)
        if twig and node.split.gain <= self.settings.min_split_gain:
            node.children = []

    def grow(self, rows=None):
        limit = np.full(self.gradient.shape[1], self.settings.max_delta_step or np.inf)
        root = Node(np.arange(len(self.X)) if rows is None else rows, -limit, limit)
        root.value = self.fit(root.rows, root)[0]
        (self.grow_symmetric if self.settings.grow_policy == "symmetric" else self.grow_freely)(root)
        self.prune(root)
        return root
