"""Gradient boosting."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from fastboost import objectives
from fastboost.arrays import Floats, Matrix, Params
from fastboost.boosting.constraints import drop_constrained_categories
from fastboost.boosting.journal import Journal
from fastboost.boosting.problem import Problem
from fastboost.boosting.rare_categories import drop_uninformative_categories
from fastboost.boosting.stages import SHAPE, fit_booster
from fastboost.checks import checked_params, is_auto, real
from fastboost.data.containers import materialize
from fastboost.data.dataset import Dataset, as_dataset, read_validation
from fastboost.data.matrix import with_absent
from fastboost.data.rows import Rows, read_rows
from fastboost.data.targets import check_offset, class_positions, finite_floats, one_column
from fastboost.estimators.base import check_takes_offset, public_estimator, uses_one_model
from fastboost.estimators.files import load_model
from fastboost.estimators.means import means_for
from fastboost.estimators.tasks import Classifier, Regressor, Targets, TaskEstimator
from fastboost.estimators.uncertainty import fit_conformal, fit_rescaling, spread_inputs
from fastboost.model.compaction import drop_unused_categories
from fastboost.model.links import squeeze
from fastboost.model.model import Model
from fastboost.objectives import BinaryLogLoss, MulticlassLogLoss, Objective
from fastboost.objectives.base import FunctionObjective
from fastboost.params import ClassifierParams, RegressorParams
from fastboost.threads import thread_limit


def _spread_inputs(model: Model, matrix: Matrix, scores: Floats) -> Matrix:
    """The spread is a model of our own, for which absent entries are zero whatever they are for `model`."""
    return with_absent(spread_inputs(model, matrix, scores), 0.0)


def _own_share(rows: Rows, whole: Rows | None) -> Rows:
    """With the targets and weights that the first worker has made of all workers'."""
    y, weight = (None, None) if whole is None else (whole.y, whole.weight)
    return replace(rows, y=rows.spread.scatter(y), weight=rows.spread.scatter(weight))


