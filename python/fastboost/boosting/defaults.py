"""Chooses whatever was left at "auto", from general properties of the data, and refuses what cannot combine."""

import numpy as np

from fastboost.arrays import Params
from fastboost.boosting.constraints import monotone_directions
from fastboost.boosting.early_stopping import StoppingRule
from fastboost.boosting.options import refuse_for_parts
from fastboost.boosting.problem import Problem, weight_unit
from fastboost.checks import is_auto
from fastboost.model.monotonicity import check_monotone
from fastboost.objectives.base import RowwiseObjective
from fastboost.objectives.regression import LineSearchObjective

MOST_ROUNDS = 2000
_MANY_ROWS = 200_000
_MAX_SHRUNK_LOGIT_STEP = 2.0
_MIN_LOGIT_STEP_LIMIT = 5.0
_CLASSIFICATION_TOLERANCE = 1e-4
_SMALL_TABLE_TOLERANCE = 0.3  # divided by the rows, since a few rows cannot confirm a small gain
_REGRESSION_TOLERANCE = 1e-7  # lower, because one large effect can make up nearly all of the improvement


def _shape(params: Params) -> Params:
    levelwise = params["grow_policy"] in ("depthwise", "symmetric")
    has_depth = not is_auto(params["max_depth"]) and params["max_depth"] is not None
    by_depth = levelwise and is_auto(params["max_depth"]) and not isinstance(params["num_leaves"], int)
    return {
        "grow_policy": "leafwise",
        "max_depth": 6 if by_depth else None,
        "num_leaves": None if has_depth or by_depth else 31,
    }


def _sampling(params: Params) -> Params:
    method = params["sampling_method"]
    if method == "goss":
        share = params["top_rate"] + params["other_rate"]
        if share > 1:
            raise ValueError(f"top_rate + other_rate must be at most 1; got {share:g}")
        if not is_auto(params["subsample"]) and params["subsample"] not in (1, share):
            raise ValueError(
                "subsample cannot be used with sampling_method='goss': set top_rate and other_rate"
            )
        return {"subsample": share}
    return {"sampling_method": "uniform", "subsample": {"mvs": 0.5, "uniform": 0.8}.get(method, 1.0)}


def _linear(problem: Problem) -> Params:
    """Only for the squared error is a full step sure to be safe."""
    return {
        "learning_rate": 1.0 if getattr(problem.objective, "constant_hessian", False) else 0.5,
        "reg_lambda": 0.0 if problem.link == "identity" else 1e-3 * weight_unit(problem.rows.weight),
    }


def _refuse_for_linear(params: Params, problem: Problem) -> None:
    if isinstance(problem.objective, LineSearchObjective) or params["gradient_order"] == 1:
        raise ValueError("booster='linear' needs an objective with a hessian, and gradient_order=2")
    for name in ("monotone_constraints", "max_delta_step"):
        if params[name] is not None and np.any(params[name]):
            raise ValueError(f"{name} cannot be used with booster='linear'")


def _refuse_conflicts(params: Params, problem: Problem) -> None:
    if problem.start is not None and (problem.start.linear is None) == (params["booster"] == "linear"):
        raise ValueError("init_model and booster must both be linear, or both be trees")
    if params["ordered_boosting"]:
        plain = isinstance(problem.objective, RowwiseObjective) and not isinstance(
            problem.objective, LineSearchObjective
        )
        if not plain or params["booster"] != "gbtree" or params["gradient_order"] == 1:
            raise ValueError(
                "ordered_boosting needs booster='gbtree', gradient_order=2, "
                "and a built-in objective of single rows with a hessian"
            )
    if problem.task == "ranking" and "qid" in (problem.dataset.schema.names or ()):
        raise ValueError(
            "a ranker never learns from a column named 'qid': leave it out of X, and give it as qid"
        )
    if problem.dataset.cache is not None:
        refuse_for_parts(params, "with a Dataset of batches")
    if params["booster"] == "linear":
        _refuse_for_linear(params, problem)
    by_node = params["tree_method"] == "exact" or (
        params["tree_method"] == "approx" and params["proposal"] == "local"
    )
    if params["grow_policy"] == "symmetric" and by_node:
        raise ValueError(
            "grow_policy='symmetric' needs the same candidates in every node: "
            "use tree_method='hist', or 'approx' with proposal='global'"
        )
    directions = monotone_directions(params["monotone_constraints"], problem.dataset.schema)
    if directions and problem.start is not None:
        check_monotone(problem.start, directions)
    if problem.link == "softmax" and directions:
        raise ValueError(
            "monotone_constraints cannot hold for more than two classes, whose probabilities add up to 1"
        )


