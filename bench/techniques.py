"""What each technique buys alone: our time without it, over our time with it."""

from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import tables
from entrants import ENTRANTS, Settings
from measure import best_seconds

from fastboost import _core


def fit_seconds(split: tables.Split, settings: Settings, **params) -> float:
    model = ENTRANTS["fastboost"](split, settings).set_params(**params)
    return best_seconds(lambda: model.fit(split.X, split.y))


def report(name: str, without: float, with_it: float) -> None:
    print(f"{name:64}{without:8.3f} s ->{with_it:8.3f} s{without / with_it:7.1f}x", flush=True)


def every_cell_stored(split: tables.Split) -> tables.Split:
    """The same table with a value of its own in every zero, which leaves the engine nothing to skip."""
    X = split.X.toarray()
    return replace(split, X=np.where(X == 0, -np.random.default_rng(0).integers(1, 4, X.shape, np.int8), X))


def main() -> None:
    leaves = Settings(31)
    dense = tables.dense(1_000_000, 28)
    plain = fit_seconds(dense, leaves)
    with mock.patch.object(_core, "TreeLearner", partial(_core.TreeLearner, subtract=False)):
        report("subtraction, 1M x 28", fit_seconds(dense, leaves), plain)
    report("GOSS, 1M x 28", plain, fit_seconds(dense, leaves, sampling_method="goss"))
    report("MVS at 0.2, 1M x 28", plain, fit_seconds(dense, leaves, sampling_method="mvs", subsample=0.2))
    report("uniform at 0.5, 1M x 28", plain, fit_seconds(dense, leaves, subsample=0.5))

    one_hot = tables.one_hot(1_000_000)
    report(
        "bundles over row lists, 1M one-hot",
        fit_seconds(one_hot, leaves, bundle_features=False),
        fit_seconds(one_hot, leaves),
    )
    small = tables.one_hot(50_000)
    report(
        "bundles over a dense scan, 50k one-hot",
        fit_seconds(every_cell_stored(small), leaves, bundle_features=False),
        fit_seconds(small, leaves),
    )
    few = replace(dense, X=np.digitize(dense.X, [-0.7, 0, 0.7]).astype(np.float32))
    report(
        "joint bins, 1M x 28 of four values",
        fit_seconds(few, leaves, bundle_features=False),
        fit_seconds(few, leaves),
    )

    tiny, exact = tables.one_hot(10_000), Settings(depth=6, rounds=10, method="exact")
    report(
        "sparsity-aware exact search, 10k one-hot",
        fit_seconds(every_cell_stored(tiny), exact),
        fit_seconds(tiny, exact),
    )


if __name__ == "__main__":
    main()
