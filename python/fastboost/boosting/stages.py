"""Decides which stages a booster's fit has: one with a fixed number of iterations, or else a search."""

from dataclasses import replace

from fastboost.arrays import Params
from fastboost.boosting.bias_correction import BiasCorrection
from fastboost.boosting.defaults import fix_rounds, get_stopping_rule, resolve
from fastboost.boosting.design import get_initial_encoding, make_design
from fastboost.boosting.evaluation import check_metrics
from fastboost.boosting.outliers import clip_outliers
from fastboost.boosting.pilots import are_outliers_predictable, choose_encoding
from fastboost.boosting.problem import Means, Problem
from fastboost.boosting.row_groups import find_row_groups
from fastboost.boosting.search import Members, ModelSearch
from fastboost.boosting.second_readings import drop_smooth_categories
from fastboost.boosting.training import Outcome, train
from fastboost.boosting.validation_split import have_varied_targets, make_folds
from fastboost.checks import is_auto
from fastboost.data.targets import has_integer_weights
from fastboost.objectives import SquaredError, Tweedie
from fastboost.objectives.regression import LineSearchObjective

SHAPE = (
    "n_estimators",
    "learning_rate",
    "grow_policy",
    "num_leaves",
    "max_depth",
    "min_child_samples",
    "reg_lambda",
    "subsample",
    "colsample_bynode",
)
_UNVALIDATED_ROUNDS = 100
_MAX_SMALL_UPDATE_ROWS = 200


def _limit_outliers(problem: Problem, params: Params, means: Means) -> Problem:
    """A loss of the mean spends its iterations on an outlier, which validation can neither confirm nor ignore."""
    clipped = (
        clip_outliers(problem)
        if isinstance(problem.objective, SquaredError | Tweedie | LineSearchObjective)
        else None
    )
    if clipped is None:
        return problem
    is_outlier = (clipped != problem.rows.y).reshape(len(clipped), problem.outputs).any(axis=1)
    if params["booster"] != "linear" and are_outliers_predictable(problem, params, means, is_outlier):
        return problem
    return replace(problem, rows=replace(problem.rows, y=clipped))


def _needs_row_groups(problem: Problem, user_params: Params) -> bool:
    """Finding them takes a pass over the features."""
    return (
        is_auto(user_params["n_estimators"])
        or isinstance(user_params["early_stopping_rounds"], int)
        or bool(get_initial_encoding(problem.dataset.schema, user_params).sources)
        or any(problem.rows.spread.peers.gather(has_integer_weights(problem.dataset.rows.weight)))
    )


def _needs_bias_correction(problem: Problem) -> bool:
    """The total of a few new rows must not rescale an init_model that was trained on more."""
    if not isinstance(problem.objective, Tweedie):
        return False
    if problem.start is None or not len(problem.start.ensemble):
        return True
    init_row_count = int(problem.start.ensemble[0].nodes["count"][0])
    if problem.start.schema.source == "xgboost":
        init_row_count = min(init_row_count, _MAX_SMALL_UPDATE_ROWS)  # its counts are sums of hessians
    return problem.size[0] >= init_row_count


def _correct_bias(problem: Problem, outcome: Outcome, means: Means) -> None:
    if _needs_bias_correction(problem):
        scores = outcome.model.scores(problem.rows.matrix, problem.rows.offset, means.team)
        outcome.model.intercept = outcome.model.intercept + BiasCorrection(problem).compute_shift(scores.T)


def _fit_one_model(
    problem: Problem, user_params: Params, params: Params, means: Means
) -> tuple[Outcome, Members]:
    is_search = is_auto(user_params["n_estimators"])
    encoding = get_initial_encoding(problem.dataset.schema, params)
    if is_search or params["categorical_method"] == "target":
        encoding = choose_encoding(problem, params, means, encoding)
    design = make_design(problem, params, encoding, means.seed)
    if problem.validation is None:
        outcome = train(problem, params, means, design)
        _correct_bias(problem, outcome, means)
    else:
        correction = BiasCorrection(problem) if _needs_bias_correction(problem) else None
        outcome = train(
            problem, params, means, design, get_stopping_rule(user_params, params, problem), correction
        )
    return outcome, [(1.0, fix_rounds(params, outcome.rounds) if is_search else params)]


def fit_booster(problem: Problem, user_params: Params, means: Means) -> tuple[Outcome, Members]:
    if user_params["booster"] != "linear":
        problem = drop_smooth_categories(problem)
    if _needs_row_groups(problem, user_params):
        problem = replace(problem, groups=find_row_groups(problem))
    params = resolve(user_params, problem)
    is_search = is_auto(user_params["n_estimators"])
    stops_early = params["early_stopping_rounds"] is not None
    if is_search:
        problem = _limit_outliers(problem, params, means)
        params = resolve(user_params, problem)
    folds = []
    if stops_early and problem.validation is None:
        folds = make_folds(problem, params["validation_fraction"], means.seed, is_search)
    # Nothing shows that a few new rows can improve init_model, so they get one round.
    unvalidated_rounds = 1 if stops_early and problem.start is not None else _UNVALIDATED_ROUNDS
    if folds and is_search and problem.start is None and not have_varied_targets(folds):
        folds = []
        unvalidated_rounds = 1
    if folds and is_search:
        problem.dataset.reusable = True
        encoding = choose_encoding(
            folds[0], params, means, get_initial_encoding(problem.dataset.schema, params)
        )
        outcome, members = ModelSearch(problem, user_params, means, folds, encoding).run()
        _correct_bias(problem, outcome, means)
        return outcome, members
    if folds:
        problem = folds[0]
    elif problem.validation is None:
        if stops_early and not is_search and not is_auto(user_params["validation_fraction"]):
            raise ValueError(
                f"validation_fraction={params['validation_fraction']} selects no rows to stop early on: "
                "increase it, or pass X_val and y_val"
            )
        check_metrics(problem, params)
    if is_search and (problem.validation is None or not stops_early):
        user_params = fix_rounds(user_params, unvalidated_rounds)
        params = resolve(user_params, problem)
    return _fit_one_model(problem, user_params, params, means)
