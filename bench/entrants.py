"""Each library's estimator for the same settings, or None where it cannot grow that kind of tree."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import bonsai
import catboost
import hessboost.sklearn
import lightgbm
import pandas as pd
import scipy.sparse
import sklearn.ensemble
import xgboost
from tables import Split

import fastboost

THREADS = 2
MIN_ROWS = 20
MIN_HESSIAN = 1e-3


@dataclass(frozen=True)
class Settings:
    """Always at a rate of 0.1, with 255 bins and an L2 penalty of 1."""

    leaves: int | None = None
    depth: int | None = None
    rounds: int = 100
    symmetric: bool = False
    method: str = "hist"
    vector: bool = False
    ours: dict[str, Any] = field(default_factory=dict)

    @property
    def plain(self) -> bool:
        return self.method == "hist" and not self.symmetric and not self.vector

    @property
    def most_leaves(self) -> int:
        return self.leaves or 2 ** (self.depth or 0)


def _categories(split: Split) -> list[str]:
    return list(split.X.select_dtypes("category")) if isinstance(split.X, pd.DataFrame) else []


def _pick(split: Split, regressor: Any, classifier: Any) -> Any:
    return regressor if split.task == "regression" else classifier


def _fastboost(split: Split, settings: Settings) -> Any:
    return _pick(split, fastboost.FastBoostRegressor, fastboost.FastBoostClassifier)(
        n_estimators=settings.rounds,
        learning_rate=0.1,
        grow_policy="symmetric" if settings.symmetric else "leafwise" if settings.leaves else "depthwise",
        num_leaves=settings.leaves,
        max_depth=settings.depth,
        tree_method=settings.method,
        multi_strategy="vector" if settings.vector else "per_output",
        categorical_method="partition",
        min_child_samples=MIN_ROWS,
        min_child_weight=MIN_HESSIAN,
        reg_lambda=1.0,
        n_jobs=THREADS,
        verbose=False,
    ).set_params(**settings.ours)


def _lightgbm(split: Split, settings: Settings, **more: Any) -> Any:
    if not settings.plain:
        return None
    return _pick(split, lightgbm.LGBMRegressor, lightgbm.LGBMClassifier)(
        n_estimators=settings.rounds,
        learning_rate=0.1,
        num_leaves=settings.most_leaves,
        max_depth=settings.depth or -1,
        min_child_samples=MIN_ROWS,
        min_child_weight=MIN_HESSIAN,
        reg_lambda=1.0,
        n_jobs=THREADS,
        verbose=-1,
        **more,
    )


def _xgboost_params(settings: Settings) -> dict[str, Any]:
    return {
        "n_estimators": settings.rounds,
        "learning_rate": 0.1,
        "grow_policy": "lossguide" if settings.leaves else "depthwise",
        "max_leaves": settings.leaves or 0,
        "max_depth": settings.depth or 0,
        "tree_method": settings.method,
        "multi_strategy": "multi_output_tree" if settings.vector else "one_output_per_tree",
        "max_bin": 255,
        "min_child_weight": MIN_HESSIAN,
        "reg_lambda": 1.0,
        "n_jobs": THREADS,
    }


def _xgboost(split: Split, settings: Settings) -> Any:
    make = _pick(split, xgboost.XGBRegressor, xgboost.XGBClassifier)
    return None if settings.symmetric else make(enable_categorical=True, **_xgboost_params(settings))


def _hessboost(split: Split, settings: Settings) -> Any:
    make = _pick(split, hessboost.sklearn.HessboostRegressor, hessboost.sklearn.HessboostClassifier)
    return None if settings.symmetric else make(**_xgboost_params(settings))


def _catboost(split: Split, settings: Settings) -> Any:
    if settings.method != "hist" or settings.vector or _categories(split):
        return None
    shape: dict[str, Any] = {"depth": settings.depth or 16}
    if not settings.symmetric:
        shape |= {
            "grow_policy": "Lossguide" if settings.leaves else "Depthwise",
            "min_data_in_leaf": MIN_ROWS,
        }
    return _pick(split, catboost.CatBoostRegressor, catboost.CatBoostClassifier)(
        iterations=settings.rounds,
        learning_rate=0.1,
        max_leaves=settings.leaves,
        border_count=254,
        l2_leaf_reg=1.0,
        bootstrap_type="No",
        boosting_type="Plain",
        leaf_estimation_iterations=1,
        random_strength=0,
        thread_count=THREADS,
        verbose=False,
        allow_writing_files=False,
        **shape,
    )


def _sklearn(split: Split, settings: Settings) -> Any:
    if not settings.plain or scipy.sparse.issparse(split.X) or _categories(split):
        return None
    return _pick(
        split, sklearn.ensemble.HistGradientBoostingRegressor, sklearn.ensemble.HistGradientBoostingClassifier
    )(
        max_iter=settings.rounds,
        learning_rate=0.1,
        max_leaf_nodes=settings.leaves,
        max_depth=settings.depth,
        min_samples_leaf=MIN_ROWS,
        l2_regularization=1.0,
        early_stopping=False,
    )


def _bonsai(split: Split, settings: Settings) -> Any:
    if settings.method != "hist" or settings.vector or scipy.sparse.issparse(split.X) or _categories(split):
        return None
    return _pick(split, bonsai.BonsaiRegressor, bonsai.BonsaiClassifier)(
        n_iters=settings.rounds,
        learning_rate=0.1,
        grower="levelwise" if settings.symmetric else "leafwise" if settings.leaves else "depthwise",
        max_leaves=settings.most_leaves,
        max_depth=settings.depth or 64,
        n_threads=THREADS,
        params={"tree.min_child_hess": MIN_HESSIAN, "tree.min_data_in_leaf": MIN_ROWS},
    )


ENTRANTS: dict[str, Callable[[Split, Settings], Any]] = {
    "fastboost": _fastboost,
    "lightgbm": _lightgbm,
    "lightgbm-quantized": lambda split, settings: _lightgbm(split, settings, use_quantized_grad=True),
    "xgboost": _xgboost,
    "catboost": _catboost,
    "sklearn": _sklearn,
    "bonsai": _bonsai,
    "hessboost": _hessboost,
}