def _searching(problem: Problem, rows: int) -> Params:
    """For a fit that finds its own number of rounds."""
    large = rows > _MANY_ROWS
    return {
        "n_estimators": MOST_ROUNDS,
        "learning_rate": float(np.clip(0.04 * (rows / 5000) ** 0.2, 0.04, 0.15)),
        "early_stopping_rounds": 40,
        "validation_fraction": min(0.05, 100_000 / rows) if large else 0.2,
        "colsample_bynode": 0.5 if len(problem.dataset.schema) > 3 else 1.0,
    }


def _choose_max_delta_step(params: Params, problem: Problem) -> float:
    """A Newton step overshoots where the hessian is far smaller than at the optimum, as it is for a rare class."""
    if params["booster"] == "linear":
        return 0.0
    if problem.link in ("logit", "softmax"):
        return max(_MIN_LOGIT_STEP_LIMIT, _MAX_SHRUNK_LOGIT_STEP / float(params["learning_rate"]))
    return 2.0 if problem.link in ("log", "half_logit") else 0.0


def fix_rounds(params: Params, rounds: int) -> Params:
    return params | {"n_estimators": rounds, "early_stopping_rounds": None}


def get_stopping_rule(user_params: Params, params: Params, problem: Problem) -> StoppingRule | None:
    """A value of early_stopping_rounds that the user gave has no tolerance."""
    if params["early_stopping_rounds"] is None:
        return None
    is_classification = problem.task == "classification"
    tolerance = _REGRESSION_TOLERANCE
    if is_classification and problem.groups.weights_are_counts:
        tolerance = _CLASSIFICATION_TOLERANCE
    elif is_classification:
        tolerance = max(_CLASSIFICATION_TOLERANCE, _SMALL_TABLE_TOLERANCE / problem.size[0])
    return StoppingRule(
        params["early_stopping_rounds"],
        tolerance if is_auto(user_params["early_stopping_rounds"]) else 0.0,
        bounds_loss=is_classification and is_auto(user_params["n_estimators"]),
    )


