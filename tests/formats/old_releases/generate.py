"""Saves small models and their predictions with an old release of LightGBM or XGBoost, on Python 3.7 or later.

Run `python generate.py lightgbm` or `python generate.py xgboost` with that release installed. Each model goes to
`<library>-<release>-<name>.model`, and its predictions for the first rows go to `expected.json`.
"""

import json
import sys
from pathlib import Path

import numpy as np

DIRECTORY = Path(__file__).parent
STORED_ROW_COUNT = 24


def make_data():
    rng = np.random.RandomState(0)  # its stream is the same in every release of NumPy
    X = np.c_[rng.normal(size=(300, 2)).round(2), rng.randint(0, 6, 300)]
    y = X[:, 0] - X[:, 1] + X[:, 2] % 3 + 2 * rng.normal(size=300)
    X[::5, 0] = np.nan
    return X, y


def generate_lightgbm_models(X, y):
    import lightgbm

    forest = {"boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1, "feature_fraction": 0.8}
    shared_params = {"num_leaves": 4, "min_data_per_group": 5, "num_threads": 1, "verbose": -1}
    configurations = {
        "2.0.10": {"regression": (y, {}), "xentropy": (y > 1, {"objective": "xentropy"})},
        "2.1.2": {
            "forest": (y > 1, {"objective": "binary", **forest}),
            "multiclass": (np.digitize(y, [0, 2]), {"objective": "multiclass", "num_class": 3}),
            "quantile": (y, {"objective": "quantile", "alpha": 0.8}),
        },
        "2.2.3": {
            "forest": (y > 1, {"objective": "binary", **forest}),
            "xentlambda": (y > 1, {"objective": "xentlambda"}),
        },
    }
    for name, (target, params) in configurations[lightgbm.__version__].items():
        dataset = lightgbm.Dataset(X, target.astype(float))
        booster = lightgbm.train({**shared_params, **params}, dataset, 2, categorical_feature=[2])
        path = DIRECTORY / f"lightgbm-{lightgbm.__version__}-{name}.model"
        booster.save_model(str(path))
        yield path, booster.predict(X)


def generate_xgboost_models(X, y):
    import xgboost

    def save_model(model, name):
        path = DIRECTORY / f"xgboost-{xgboost.__version__}-{name}.model"
        model.save_model(str(path.with_suffix(".json")))
        path.with_suffix(".json").rename(path)
        return path

    shared_params = {"max_depth": 1, "learning_rate": 1, "nthread": 1}
    for name, estimator_class, target, params in [
        ("stopped-regressor", xgboost.XGBRegressor, y, {}),
        ("stopped-classifier", xgboost.XGBClassifier, np.digitize(y, [0, 2]), {}),
        ("logistic-regressor", xgboost.XGBRegressor, y > 1, {"objective": "binary:logistic"}),
    ]:
        model = estimator_class(num_parallel_tree=2, subsample=0.5, **shared_params, **params)
        validation = {"eval_set": [(X[200:], target[200:])], "early_stopping_rounds": 1, "verbose": False}
        model.fit(X[:200], target[:200], **validation)
        yield save_model(model, name), getattr(model, "predict_proba", model.predict)(X)

    if xgboost.__version__ == "1.2.1":
        name = "logitraw"
        matrix = xgboost.DMatrix(X, y > 1)
        params = {"objective": "binary:logitraw", "base_score": 0.2}
    else:
        name = "categorical"
        matrix = xgboost.DMatrix(X, X[:, 2], feature_types=["q", "q", "c"], enable_categorical=True)
        params = {}
    booster = xgboost.train({**shared_params, **params}, matrix, 2)
    yield save_model(booster, name), booster.predict(matrix)


def main():
    expected_path = DIRECTORY / "expected.json"
    expected = json.loads(expected_path.read_text()) if expected_path.exists() else {}
    generate_models = {"lightgbm": generate_lightgbm_models, "xgboost": generate_xgboost_models}[sys.argv[1]]
    X, y = make_data()
    expected["X"] = X[:STORED_ROW_COUNT].tolist()
    for path, predictions in generate_models(X, y):
        expected[path.name] = predictions[:STORED_ROW_COUNT].astype(float).round(7).tolist()
    expected_path.write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
