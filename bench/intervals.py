"""The coverage of 90% intervals on the larger regression tables: python bench/intervals.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
import tables

import fastboost


def main() -> None:
    folder = Path(sys.argv[1])
    for name, about in tables.manifest(folder).items():
        if about["task"] != "regression" or about["rows"] < 20_000:
            continue
        split = tables.real(folder, name, most_rows=60_000)
        half = len(split.y_test) // 2
        model = (
            fastboost.FastBoostRegressor()
            .fit(split.X, split.y)
            .calibrate(split.X_test[:half], split.y_test[:half])
        )
        lower, upper = model.predict_interval(split.X_test[half:]).T
        covered = (lower <= split.y_test[half:]) & (split.y_test[half:] <= upper)
        narrow, wide = np.quantile(upper - lower, [0.1, 0.9])
        print(
            f"{name:16} covers {covered.mean():.3f}; widths from {narrow:.3g} to {wide:.3g} (deciles 1 and 9)",
            flush=True,
        )


if __name__ == "__main__":
    main()
