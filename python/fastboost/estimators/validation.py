"""Cross-validation on a table that is binned once."""

import numbers
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, check_cv

from fastboost.arrays import Array, Params
from fastboost.boosting.constraints import drop_constrained_categories
from fastboost.boosting.evaluation import bind_metrics
from fastboost.boosting.problem import Problem
from fastboost.boosting.stages import fit_booster
from fastboost.callbacks import Checkpoint
from fastboost.checks import checked_params, explains_unknown, whole
from fastboost.data.dataset import as_dataset
from fastboost.estimators.boosters import Booster
from fastboost.estimators.means import means_for
from fastboost.estimators.tasks import Targets, compute_class_weights
from fastboost.formats.spellings import OUR_NAMES


def _splitter(cv: Any, problem: Problem, seed: int) -> Any:
    if not isinstance(cv, numbers.Number | None):
        return check_cv(cv)
    whole(2).check("cv", cv)
    kind = (
        GroupKFold
        if problem.rows.qid is not None
        else StratifiedKFold
        if problem.task == "classification"
        else KFold
    )
    return kind(cv, shuffle=True, random_state=seed % 2**32)


def _folds(cv: Any, problem: Problem, seed: int) -> list[tuple[Array, Array]]:
    """For each: a flag on the rows to train on, and the rows to test on."""
    splitter, rows = _splitter(cv, problem, seed), problem.rows
    y = rows.y
    qid = rows.qid
    # The user's indices and splitters count the zero-weight rows too, which borrow a neighbor's target here.
    kept = None if isinstance(cv, numbers.Number) else problem.dataset.kept
    if kept is not None:
        neighbors = np.minimum(np.searchsorted(kept, np.arange(problem.dataset.given_rows)), len(rows) - 1)
        y = y[neighbors]
        qid = None if qid is None else qid[neighbors]
    folds = []
    for train, test in splitter.split(np.empty((len(y), 0)), y, qid):
        flags = np.zeros((2, len(y)), bool)
        flags[0, train] = flags[1, test] = True
        flags = flags if kept is None else flags[:, kept]
        if (flags[0] & flags[1]).any() or not flags.any(axis=1).all():
            raise ValueError("each fold of cv needs rows to train on, and other rows to test on")
        if (
            problem.task == "ranking"
            and rows.qid is not None
            and np.isin(rows.qid[flags[1]], rows.qid[flags[0]]).any()
        ):
            raise ValueError(
                "cv puts rows of one query on both sides of a fold, which inflates a ranking metric: "
                "give a number of folds, or a splitter by groups such as GroupKFold"
            )
        folds.append((flags[0], np.flatnonzero(flags[1])))
    return folds


def _make_fold_problem(
    estimator: Booster, problem: Problem, targets: Targets, params: Params, training_mask: Array
) -> Problem:
    """The other rows' targets are overwritten, so that nothing in the fit can depend on them."""
    training_indices = np.flatnonzero(training_mask)
    y = problem.rows.y.copy(order="K")
    y[~training_mask] = y[training_indices[0]]
    rows = replace(problem.dataset.rows, y=y)
    fold = replace(problem, usable=training_mask)
    if targets.classes is not None:
        fold.class_weights = compute_class_weights(
            targets.classes, rows.take(training_indices, features=False), params
        )
    fold.rows = fold.apply_class_weights(rows)
    fold.objective = estimator._make_objective(params, replace(targets, rows=fold.rows), fold.usable_rows())
    return fold


@partial(explains_unknown, spellings=OUR_NAMES | {"groups": "qid", "nfold": "cv", "folds": "cv"})
def cv(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    cv: Any = 5,
    sample_weight: Any = None,
    offset: Any = None,
    qid: Any = None,
) -> dict[str, Array]:
    """Fits a booster to each fold, and measures it on that fold's test rows, which it never stops early on.

    `cv` is a number of shuffled folds (stratified, or by `qid`), a scikit-learn splitter, or pairs of row
    indices. Returns, for each fold, "test_<metric>" for every `eval_metric`, and "best_iteration".
    """
    if not isinstance(estimator, Booster):
        raise TypeError(
            f"estimator must be a fastboost booster; got {type(estimator).__name__}. "
            "For any other, use sklearn.model_selection.cross_validate"
        )
    params: Params = checked_params(estimator)
    if any(isinstance(own, Checkpoint) for own in params["callbacks"] or ()):
        raise ValueError("callbacks cannot hold a Checkpoint in cv")
    X, qid = estimator._split_qid(X, qid)
    dataset = as_dataset(X, y, sample_weight, offset, qid, params)
    problem, targets = estimator._problem(
        drop_constrained_categories(dataset, params["monotone_constraints"]), params
    )
    problem.dataset.reusable = True
    results: dict[str, list[float]] = {}
    with means_for(problem, params) as means:
        for usable, test in _folds(cv, problem, means.seed):
            means.reporter.stopped = False
            fold = _make_fold_problem(estimator, problem, targets, params, usable)
            outcome, _ = fit_booster(fold, params, means)
            rows = replace(problem.dataset.rows, y=problem.rows.y).take(test)
            scores = outcome.model.scores(rows.matrix, rows.offset, means.team)
            for gauge in bind_metrics(fold, params, rows):
                results.setdefault(f"test_{gauge.name}", []).append(gauge.measure(scores))
            results.setdefault("best_iteration", []).append(outcome.rounds)
    return {name: np.array(values) for name, values in results.items()}
