"""Converts a 1M x 30 frame, ten of whose columns are strings, to what each library's binning starts from."""

import catboost
import lightgbm.basic
import numpy as np
import pandas as pd
import polars as pl
import xgboost.data
from entrants import THREADS
from measure import best_seconds

import fastboost

ROWS = 1_000_000


def main() -> None:
    rng = np.random.default_rng(0)
    numbers = {f"x{j}": rng.normal(size=ROWS) if j < 15 else rng.integers(1000, size=ROWS) for j in range(20)}
    words = {
        f"s{j}": np.array([f"level {i}" for i in range(levels)], object)[rng.integers(levels, size=ROWS)]
        for j, levels in enumerate(np.geomspace(3, 3000, 10).astype(int))
    }
    frame, y = pd.DataFrame(numbers | words), rng.normal(size=ROWS)
    polars = pl.from_pandas(frame)

    def coded() -> pd.DataFrame:
        """LightGBM and XGBoost take no strings."""
        return frame.astype(dict.fromkeys(words, "category"))

    contenders = {
        "fastboost, pandas": lambda: fastboost.Dataset(frame, y, n_jobs=THREADS),
        "fastboost, Polars": lambda: fastboost.Dataset(polars, y, n_jobs=THREADS),
        "lightgbm": lambda: lightgbm.basic._data_from_pandas(coded(), "auto", "auto", None),
        "xgboost": lambda: xgboost.data._transform_pandas_df(coded(), enable_categorical=True),
        "catboost": lambda: catboost.Pool(frame, y, cat_features=list(words), thread_count=THREADS),
    }
    for name, convert in contenders.items():
        print(f"{name:20}{best_seconds(convert, 2):8.3f} s", flush=True)


if __name__ == "__main__":
    main()
