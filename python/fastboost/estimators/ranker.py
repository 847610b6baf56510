"""Learning to rank."""

from dataclasses import dataclass, replace
from typing import Any

from fastboost.arrays import Array, Floats, Params
from fastboost.data.containers import get_named_columns, materialize
from fastboost.data.rows import Rows, read_rows, weighted_rows
from fastboost.data.targets import finite_floats, one_column
from fastboost.estimators.base import public_estimator, uses_one_model
from fastboost.estimators.boosters import Booster
from fastboost.estimators.tasks import Targets
from fastboost.metrics import ndcg
from fastboost.objectives import Objective
from fastboost.objectives.ranking import PairwiseObjective
from fastboost.params import RankerParams


def split_qid(X: Any, qid: Any) -> tuple[Any, Any]:
    """A column named "qid" is never a feature, and serves if no other qid is given."""
    X = materialize(X)
    columns = get_named_columns(X, "X")
    if columns is not None and "qid" in columns:
        features = {name: values for name, values in columns.items() if name != "qid"}
        return features, columns["qid"] if qid is None else qid
    if not hasattr(X, "columns"):
        return X, qid
    from fastboost.data.frames import as_frame

    frame = as_frame(X)
    if frame is None or "qid" not in frame.columns:
        return X, qid
    return frame.drop("qid").to_native(), frame["qid"].to_native() if qid is None else qid


def _relevances(rows: Rows, suffix: str) -> Rows:
    if rows.qid is None:
        raise ValueError(
            f"a ranker needs qid{suffix}, or a column named 'qid' in X{suffix}. A Dataset needs its own qid="
        )
    return replace(rows, y=finite_floats(one_column(rows.y, f"y{suffix}"), f"y{suffix}"))


@public_estimator
@dataclass(kw_only=True, eq=False, repr=False)
class FastBoostRanker(RankerParams, Booster):
    """Gradient-boosted trees that order the rows of each query by their relevance `y`.

    `qid` is of any type, and in any order. It can also be a column of X, which is how it reaches `fit` and
    `score` through scikit-learn's cross-validation without metadata routing.
    """

    _task = "ranking"
    __metadata_request__fit = {"qid": True}  # noqa: RUF012
    __metadata_request__score = {"qid": True}  # noqa: RUF012

    def _split_qid(self, X: Any, qid: Any) -> tuple[Any, Any]:
        return split_qid(X, qid)

    def _read_targets(self, rows: Rows, params: Params, earlier: Any) -> Targets:
        return Targets(_relevances(rows, ""), 1)

    def _read_validation(self, rows: Rows, targets: Targets) -> Rows:
        return _relevances(rows, "_val")

    def _named_objective(self, params: Params, targets: Targets) -> Objective:
        assert targets.rows.qid is not None
        objective = PairwiseObjective(
            targets.rows.qid,
            targets.rows.y,
            params["truncation_level"] if params["objective"] == "lambdarank" else 0,
        )
        if not any(targets.rows.spread.peers.gather(objective.has_pairs)):
            raise ValueError("no query in qid has two rows of different relevance in y")
        return objective

    def _links(self, targets: Targets) -> tuple[str, ...]:
        return ("identity",)

    def _decide(self, scores: Floats) -> Array:
        return scores[:, 0]

    @uses_one_model
    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, qid: Any = None, offset: Any = None
    ) -> float:
        """NDCG@10, averaged over the queries that have a relevant row."""
        X = materialize(X)
        qid = split_qid(X, qid)[1]
        scores = self._scores(X, offset)
        rows = _relevances(read_rows(X, len(scores), y, sample_weight, None, qid), "")
        kept = weighted_rows(rows)
        return (
            ndcg(rows, 10)(scores)
            if kept is None
            else ndcg(rows.take(kept, features=False), 10)(scores[kept])
        )