def resolve(params: Params, problem: Problem) -> Params:
    """With automatic rounds, n_estimators is the most that the search for them may take."""
    rows, unit = problem.size[0], problem.size[1] * problem.objective.hessian_unit
    chosen = {
        "learning_rate": 0.1,
        "early_stopping_rounds": None,
        "validation_fraction": 0.15,
        "min_child_samples": 1 if problem.groups.weights_are_counts else max(1, min(20, rows // 100)),
        "min_child_weight": 1e-3 * unit,
        "reg_lambda": unit,
        "huber_delta": getattr(problem.objective, "reach", None) or "auto",
        "colsample_bynode": 1.0,
        "multi_strategy": "per_output",
        **_shape(params),
        **_sampling(params),
        **(_searching(problem, rows) if is_auto(params["n_estimators"]) else {}),
        **(_linear(problem) if params["booster"] == "linear" else {}),
    }
    resolved = {name: chosen.get(name, value) if is_auto(value) else value for name, value in params.items()}
    if is_auto(params["max_delta_step"]):
        resolved["max_delta_step"] = _choose_max_delta_step(resolved, problem)
    _refuse_conflicts(resolved, problem)
    return resolved


def pilot(params: Params, problem: Problem) -> Params:
    """A short, coarse fit with a resolved fit's rules."""
    coarse = {
        "booster": "gbtree",
        "ordered_boosting": False,
        "grow_policy": "leafwise",
        "num_leaves": 24,
        "max_depth": None,
    }
    return (
        params
        | coarse
        | {"n_estimators": 80, "learning_rate": 0.15, "early_stopping_rounds": 10, "colsample_bynode": 0.5}
    )


def _styles(problem: Problem, base: Params, has_direct_splits: bool) -> list[Params]:
    """Middling trees, deep ones, and symmetric ones of two depths, which are smoother and need a higher rate."""
    rate, unit, rows = base["learning_rate"], base["reg_lambda"], problem.size[0]
    shared = (
        problem.link == "softmax"
    )  # several targets may differ in scale, and so cannot share their splits
    few = len(problem.dataset.schema) <= 3
    # A quantile of a leaf's residuals resists outliers only if the leaf has several rows.
    is_robust = isinstance(problem.objective, LineSearchObjective)
    symmetric = {
        "grow_policy": "symmetric",
        "multi_strategy": "vector" if shared else "per_output",
        "min_child_samples": base["min_child_samples"] if is_robust else 1,
    }
    symmetric["learning_rate"] = rate * (3 if shared else 1.5)
    drawn = {"sampling_method": "mvs", "subsample": max(0.1, min(0.5, 500_000 / rows))}
    styles: list[Params] = [
        {**drawn, "num_leaves": 32, "colsample_bynode": 0.7, "learning_rate": 1.3 * rate},
        {
            **drawn,
            "num_leaves": 128,
            "colsample_bynode": 0.3,
            "min_child_samples": min(10 if is_robust else 4, base["min_child_samples"]),
        },
        {**symmetric, **drawn, "max_depth": 6, "colsample_bynode": 0.5},
        {
            **symmetric,
            "sampling_method": "uniform",
            "subsample": 0.7,
            "max_depth": 4,
            "colsample_bynode": 0.3,
            "reg_lambda": 5 * unit,
        },
    ]
    if rows > _MANY_ROWS:
        styles = [
            styles[1] | {"colsample_bynode": 0.6, "min_child_samples": 20},
            styles[2] | {"max_depth": 8, "learning_rate": rate * (2 if shared else 1)},
        ]
    if has_direct_splits:
        # A split on a high-cardinality column needs every row of each category, so this one does not sample.
        min_child_samples = min(8, base["min_child_samples"])
        styles.append({"num_leaves": 16, "min_child_samples": min_child_samples, "colsample_bynode": 1.0})
    return [style | {"colsample_bynode": 1.0} if few else style for style in styles]


def at_pace(params: Params, given: Params, rounds: int) -> Params:
    """Where a first model took many `rounds`, there is much signal, and a higher rate loses little."""
    if not is_auto(given["learning_rate"]):
        return params
    return params | {
        "learning_rate": min(0.5, params["learning_rate"] * float(np.clip((rounds / 200) ** 0.5, 0.7, 2)))
    }


def candidates(given: Params, problem: Problem, has_direct_splits: bool) -> list[Params]:
    """Unlike ways to fill in what was left open. A shape that is given in part is left alone."""
    base = resolve(given, problem)
    if given["booster"] != "gbtree":
        return [base]
    shape = ("grow_policy", "num_leaves", "max_depth")
    open_names = {name for name in given if is_auto(given[name])}
    if not open_names.issuperset(shape) or given["tree_method"] != "hist":
        open_names -= set(shape)
    # A sample of an aggregated table would have a group's total for one class without those for the others.
    if given["sampling_method"] == "goss" or "subsample" not in open_names or problem.groups.is_aggregated:
        open_names -= {"subsample", "sampling_method"}
    styles = [
        {name: style[name] for name in style if name in open_names}
        for style in _styles(problem, base, has_direct_splits)
    ]
    return [resolve(given | style, problem) for i, style in enumerate(styles) if style not in styles[:i]]