class Booster(TaskEstimator):
    best_iteration_: int
    """The number of rounds that this fit added to the model."""

    members_: list[Params]
    """The share and the settings of each model in the blend, the largest first. `params_` is the first one's."""

    evals_result_: dict[str, dict[str, list[float]]]
    """{"validation": {metric: its value after each round}}, or empty if no rows were validated on."""

    @abstractmethod
    def _named_objective(self, params: Params, targets: Targets) -> Objective: ...

    @abstractmethod
    def _links(self, targets: Targets) -> tuple[str, ...]:
        """Those that an objective may have, the usual one first."""

    def _split_qid(self, X: Any, qid: Any) -> tuple[Any, Any]:
        return materialize(X), qid

    def _make_objective(self, params: Params, targets: Targets, training_rows: Rows | None) -> Objective:
        """`training_rows` are those of all workers, on rank 0 only."""
        objective = params["objective"]
        if isinstance(objective, str):
            objective = self._named_objective(params, targets)
        elif not isinstance(objective, Objective):
            objective = FunctionObjective(objective)
        if type(objective).adapted is not Objective.adapted:
            adapted = (
                None if training_rows is None else objective.adapted(training_rows.y, training_rows.weight)
            )
            objective = targets.rows.spread.peers.from_first(adapted)
        return cast(Objective, objective)

    def _problem(self, dataset: Dataset, params: Params, earlier: Any = None) -> tuple[Problem, Targets]:
        whole, spread = dataset.rows.whole, dataset.rows.spread
        read = None if whole is None else self._read_targets(whole, params, earlier)
        bare = spread.peers.from_first(read and replace(read, rows=Rows(None, np.empty(0))))
        targets = replace(bare, rows=_own_share(dataset.rows, None if read is None else read.rows))
        objective = self._make_objective(params, targets, None if read is None else read.rows)
        if (
            earlier is None
            and read is not None
            and isinstance(objective, objectives.Tweedie)
            and not read.rows.y.any(axis=0).all()
        ):
            raise ValueError(f"y must not be all zero for {type(objective).__name__.lower()}")
        targets.outputs = objective.outputs(targets.outputs)
        check_offset(dataset.rows.offset, targets.outputs, "offset")
        links = self._links(targets)
        link = objective.link or links[0]
        if link not in links:
            raise ValueError(
                f"objective has the link {link!r}, but for this target it must be one of {links}"
            )
        problem = Problem(
            dataset,
            targets.rows,
            self._task,
            objective,
            link,
            targets.outputs,
            class_weights=targets.class_weights,
        )
        if earlier is not None:
            start = earlier.model_
            if (start.link, len(start.intercept)) != (link, targets.outputs):
                raise ValueError("init_model was fitted with another link or number of outputs")
            if start.needs_offset and dataset.rows.offset is None:
                raise ValueError("init_model was fitted with an offset, so training it further needs one")
            if dataset.rows.offset is not None:
                check_takes_offset(start)
            problem.start = replace(
                start, schema=dataset.schema, needs_offset=dataset.rows.offset is not None
            )
        return problem, targets

    def _earlier(self, init_model: Any) -> Any:
        is_path = isinstance(init_model, str) or hasattr(init_model, "__fspath__")
        earlier = load_model(init_model) if is_path else init_model
        if earlier is not None and not (isinstance(earlier, Booster) and earlier._task == self._task):
            raise TypeError(
                f"init_model must be a fitted {type(self).__name__} or its file; got {type(earlier).__name__}. "
                "Import another library's model with from_lightgbm or from_xgboost first"
            )
        return earlier

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        qid: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset_val: Any = None,
        qid_val: Any = None,
        init_model: Any = None,
    ) -> Self:
        """Trains on X, which is an array, a sparse matrix, a data frame or a `Dataset`.

        `offset` is added to the raw scores. `qid` groups rows, which a hold-out keeps together. The `_val`
        arguments are rows to measure and stop early on. `init_model` is a fitted estimator, or its file, to
        add rounds to; it is left unchanged. A fit that fails leaves this estimator as it was.
        """
        params = checked_params(self)
        earlier = self._earlier(init_model)
        (X, qid), (X_val, qid_val) = self._split_qid(X, qid), self._split_qid(X_val, qid_val)
        dataset = as_dataset(
            X, y, sample_weight, offset, qid, params, None if earlier is None else earlier._model.schema
        )
        validation = read_validation(
            dataset, X_val, y_val, sample_weight_val, offset_val, qid_val, params["n_jobs"]
        )
        self._train(dataset, validation, params, earlier)
        return self

    def _train(
        self,
        dataset: Dataset,
        validation: Rows | None,
        params: Params,
        earlier: Any,
        journal: Journal | None = None,
    ) -> None:
        init_schema = None if earlier is None else earlier._model.schema
        dataset = drop_constrained_categories(dataset, params["monotone_constraints"], known=init_schema)
        if hasattr(earlier, "target_names_") or hasattr(earlier, "offset_names_"):
            dataset = copy.copy(dataset)
            dataset.rows = dataset.rows.align_columns(
                getattr(earlier, "target_names_", None), getattr(earlier, "offset_names_", None)
            )
        problem, targets = self._problem(dataset, params, earlier)
        if validation is not None:
            validation = validation.align_columns(
                dataset.rows.target_names, dataset.rows.offset_names, "_val"
            )
            if (validation.offset is None) != (dataset.rows.offset is None):
                raise ValueError("offset and offset_val must be given together")
            check_offset(validation.offset, targets.outputs, "offset_val")
            whole = validation.whole
            problem.validation = _own_share(
                validation, None if whole is None else self._read_validation(whole, targets)
            )
        if params["booster"] == "linear" and earlier is None:
            problem = drop_uninformative_categories(problem)
        with means_for(problem, params, journal) as means:
            outcome, members = fit_booster(problem, params, means)
        history = {"validation": outcome.history} if outcome.history else {}
        self._become(
            targets,
            model_=drop_unused_categories(outcome.model),
            params_=members[0][1],
            members_=[{"share": share, **{name: own[name] for name in SHAPE}} for share, own in members],
            best_iteration_=outcome.rounds,
            evals_result_=history,
        )

    @property
    def coef_(self) -> Floats:
        """Of booster='linear', shaped as scikit-learn's: each feature's, and then each category's in turn."""
        linear = self._model.linear
        if linear is None:
            raise AttributeError("coef_ and intercept_ need booster='linear'")
        return (
            linear.weights[0]
            if len(linear.weights) == 1 and self._task != "classification"
            else linear.weights
        )

    @property
    def intercept_(self) -> Any:
        return float(self._model.intercept[0]) if self.coef_.ndim == 1 else self._model.intercept


