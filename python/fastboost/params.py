"""Every parameter of the boosters, once. Signatures, checks, help() and docs/parameters.md derive from here."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from fastboost._core import MAX_BINS
from fastboost.checks import (
    AUTO,
    FLAG,
    FUNCTION,
    NONE,
    POSITIVE,
    SHARE,
    Allowed,
    dict_of,
    list_of,
    one_of,
    parameter,
    real,
    whole,
)

Auto: TypeAlias = Literal["auto"]

_COLUMN = Allowed("a name or position", lambda v: isinstance(v, str | numbers.Integral | np.bool_))
_COLUMNS = list_of(_COLUMN, "a list of column names or positions")
_DIRECTION = Allowed("-1, 0 or 1", lambda v: isinstance(v, numbers.Real) and v in (-1, 0, 1))
MONOTONE = (
    list_of(_DIRECTION, "a list of -1, 0 or 1") | dict_of(_DIRECTION, "a dict of those by column") | NONE
)
_LEVEL = real(0, 1, "()")
_METRIC = Allowed("a metric's name", lambda v: isinstance(v, str)) | FUNCTION
_OBJECTIVE = Allowed("an Objective", lambda v: hasattr(v, "gradients") and not isinstance(v, type)) | FUNCTION
_RANDOM_STATE = Allowed("a RandomState", lambda v: isinstance(v, np.random.RandomState | np.random.Generator))


@dataclass(kw_only=True, eq=False, repr=False)
class CommonParams:
    """What every estimator takes."""

    missing: float | str = parameter(
        math.nan,
        Allowed("a number or a string", lambda v: isinstance(v, numbers.Real | str)),
        "A value to treat as missing, besides NaN and null.",
    )
    categorical_features: Sequence[str | int] | None = parameter(
        None, _COLUMNS | NONE, "Columns to treat as categories, besides those whose type says so."
    )
    random_state: Any = parameter(
        0, whole(0, 2**63 - 1) | _RANDOM_STATE | NONE, "The seed. None draws a new one for each fit."
    )
    n_jobs: int | None = parameter(
        None,
        whole(1, 4096) | whole(-4096, -1) | NONE,
        "The most threads to use. None and -1 mean all, and -2 all but one. It never changes the model.",
    )
    verbose: bool | int | Auto = parameter(
        "auto",
        FLAG | whole(0) | AUTO,
        "Whether to show a progress bar. 'auto' shows one for a long fit in a terminal or notebook.",
    )


@dataclass(kw_only=True, eq=False, repr=False)
class BoosterParams(CommonParams):
    """What every booster takes."""

    n_estimators: int | Auto = parameter(
        "auto", whole(1) | AUTO, "Boosting rounds. 'auto' finds the number by early stopping."
    )
    learning_rate: float | Auto = parameter("auto", POSITIVE | AUTO, "The weight of each round's step.")
    early_stopping_rounds: int | Auto | None = parameter(
        "auto",
        whole(1) | AUTO | NONE,
        "Stop after this many rounds without a better validation metric, and keep the best round. "
        "'auto' stops early only if n_estimators is 'auto'.",
    )
    validation_fraction: float | Auto = parameter(
        "auto", real(0, 1, "()") | AUTO, "The share of rows held out to stop on, if there is no X_val."
    )
    eval_metric: Any = parameter(
        None,
        _METRIC | list_of(_METRIC, "a list of those") | NONE,
        "What to measure on validation rows. The first decides early stopping. None is the objective's loss.",
    )
    callbacks: Sequence[Callable[..., Any]] | None = parameter(
        None,
        list_of(FUNCTION, "a list of functions") | NONE,
        "Each is called with a `fastboost.callbacks.Progress` after every round, and returns True to stop.",
    )

    booster: Literal["gbtree", "dart", "linear"] = parameter(
        "gbtree", one_of("gbtree", "dart", "linear"), "Plain trees, trees with dropout, or a linear model."
    )
    drop_rate: float = parameter(
        0.1, real(0, 1, "[]"), "The chance that 'dart' drops each earlier round. One always goes."
    )
    ordered_boosting: bool = parameter(
        False, FLAG, "Take each row's gradient from a model that has not seen the row."
    )
    gradient_order: Literal[1, 2] = parameter(
        2,
        whole(1, 2),
        "With 1, trees are fitted to the gradient alone, and each leaf then has a line search.",
    )

    grow_policy: Literal["auto", "leafwise", "depthwise", "symmetric"] = parameter(
        "auto",
        one_of("auto", "leafwise", "depthwise", "symmetric"),
        "Split the best leaf next, a whole level, or a whole level by one shared split.",
    )
    num_leaves: int | Auto | None = parameter(
        "auto", whole(2) | AUTO | NONE, "The most leaves in a tree. Given max_depth, 'auto' is no limit."
    )
    max_depth: int | Auto | None = parameter(
        "auto", whole(1) | AUTO | NONE, "The most splits on a path. None is no limit."
    )

    tree_method: Literal["hist", "exact", "approx"] = parameter(
        "hist",
        one_of("hist", "exact", "approx"),
        "Try the edges of fixed bins, every value, or quantiles weighted by the current hessians.",
    )
    proposal: Literal["global", "local"] = parameter(
        "global",
        one_of("global", "local"),
        "Whether 'approx' proposes its quantiles for each tree or each node.",
    )
    max_bin: int = parameter(
        255, whole(2, MAX_BINS), "The most bins for a numeric feature, besides one for missing values."
    )
    bundle_features: bool = parameter(
        True, FLAG, "Let exclusive and few-valued features share storage. It never changes the model."
    )
    max_conflict_rate: float = parameter(
        0.0,
        real(0, 1),
        "The share of rows in which a bundle's features may clash. Clashes are stored aside, not lost.",
    )

    min_child_samples: int | Auto = parameter("auto", whole(0) | AUTO, "The fewest rows in a leaf.")
    min_child_weight: float | Auto = parameter("auto", real(0) | AUTO, "The least sum of hessians in a leaf.")
    min_split_gain: float = parameter(
        0.0, real(0), "What a split must gain, as the children's scores less the parent's."
    )
    reg_lambda: float | Auto = parameter("auto", real(0) | AUTO, "The L2 penalty on leaf values.")
    reg_alpha: float = parameter(0.0, real(0), "The L1 penalty on leaf values.")
    max_delta_step: float | Auto = parameter(
        "auto", real(0) | AUTO, "The largest leaf value before shrinkage. 0 is no limit."
    )

    subsample: float | Auto = parameter(
        "auto",
        SHARE | AUTO,
        "The share of rows that 'uniform' and 'mvs' draw each round. 1.0 samples nothing.",
    )
    sampling_method: Literal["auto", "uniform", "goss", "mvs"] = parameter(
        "auto",
        one_of("auto", "uniform", "goss", "mvs"),
        "Draw rows evenly, by gradient-based one-side sampling, or with minimal variance.",
    )
    top_rate: float = parameter(
        0.2, real(0, 1), "The share of rows with the largest gradients that 'goss' keeps."
    )
    other_rate: float = parameter(0.1, SHARE, "The share of all rows that 'goss' draws from the rest.")
    colsample_bytree: float = parameter(1.0, SHARE, "The share of the features that a tree may use.")
    colsample_bylevel: float = parameter(1.0, SHARE, "The share of the tree's features that a level may use.")
    colsample_bynode: float | Auto = parameter(
        "auto", SHARE | AUTO, "The share of the level's features that a node may use."
    )

    categorical_method: Literal["auto", "one_hot", "partition", "target"] = parameter(
        "auto",
        one_of("auto", "one_hot", "partition", "target"),
        "Split one from the rest, find the best partition, or use target statistics. 'auto' goes by the levels.",
    )
    monotone_constraints: Sequence[int] | Mapping[Any, int] | None = parameter(
        None,
        MONOTONE,
        "Makes the prediction fall (-1) or rise (1) with a feature.",
    )
    interaction_constraints: Sequence[Sequence[str | int]] | None = parameter(
        None,
        list_of(_COLUMNS, "a list of lists of column names or positions") | NONE,
        "The groups of features that may share a path. Unlisted features stay additive.",
    )
    multi_strategy: Literal["auto", "per_output", "vector"] = parameter(
        "auto",
        one_of("auto", "per_output", "vector"),
        "Grow a tree for each class or target, or one tree with a vector in each leaf.",
    )
    device: Literal["cpu"] = parameter(
        "cpu", Allowed("'cpu', since there is no GPU build", one_of("cpu").holds), "Where to train."
    )


@dataclass(kw_only=True, eq=False, repr=False)
class ClassifierParams(BoosterParams):
    objective: Any = parameter(
        "log_loss",
        one_of("log_loss", "exponential") | _OBJECTIVE,
        "The loss. A function takes (y, raw_score) and returns (gradient, hessian).",
    )
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = parameter(
        None,
        dict_of(real(0), "a dict of weights by class") | one_of("balanced") | NONE,
        "Multiplies the weights of each class's rows.",
    )
    scale_pos_weight: float = parameter(1.0, POSITIVE, "Multiplies the weights of the second of two classes.")


@dataclass(kw_only=True, eq=False, repr=False)
class RegressorParams(BoosterParams):
    objective: Any = parameter(
        "squared_error",
        one_of("squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie")
        | _OBJECTIVE,
        "The loss. A function takes (y, raw_score) and returns (gradient, hessian).",
    )
    quantile: float | Sequence[float] = parameter(
        0.5,
        _LEVEL | list_of(_LEVEL, "an ascending list of those"),
        "What 'quantile' predicts. A list gives a column for each.",
    )
    huber_delta: float | Auto = parameter(
        "auto",
        POSITIVE | AUTO,
        "The error at which 'huber' turns linear. 'auto' is twice y's median deviation.",
    )
    tweedie_variance_power: float = parameter(1.5, real(1, 2, "()"), "From near Poisson to near gamma.")


@dataclass(kw_only=True, eq=False, repr=False)
class RankerParams(BoosterParams):
    objective: Any = parameter(
        "lambdarank",
        one_of("lambdarank", "ranknet") | _OBJECTIVE,
        "The loss. A function takes (y, raw_score) and returns (gradient, hessian).",
    )
    truncation_level: int = parameter(
        30, whole(1), "'lambdarank' uses the pairs that have a row this near the top."
    )
