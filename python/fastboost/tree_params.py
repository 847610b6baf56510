"""Every parameter of the single trees, the forests and AdaBoost, with scikit-learn's names and defaults."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from fastboost.checks import FLAG, FUNCTION, NONE, POSITIVE, Allowed, dict_of, one_of, parameter, real, whole
from fastboost.params import MONOTONE, CommonParams

_SHARE = Allowed(
    "a share",
    lambda v: isinstance(v, numbers.Real) and not isinstance(v, numbers.Integral) and 0 < float(v) <= 1,
)
_MAX_FEATURES = one_of("sqrt", "log2") | whole(1) | _SHARE | NONE
_ABOUT_MAX_FEATURES = "The features that a node draws. It draws more if none of them can split it."
_CLASS_WEIGHT = dict_of(real(0), "a dict of weights by class") | NONE
_ABOUT_CLASS_WEIGHT = "Multiplies the weights of each class's rows."


@dataclass(kw_only=True, eq=False, repr=False)
class CartParams(CommonParams):
    max_depth: int | None = parameter(None, whole(1) | NONE, "The most splits on a path.")
    min_samples_split: int | float = parameter(2, whole(2) | _SHARE, "The fewest rows in a node that splits.")
    min_samples_leaf: int | float = parameter(1, whole(1) | _SHARE, "The fewest rows in a leaf.")
    min_weight_fraction_leaf: float = parameter(
        0.0, real(0, 0.5, "[]"), "The least share of the weight in a leaf."
    )
    max_features: Any = parameter(None, _MAX_FEATURES, _ABOUT_MAX_FEATURES)
    max_leaf_nodes: int | None = parameter(
        None, whole(2) | NONE, "The most leaves. The best splits are made first."
    )
    min_impurity_decrease: float = parameter(
        0.0, real(0), "What a split must take off the tree's weighted impurity."
    )
    ccp_alpha: float = parameter(
        0.0, real(0), "What each leaf must take off that impurity to survive pruning."
    )
    monotonic_cst: Sequence[int] | Mapping[Any, int] | None = parameter(
        None, MONOTONE, "Makes the prediction fall (-1) or rise (1) with a feature."
    )


@dataclass(kw_only=True, eq=False, repr=False)
class ClassImpurity:
    criterion: Literal["gini", "entropy", "log_loss"] = parameter(
        "gini", one_of("gini", "entropy", "log_loss"), "The impurity. The last two are the same."
    )


@dataclass(kw_only=True, eq=False, repr=False)
class SquaredImpurity:
    criterion: Literal["squared_error"] = parameter("squared_error", one_of("squared_error"), "The impurity.")


@dataclass(kw_only=True, eq=False, repr=False)
class TreeClassifierParams(ClassImpurity, CartParams):
    algorithm: Literal["cart", "id3", "c4.5"] = parameter(
        "cart", one_of("cart", "id3", "c4.5"), "ID3 and C4.5 use entropy, and give each category a branch."
    )
    confidence_factor: float | None = parameter(
        0.25, real(0, 0.5, "(]") | NONE, "For C4.5: the lower, the more it prunes. None prunes nothing."
    )
    class_weight: Any = parameter(None, one_of("balanced") | _CLASS_WEIGHT, _ABOUT_CLASS_WEIGHT)


@dataclass(kw_only=True, eq=False, repr=False)
class TreeRegressorParams(SquaredImpurity, CartParams):
    pass


@dataclass(kw_only=True, eq=False, repr=False)
class ForestParams(CartParams):
    n_estimators: int = parameter(100, whole(1), "The number of trees.")
    bootstrap: bool = parameter(True, FLAG, "Whether each tree draws its rows, with replacement.")
    max_samples: int | float | None = parameter(
        None, whole(1) | _SHARE | NONE, "How many rows it draws. None is all."
    )
    oob_score: Any = parameter(
        False,
        FLAG | FUNCTION,
        "Whether to predict each row by the trees that did not draw it, or the metric for that.",
    )


@dataclass(kw_only=True, eq=False, repr=False)
class ForestClassifierParams(ClassImpurity, ForestParams):
    max_features: Any = parameter("sqrt", _MAX_FEATURES, _ABOUT_MAX_FEATURES)
    voting: Literal["soft", "hard"] = parameter(
        "soft", one_of("soft", "hard"), "Average the trees' class shares, or count their votes."
    )
    class_weight: Any = parameter(
        None, one_of("balanced", "balanced_subsample") | _CLASS_WEIGHT, _ABOUT_CLASS_WEIGHT
    )


@dataclass(kw_only=True, eq=False, repr=False)
class ForestRegressorParams(SquaredImpurity, ForestParams):
    max_features: Any = parameter(1.0, _MAX_FEATURES, _ABOUT_MAX_FEATURES)


@dataclass(kw_only=True, eq=False, repr=False)
class AdaBoostParams(CommonParams):
    estimator: Any = parameter(
        None,
        Allowed("a decision tree", lambda v: type(v).__name__.startswith("DecisionTree")) | NONE,
        "Ours or scikit-learn's, for its parameters. None is a stump for classes, and depth 3 for numbers.",
    )
    n_estimators: int = parameter(50, whole(1), "The most trees. It stops at a perfect or a useless one.")
    learning_rate: float = parameter(1.0, POSITIVE, "Multiplies each tree's weight.")


@dataclass(kw_only=True, eq=False, repr=False)
class AdaBoostRegressorParams(AdaBoostParams):
    loss: Literal["linear", "square", "exponential"] = parameter(
        "linear",
        one_of("linear", "square", "exponential"),
        "From a row's error, as a share of the largest, to its loss.",
    )
