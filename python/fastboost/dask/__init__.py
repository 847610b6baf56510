"""Training and prediction on a Dask cluster. It needs the `dask` extra."""

from fastboost.extras import require

require("distributed", "dask")
require("pandas", "dask")

from fastboost.dask.estimators import (  # noqa: E402
    DaskFastBoostClassifier,
    DaskFastBoostRanker,
    DaskFastBoostRegressor,
)

__all__ = ["DaskFastBoostClassifier", "DaskFastBoostRanker", "DaskFastBoostRegressor"]
