"""What is measured on validation rows. Every metric takes the weights into account."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats, Params
from fastboost.checks import is_list
from fastboost.data.rows import Rows
from fastboost.model.links import INVERSE_LINKS, class_probabilities, squeeze
from fastboost.objectives import (
    BinaryLogLoss,
    Gamma,
    MulticlassLogLoss,
    Objective,
    Poisson,
    Quantile,
    Tweedie,
)
from fastboost.objectives.ranking import Queries, gains_of

Measure = Callable[[Floats], float]
"""From the scores of some fixed rows, rows by outputs."""


@dataclass(frozen=True)
class Metric:
    """Wraps your own function for `eval_metric`, where a higher value is better or you want another name.

    The function takes (y, prediction), and `sample_weight` too if the rows have weights. A classifier's `y`
    holds positions in `classes_`, and its prediction the probabilities: of the second class, if there are two.
    """

    function: Callable[..., float]
    name: str | None = None
    greater_is_better: bool = False

    def __call__(self, *args: Any, **kwargs: Any) -> float:
        return self.function(*args, **kwargs)


@dataclass(frozen=True)
class Gauge:
    """A metric that is bound to its rows."""

    name: str
    measure: Measure
    greater_is_better: bool = False


def _mean(values: Array, weight: Floats | None) -> float:
    if values.ndim > 1:
        values = values.mean(axis=1)
    return float(values.sum() / len(values) if weight is None else (values * weight).sum() / weight.sum())


def _mean_loss(objective: Objective, rows: Rows) -> Measure:
    factor = objective.loss_factor / (rows.y.size / len(rows))
    arrange = INVERSE_LINKS["sorted" if objective.link == "sorted" else "identity"]
    return lambda scores: (
        factor * _mean(np.asarray(objective.loss(rows.y, squeeze(arrange(scores)))), rows.weight)
    )


def _of_errors(rows: Rows, link: str, power: int) -> Measure:
    def measure(scores: Floats) -> float:
        errors = squeeze(INVERSE_LINKS[link](scores)) - rows.y
        return (
            _mean(np.abs(errors), rows.weight) if power == 1 else _mean(errors * errors, rows.weight) ** 0.5
        )

    return measure


def _log_loss(rows: Rows, link: str) -> Measure:
    def measure(scores: Floats) -> float:
        objective = BinaryLogLoss() if scores.shape[1] == 1 else MulticlassLogLoss(scores.shape[1])
        return _mean(
            objective.loss(rows.y, squeeze(2 * scores if link == "half_logit" else scores)), rows.weight
        )

    return measure


def _of_objective(objective: Objective, rows: Rows, link: str) -> Measure:
    """The loss of an objective that the model was not trained with."""
    measure = _mean_loss(objective.adapted(rows.y, rows.weight), rows)

    def convert(scores: Floats) -> Floats:
        prediction = INVERSE_LINKS[link](scores)
        return np.log(np.maximum(prediction, 1e-100)) if objective.link == "log" else prediction

    return lambda scores: measure(convert(scores))


def _mean_share(queries: Queries, rows: Rows, best: Floats) -> Callable[[Floats], float]:
    """From what each query achieves to the mean share of its best. A query weighs as its mean row does."""
    counted = best > 0
    if not counted.any():
        raise ValueError("a ranking metric needs a query with a relevant row, where y is above zero")
    weight = (
        None if rows.weight is None else (queries.total(rows.weight[queries.rows]) / queries.sizes)[counted]
    )
    return lambda achieved: _mean(achieved[counted] / best[counted], weight)


def ndcg(rows: Rows, k: int | None) -> Measure:
    """Rows with equal scores share their places."""
    assert rows.qid is not None
    queries, gains = Queries(rows.qid, rows.y), gains_of(rows.y)
    discounts, mean, team = (
        queries.discounts(k),
        _mean_share(queries, rows, queries.best_dcg(gains, k)),
        _core.Team(1),
    )

    def measure(scores: Floats) -> float:
        order = queries.engine.order(scores[:, 0], team)
        starts_tie = (np.diff(scores[order, 0], prepend=np.nan) != 0) | (queries.places == 0)
        tie = np.cumsum(starts_tie) - 1
        return mean(queries.total((np.bincount(tie, gains[order]) / np.bincount(tie))[tie] * discounts))

    return measure


def _mean_average_precision(rows: Rows, k: int | None) -> Measure:
    """Among rows with equal scores, the relevant ones come last."""
    assert rows.qid is not None
    queries, relevant, depth = Queries(rows.qid, rows.y), rows.y > 0, k or len(rows)
    mean, team = (
        _mean_share(queries, rows, np.minimum(queries.total(relevant[queries.rows]), depth)),
        _core.Team(1),
    )

    def measure(scores: Floats) -> float:
        hits = relevant[queries.engine.order(scores[:, 0], team)]
        found = np.cumsum(hits, dtype=np.int64)
        found -= np.repeat((found - hits)[queries.starts], queries.sizes)
        return mean(queries.total((hits & (queries.places < depth)) * found / (queries.places + 1)))

    return measure


def _error(rows: Rows) -> Measure:
    return lambda s: _mean((s[:, 0] > 0 if s.shape[1] == 1 else s.argmax(axis=1)) != rows.y, rows.weight)


def _ranked_weights(score: Floats, positive: Array, weight: Floats | None) -> tuple[Floats, Floats]:
    """The weight of the positives and of the negatives at each distinct score, the highest first."""
    order = np.argsort(-score)
    starts = np.flatnonzero(np.diff(score[order], prepend=np.inf))
    weights = np.ones(len(score)) if weight is None else weight[order]
    hits = weights * positive[order]
    return np.add.reduceat(hits, starts), np.add.reduceat(weights - hits, starts)


def _auc(hits: Floats, misses: Floats) -> float:
    return float((misses * (np.cumsum(hits) - hits / 2)).sum() / (hits.sum() * misses.sum()))


def _average_precision(hits: Floats, misses: Floats) -> float:
    return float((hits * np.cumsum(hits) / np.cumsum(hits + misses)).sum() / hits.sum())


def _of_order(summarise: Callable[[Floats, Floats], float], rows: Rows, link: str) -> Measure:
    """With more than two classes, the mean over each class against the rest."""
    present = np.unique(rows.y)
    if len(present) < 2:
        raise ValueError("this eval_metric needs at least two classes among the validation rows")

    def measure(scores: Floats) -> float:
        if scores.shape[1] == 1:
            return summarise(*_ranked_weights(scores[:, 0], rows.y == 1, rows.weight))
        shares = class_probabilities(link, scores)
        return float(
            np.mean([summarise(*_ranked_weights(shares[:, k], rows.y == k, rows.weight)) for k in present])
        )

    return measure


_DEFAULTS = {"regression": "rmse", "classification": "log_loss", "ranking": "ndcg@10"}
GREATER_IS_BETTER = ("auc", "average_precision", "ndcg", "map")


def _named_gauge(name: str, task: str, rows: Rows, link: str, params: Params) -> Gauge:
    base, at, depth = name.partition("@")
    k = int(depth) if depth.isdecimal() else None
    by_task: dict[str, dict[str, Callable[[], Measure]]] = {
        "regression": {
            "rmse": lambda: _of_errors(rows, link, 2),
            "mae": lambda: _of_errors(rows, link, 1),
            "pinball": lambda: _of_objective(Quantile(params["quantile"]), rows, link),
            "poisson_deviance": lambda: _of_objective(Poisson(), rows, link),
            "gamma_deviance": lambda: _of_objective(Gamma(), rows, link),
            "tweedie_deviance": lambda: _of_objective(Tweedie(params["tweedie_variance_power"]), rows, link),
        },
        "classification": {
            "log_loss": lambda: _log_loss(rows, link),
            "error": lambda: _error(rows),
            "auc": lambda: _of_order(_auc, rows, link),
            "average_precision": lambda: _of_order(_average_precision, rows, link),
        },
        "ranking": {"ndcg": lambda: ndcg(rows, k), "map": lambda: _mean_average_precision(rows, k)},
    }
    if base not in by_task[task] or (at and not (k and task == "ranking")):
        ending = ", with or without '@k'" if task == "ranking" else ""
        raise ValueError(
            f"eval_metric must be a function, or one of {list(by_task[task])}{ending}; got {name!r}"
        )
    if link == "sorted" and base != "pinball":
        raise ValueError(f"eval_metric {name!r} cannot measure several quantiles at once")
    return Gauge(name, by_task[task][base](), base in GREATER_IS_BETTER)


def _check_arguments(function: Callable[..., float], name: str, weights: Params) -> None:
    try:
        inspect.signature(function).bind(None, None, **weights)
    except ValueError:
        pass  # a compiled function may have no signature
    except TypeError as error:
        arguments = ", ".join(["y", "prediction", *weights])
        raise TypeError(f"eval_metric {name} must be a function of ({arguments}): {error}") from None


def _own_gauge(function: Callable[..., float], rows: Rows, link: str) -> Gauge:
    metric = function if isinstance(function, Metric) else Metric(function)
    name = metric.name or getattr(metric.function, "__name__", "metric")
    if metric is not function and name.endswith("_score"):
        raise ValueError(
            f"eval_metric {name} looks like a score, but a plain function is minimised: "
            f"pass fastboost.metrics.Metric({name}, greater_is_better=...)"
        )
    weights = {} if rows.weight is None else {"sample_weight": rows.weight}
    _check_arguments(metric.function, name, weights)
    return Gauge(
        name,
        lambda scores: float(metric(rows.y, squeeze(INVERSE_LINKS[link](scores.copy())), **weights)),
        metric.greater_is_better,
    )


def list_metrics(eval_metric: Any) -> list[Any]:
    if eval_metric is None:
        return []
    return list(eval_metric) if is_list(eval_metric) else [eval_metric]


def has_named_loss(objective: Objective) -> bool:
    return objective.metric is not None and type(objective).loss is not Objective.loss


def make_gauge(metric: Any, params: Params, task: str, objective: Objective, link: str, rows: Rows) -> Gauge:
    """`metric` is a name, a function, or None for the default."""
    if callable(metric):
        return _own_gauge(metric, rows, link)
    if has_named_loss(objective) and metric in (None, objective.metric):
        return Gauge(str(objective.metric), _mean_loss(objective, rows))
    return _named_gauge(_DEFAULTS[task] if metric is None else metric, task, rows, link, params)
