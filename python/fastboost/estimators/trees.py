"""Single trees, random forests and AdaBoost."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Bunch

from fastboost.arrays import Floats, Params
from fastboost.boosting.adaboost import fit_adaboost
from fastboost.boosting.bagging import fit_forest
from fastboost.boosting.constraints import drop_constrained_categories
from fastboost.boosting.problem import Means, Problem
from fastboost.boosting.rare_categories import drop_uninformative_categories, recode_problem
from fastboost.boosting.second_readings import drop_smooth_categories
from fastboost.checks import checked_params
from fastboost.data.dataset import as_dataset
from fastboost.data.rows import Rows
from fastboost.data.schema import Schema
from fastboost.data.targets import one_column
from fastboost.estimators.base import public_estimator, uses_one_model
from fastboost.estimators.means import means_for
from fastboost.estimators.tasks import Classifier, Regressor, Targets, TaskEstimator
from fastboost.model.compaction import drop_unused_categories
from fastboost.model.links import squeeze
from fastboost.model.pruning import cost_complexity_steps
from fastboost.objectives import SquaredError
from fastboost.tree_params import (
    AdaBoostParams,
    AdaBoostRegressorParams,
    ForestClassifierParams,
    ForestRegressorParams,
    TreeClassifierParams,
    TreeRegressorParams,
)


def _drop_missing_categories(schema: Schema) -> Schema:
    """ID3 and C4.5 send a missing value down every branch, for which it must be NaN."""
    special = {
        column: replace(feature, categories=tuple(filter(None, feature.categories)))
        for column, feature in schema.special.items()
    }
    return replace(schema, special=special)


class CartEstimator(TaskEstimator):
    _leaves_are_classes = True

    @abstractmethod
    def _train(self, problem: Problem, params: Params, means: Means, targets: Targets) -> dict[str, Any]:
        """The fitted attributes."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Trains on X, which is an array, a sparse matrix, a data frame or a `Dataset`."""
        params = checked_params(self)
        dataset = as_dataset(X, y, sample_weight, None, None, params)
        if dataset.source is not None:
            raise ValueError(
                f"{type(self).__name__} needs its rows in memory, so it cannot use a Dataset of batches"
            )
        if dataset.rows.offset is not None:
            raise ValueError(f"{type(self).__name__} cannot use the Dataset's offset")
        dataset = drop_constrained_categories(dataset, params.get("monotonic_cst"), "monotonic_cst")
        targets = self._read_targets(dataset.rows, params, None)
        problem = Problem(dataset, targets.rows, self._task, SquaredError(), "identity", targets.outputs)
        problem = drop_uninformative_categories(drop_smooth_categories(problem))
        if params.get("algorithm", "cart") != "cart":
            problem = recode_problem(problem, _drop_missing_categories(problem.dataset.schema))
        with means_for(problem, params) as means:
            fitted = self._train(problem, params, means, targets)
        fitted["model_"] = drop_unused_categories(fitted["model_"])
        self._become(targets, params_=params, **fitted)
        return self


class Tree(CartEstimator):
    def _train(self, problem: Problem, params: Params, means: Means, targets: Targets) -> dict[str, Any]:
        for name in ("max_features", "max_leaf_nodes"):
            if params.get("algorithm", "cart") != "cart" and params[name] is not None:
                raise ValueError(f"{name} needs algorithm='cart'")
        return {"model_": fit_forest(problem, params, means).model}

    @abstractmethod
    def _root_impurity(self, targets: Targets) -> float: ...

    def get_n_leaves(self) -> int:
        return (len(self._model.ensemble[0]) + 1) // 2

    def get_depth(self) -> int:
        return self._model.depth(0)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The `ccp_alphas` at which pruning takes a further subtree, and the leaves' total `impurities` then."""
        params = checked_params(self)
        if params.get("algorithm", "cart") != "cart":
            raise ValueError("cost_complexity_pruning_path needs algorithm='cart'")
        dataset = as_dataset(X, y, sample_weight, None, None, params)
        alphas, gains = cost_complexity_steps(
            clone(self).set_params(ccp_alpha=0.0).fit(dataset).model_.ensemble[0]
        )
        unpruned = self._root_impurity(self._read_targets(dataset.rows, params, None)) - gains.sum()
        return Bunch(ccp_alphas=np.append(0, alphas), impurities=unpruned + np.append(0, np.cumsum(gains)))


