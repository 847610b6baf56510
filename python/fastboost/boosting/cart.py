"""Trees that predict weighted means of their targets, as single trees, forests and AdaBoost need them.

The scheme supplies row weights in place of scores, one row of them for each tree of the round. A tree fitted
to the gradient -weight * target, with the weight as hessian, is then CART's: on 0/1 class indicators, the
squared error is the Gini impurity.
"""

import math

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats, Params
from fastboost.boosting.constraints import monotone_directions
from fastboost.boosting.gradients import Gradients
from fastboost.boosting.learners import Step
from fastboost.boosting.options import with_levels
from fastboost.boosting.problem import Means, Problem
from fastboost.model.pruning import cost_complexity_pruned, error_pruned, links


def _count(value: float, rows: int) -> int:
    return value if isinstance(value, int) else math.ceil(value * rows)


def _feature_share(wanted: str | float | None, features: int) -> float:
    if isinstance(wanted, int) and wanted > features:
        raise ValueError(f"max_features is {wanted}, but X has only {features} features")
    if isinstance(wanted, str):
        wanted = int(math.sqrt(features) if wanted == "sqrt" else math.log2(features))
    return (
        1.0
        if wanted is None
        else max(1, wanted if isinstance(wanted, int) else int(wanted * features)) / features
    )


class CartLearner:
    """It is the round's objective, sampler and learner in one, since each is a line or two."""

    def __init__(self, problem: Problem, params: Params, means: Means) -> None:
        rows, self._params, self._seed = problem.rows, params, means.seed
        self._classes = max(2, problem.outputs) if problem.task == "classification" else 0
        self._quinlan = params.get("algorithm", "cart") != "cart"
        self._entropy = self._quinlan or params["criterion"] in ("entropy", "log_loss")
        self.weight = np.ones(len(rows)) if rows.weight is None else rows.weight
        self.intercept = np.zeros(self._classes)
        if not self._classes:
            targets = rows.y.reshape(len(rows), -1).T
            # One of the values, so that whole numbers stay whole.
            self.intercept = np.quantile(targets, 0.5, axis=1, method="lower")
            self._targets = targets - self.intercept[:, None]
        else:
            first = 1 if self._classes == 2 and not self._entropy else 0
            self._targets = rows.y == np.arange(first, self._classes)[:, None]
        # From the engine's gain to scikit-learn's weighted impurity.
        self._impurity_per_gain = (
            1 / math.log(2)
            if self._entropy
            else 1 / len(self._targets)
            if not self._classes
            else 2 / min(2, len(self._targets))
        )
        self._engine = self._make_engine(problem, means.team)
        self._grown, self._gradient = 0, np.empty(0)

    def _make_engine(self, problem: Problem, team: _core.Team) -> _core.TreeLearner:
        params, dataset, rows, total = self._params, problem.dataset, len(self.weight), self.weight.sum()
        monotone = monotone_directions(params["monotonic_cst"], dataset.schema, "monotonic_cst")
        if monotone and self._classes and len(self._targets) > 1:
            raise ValueError("monotonic_cst needs two classes, criterion='gini' and algorithm='cart'")
        min_rows = _count(params["min_samples_leaf"], rows)
        min_cases = (
            max(min_rows, 2)
            if params.get("algorithm") == "c4.5"
            else min_rows
            if self._quinlan and min_rows > 1
            else 0
        )
        rules = _core.SplitRules(
            reg_lambda=0,
            reg_alpha=0,
            max_delta_step=0,
            min_split_gain=params["min_impurity_decrease"] * total / self._impurity_per_gain * (1 - 1e-9),
            min_child_weight=max(params["min_weight_fraction_leaf"] * total, min_cases) * (1 - 1e-12),
            min_child_samples=1 if self._quinlan else min_rows,
            max_one_hot=0,
            min_category_count=1,
            category_smoothing=0,
            monotone=monotone,
            entropy=self._entropy,
        )
        options = _core.TreeOptions(
            growth=_core.Growth.leafwise,
            max_leaves=params["max_leaf_nodes"],
            max_depth=params["max_depth"],
            prune=False,
            precise=True,
            rules=rules,
            features=_core.FeatureRules(
                1, 1, _feature_share(params["max_features"], len(dataset.schema)), [], False
            ),
            routes_all=bool(params.get("oob_score")) or not params.get("bootstrap"),
            exhaustive=not self._quinlan,
            min_split_rows=_count(params["min_samples_split"], rows),
        )
        if self._quinlan:
            return _core.TreeLearner(
                _core.QuinlanData(*with_levels(dataset), params["algorithm"] == "c4.5"), options, team
            )
        return _core.TreeLearner(
            dataset.prepared("sorted", lambda: _core.SortedColumns(*with_levels(dataset), team)),
            options,
            team,
        )

    def __call__(self, weights: Floats) -> Gradients:
        if len(self._gradient) != len(weights):
            self._gradient = np.empty((len(weights), *self._targets.shape))
        np.multiply(-weights[:, None], self._targets, out=self._gradient)
        return Gradients(self._gradient.reshape(-1, weights.shape[1]), weights, weights)

    def draw(self, gradients: Gradients, seed: int) -> Array | None:
        return None if gradients.scores.all() else (gradients.scores > 0).view(np.uint8)

    def fit(self, gradients: Gradients, in_bag: Array | None, seed: int) -> Step:
        """Values are class shares, or distances from `intercept`. Gains are in impurity."""
        leaves = np.zeros(gradients.scores.shape, np.uint32)
        # Seeded by number, so that a tree does not depend on how many share its round.
        trees = self._engine.grow(
            gradients.gradient, gradients.hessian, in_bag, self._seed, leaves, self._grown
        )
        self._grown += len(trees)
        return Step([self._finish(tree, own) for tree, own in zip(trees, leaves, strict=True)], leaves)

    def _finish(self, tree: _core.Tree, leaves: Array) -> _core.Tree:
        nodes, values, params = tree.nodes, tree.values, self._params
        nodes["gain"] *= self._impurity_per_gain / nodes["cover"][0]
        if self._classes > values.shape[1]:
            values = np.column_stack([1 - values, values])
        if self._quinlan:
            # An empty branch predicts what its whole multiway split would have.
            head, is_link = np.arange(len(nodes)), links(nodes)
            for node in np.flatnonzero(nodes["feature"] >= 0):
                child = nodes["left"][node] + 1
                head[child] = head[node] if is_link[child] or nodes["cover"][child] == 0 else child
            values = np.where(nodes["cover"][:, None] > 0, values, values[head])
        tree = _core.Tree(nodes, values, tree.categories)
        if params.get("algorithm") == "c4.5" and params["confidence_factor"] is not None:
            tree = error_pruned(tree, params["confidence_factor"])
        if params["ccp_alpha"] > 0:
            tree = cost_complexity_pruned(tree, params["ccp_alpha"])
        if len(tree) < len(nodes):
            self._engine.route(tree, leaves)
        return tree


def as_votes(tree: _core.Tree) -> _core.Tree:
    """Each node gives its likeliest class everything."""
    return _core.Tree(tree.nodes, np.eye(tree.width)[tree.values.argmax(axis=1)], tree.categories)
