"""Data, and ways into the engine, that many tests share."""

from dataclasses import asdict

import numpy as np
from hypothesis import strategies as st
from reference.tree import Settings

import fastboost as fb
from fastboost import _core

SEEDS = st.integers(0, 2**32 - 1)


def slope(rows=400, features=3, seed=0, noise=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    return X, 2 * X[:, 0] - X[:, 1] + noise * rng.normal(size=rows)


def varied_table(rows, features, seed, most_values=12):
    """Columns of few values: some mostly zero, some with missing values, some both."""
    rng = np.random.default_rng(seed)
    X = np.empty((rows, features))
    for column in X.T:
        column[:] = rng.integers(-3, rng.integers(-2, most_values - 2), rows) / 2
        column[rng.random(rows) < rng.choice([0, 0, 0.6, 0.95])] = 0
        column[rng.random(rows) < rng.choice([0, 0, 0.2, 0.7])] = np.nan
    return X


def summable(rows, outputs, seed):
    """Gradients and hessians that add up exactly, so that ties are ties on both sides of a comparison."""
    rng = np.random.default_rng(seed)
    return rng.integers(-200, 200, (rows, outputs)) / 64, rng.integers(1, 32, (rows, outputs)) / 16


@st.composite
def tree_settings(draw, policies=("leafwise", "depthwise", "symmetric"), **fixed):
    policy = draw(st.sampled_from(policies))
    chosen = {
        "grow_policy": policy,
        "num_leaves": None if policy == "symmetric" else draw(st.sampled_from([None, 2, 5, 8])),
        "max_depth": draw(st.integers(2, 4)),
        "min_child_samples": draw(st.sampled_from([1, 3, 8])),
        "min_child_weight": draw(st.sampled_from([0, 0.5, 4])),
        "min_split_gain": draw(st.sampled_from([0, 0, 1.3, 6.1])),
        "reg_lambda": draw(st.sampled_from([0, 1, 4.5])),
        "reg_alpha": draw(st.sampled_from([0, 0, 1.5])),
        "max_delta_step": draw(st.sampled_from([0, 0, 0.75])),
    }
    return Settings(**{**chosen, **fixed})


def booster(settings, **params):
    return fb.FastBoostRegressor(**{"categorical_method": "one_hot", **asdict(settings), **params})


def one_tree(X, gradient, hessian, settings, **params):
    """A model of one tree, fitted to these gradients, that predicts its leaves' values."""
    shape = gradient.shape if gradient.shape[1] > 1 else len(gradient)
    return booster(
        settings,
        objective=lambda y, score: (gradient.reshape(shape), hessian.reshape(shape)),
        n_estimators=1,
        learning_rate=1.0,
        multi_strategy="vector",
        **params,
    ).fit(X, np.zeros(shape))


def trees_of(model):
    return [model.model_.ensemble[t] for t in range(len(model.model_.ensemble))]


def same_trees(a, b):
    """Whether two models are identical to the last bit."""
    first, second = a.model_.to_parts()[1], b.model_.to_parts()[1]
    return all(np.array_equal(first[name], second[name]) for name in first)


def binned(X, max_bin=255, bundle=True, max_conflict_rate=0.0):
    return _core.BinnedData(X, [0] * X.shape[1], max_bin, bundle, max_conflict_rate, 1, _core.Team(1))


def explained(y, prediction):
    return 1 - np.mean((y - prediction) ** 2) / np.var(y)