@public_estimator
@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeClassifier(TreeClassifierParams, Classifier, Tree):
    """One tree for classes, by CART, ID3 or C4.5."""

    def _root_impurity(self, targets: Targets) -> float:
        totals = np.bincount(targets.rows.y, targets.rows.weight)
        shares = totals[totals > 0] / totals.sum()
        return float((shares * (1 - shares if self.criterion == "gini" else -np.log2(shares))).sum())


@public_estimator
@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeRegressor(TreeRegressorParams, Regressor, Tree):
    """One CART tree for one or several numeric targets."""

    def _root_impurity(self, targets: Targets) -> float:
        y, weight = targets.rows.y, targets.rows.weight
        return float(np.average((y - np.average(y, 0, weight)) ** 2, 0, weight).mean())


class Forest(CartEstimator):
    oob_score_: float
    _out_of_bag_name: ClassVar[str]

    def _train(self, problem: Problem, params: Params, means: Means, targets: Targets) -> dict[str, Any]:
        if not params["bootstrap"] and (params["oob_score"] or params["max_samples"] is not None):
            raise ValueError("oob_score and max_samples need bootstrap=True")
        forest = fit_forest(problem, params, means)
        if not params["oob_score"]:
            return {"model_": forest.model}
        scores, rows, dataset = forest.out_of_bag(), problem.rows, problem.dataset
        known = ~np.isnan(scores[:, 0])
        if not known.any():
            raise ValueError("oob_score needs rows that some tree did not draw: raise n_estimators")
        truth = rows.y[known]
        guess = squeeze(scores[known]) if targets.classes is None else scores[known].argmax(axis=1)
        metric = (
            params["oob_score"]
            if callable(params["oob_score"])
            else r2_score
            if targets.classes is None
            else accuracy_score
        )
        by_given_row = np.full((dataset.given_rows, scores.shape[1]), np.nan)
        by_given_row[slice(None) if dataset.kept is None else dataset.kept] = scores
        return {
            "model_": forest.model,
            "oob_score_": float(metric(truth, guess)),
            self._out_of_bag_name: squeeze(by_given_row),
        }


@public_estimator
@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestClassifier(ForestClassifierParams, Classifier, Forest):
    """A random forest for classes. With `oob_score`, it has `oob_score_` and `oob_decision_function_`."""

    _out_of_bag_name = "oob_decision_function_"


@public_estimator
@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestRegressor(ForestRegressorParams, Regressor, Forest):
    """A random forest for numeric targets. With `oob_score`, it has `oob_score_` and `oob_prediction_`."""

    _out_of_bag_name = "oob_prediction_"


class AdaBoost(CartEstimator):
    estimator_weights_: Floats
    estimator_errors_: Floats
    _leaves_are_classes = False

    def _train(self, problem: Problem, params: Params, means: Means, targets: Targets) -> dict[str, Any]:
        tree = (
            DecisionTreeRegressor(max_depth=3)
            if targets.classes is None
            else DecisionTreeClassifier(max_depth=1)
        )
        given = {} if params["estimator"] is None else params["estimator"].get_params()
        if (
            given.pop("splitter", "best") != "best"
            or given.get("class_weight")
            or given.get("algorithm", "cart") != "cart"
        ):
            raise ValueError("estimator must be a CART tree with splitter='best' and no class_weight")
        scheme = fit_adaboost(problem, checked_params(tree.set_params(**given)) | params, means)
        unused = params["n_estimators"] - len(scheme.weights)
        return {
            "model_": scheme.model,
            "estimator_weights_": np.append(scheme.weights, np.zeros(unused)),
            "estimator_errors_": np.append(scheme.errors, np.ones(unused)),
        }


@public_estimator
@dataclass(kw_only=True, eq=False, repr=False)
class AdaBoostClassifier(AdaBoostParams, Classifier, AdaBoost):
    """SAMME. A tree of error e weighs ln((1 - e) / e) + ln(classes - 1): for two classes, twice Freund and Schapire's."""

    @uses_one_model
    def decision_function(self, X: Any) -> Floats:
        """The weighted votes, as scikit-learn scales them."""
        return self.predict_raw(X) * (len(self.classes_) - 1)


@public_estimator
@dataclass(kw_only=True, eq=False, repr=False)
class AdaBoostRegressor(AdaBoostRegressorParams, Regressor, AdaBoost):
    """AdaBoost.R2, with each tree fitted to weighted rather than redrawn rows. It predicts their weighted median."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _read_targets(self, rows: Rows, params: Params, earlier: Any) -> Targets:
        return super()._read_targets(replace(rows, y=one_column(rows.y, "y")), params, earlier)