@public_estimator
@dataclass(kw_only=True, eq=False, repr=False)
class FastBoostClassifier(ClassifierParams, Classifier, Booster):
    """Gradient-boosted trees for classes."""

    def _named_objective(self, params: Params, targets: Targets) -> Objective:
        if params["objective"] == "exponential":
            if targets.outputs > 1:
                raise ValueError(f"objective='exponential' needs two classes, but y has {targets.outputs}")
            return objectives.Exponential()
        return BinaryLogLoss() if targets.outputs == 1 else MulticlassLogLoss(targets.outputs)

    def _links(self, targets: Targets) -> tuple[str, ...]:
        return ("logit", "half_logit") if targets.outputs == 1 else ("softmax",)

    @uses_one_model
    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """The scores: of the second class, or of each if there are more than two."""
        return squeeze(self._calibrated(self._scores(X, offset)))

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Rescales the scores so that the probabilities suit these rows, which fit must not have seen.

        It changes `predict`, `predict_proba` and `decision_function`, but not `predict_raw`.
        """
        scores = self._scores(X, offset)
        if scores.shape[1] > 1 and self._model.link != "softmax":
            raise ValueError("calibrate cannot rescale an imported one-against-all model")
        rows = read_rows(X, len(scores), y, sample_weight, None, None)
        rescaling = fit_rescaling(
            scores, class_positions(rows.y, self.classes_, "y"), rows.weight, self._model.link
        )
        self.model_ = replace(self._model, rescaling=rescaling)
        return self


@public_estimator
@dataclass(kw_only=True, eq=False, repr=False)
class FastBoostRegressor(RegressorParams, Regressor, Booster):
    """Gradient-boosted trees for one or several numeric targets."""

    def _named_objective(self, params: Params, targets: Targets) -> Objective:
        makers: dict[str, Callable[[], Objective]] = {
            "squared_error": objectives.SquaredError,
            "absolute_error": objectives.AbsoluteError,
            "huber": lambda: objectives.Huber(
                None if is_auto(params["huber_delta"]) else params["huber_delta"]
            ),
            "quantile": lambda: objectives.Quantile(params["quantile"]),
            "poisson": objectives.Poisson,
            "gamma": objectives.Gamma,
            "tweedie": lambda: objectives.Tweedie(params["tweedie_variance_power"]),
        }
        return makers[params["objective"]]()

    def _links(self, targets: Targets) -> tuple[str, ...]:
        return "identity", "log", "logit", "sorted"

    def calibrate(self, X: Any, y: Any, *, offset: Any = None) -> Self:
        """Prepares `predict_interval` from these rows, which fit must not have seen."""
        model, (matrix, offsets) = self._model, self._encode(X, offset)
        if len(model.intercept) > 1:
            raise ValueError("calibrate needs a model of one target and at most one quantile")
        scores = model.scores(matrix, offsets, thread_limit(self.n_jobs))
        truth = finite_floats(one_column(read_rows(X, len(scores), y, None, None, None).y, "y"), "y")
        learner = FastBoostRegressor(n_jobs=self.n_jobs, verbose=False)
        spread, conformal = fit_conformal(
            _spread_inputs(model, matrix, scores), np.abs(truth - self._decide(scores)), learner
        )
        self.model_ = replace(model, spread=spread, conformal=conformal)
        return self

    @uses_one_model
    def predict_interval(self, X: Any, coverage: float = 0.9, *, offset: Any = None) -> Floats:
        """Rows by (lower, upper). That share of new targets falls within, on average over rows like calibrate's."""
        model, threads = self._model, thread_limit(self.n_jobs)
        real(0, 1, "()").check("coverage", coverage)
        if model.conformal is None or model.spread is None:
            raise ValueError("predict_interval needs calibrate to have been called on held-out rows")
        matrix, offsets = self._encode(X, offset)
        scores = model.scores(matrix, offsets, threads)
        spread = model.conformal.spread(
            model.spread.scores(_spread_inputs(model, matrix, scores), None, threads)
        )
        bounds: Floats = self._decide(scores)[:, None] + model.conformal.reach(coverage) * spread * [-1, 1]
        return np.maximum(bounds, 0) if model.link == "log" else bounds
