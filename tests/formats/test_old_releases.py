"""Imports models that old releases of LightGBM and XGBoost saved. old_releases/generate.py created them."""

import json
from pathlib import Path

import numpy as np
import pytest
from peers import close, output

import fastboost as fb

DIRECTORY = Path(__file__).parent / "old_releases"
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text())
X = np.array(EXPECTED.pop("X"))


def read_lightgbm_model(name):
    return (DIRECTORY / f"lightgbm-{name}.model").read_text()


@pytest.mark.parametrize("file_name", EXPECTED)
def test_import_matches_predictions_of_saving_release(file_name):
    import_model = fb.from_lightgbm if file_name.startswith("lightgbm") else fb.from_xgboost
    close(output(import_model(DIRECTORY / file_name), X), EXPECTED[file_name])


@pytest.mark.parametrize("release", ["1.2.1", "1.5.2"])
def test_xgboost_wrapper_class_selects_estimator(release):
    model = fb.from_xgboost(DIRECTORY / f"xgboost-{release}-logistic-regressor.model")
    assert isinstance(model, fb.FastBoostRegressor)


@pytest.mark.parametrize("release", ["1.2.1", "1.5.2"])
@pytest.mark.parametrize("task", ["regressor", "classifier"])
def test_xgboost_parallel_trees_count_as_one_iteration(release, task):
    path = DIRECTORY / f"xgboost-{release}-stopped-{task}.model"
    best_iteration = int(json.loads(path.read_text())["learner"]["attributes"]["best_iteration"])
    assert fb.from_xgboost(path).best_iteration_ == best_iteration + 1
    assert fb.from_xgboost(path, best_iteration=False).best_iteration_ == best_iteration + 2


def test_xgboost_best_iteration_without_tree_count_raises(tmp_path):
    document = json.loads((DIRECTORY / "xgboost-1.2.1-stopped-regressor.model").read_text())
    del document["learner"]["attributes"]["scikit_learn"]
    path = tmp_path / "booster.json"
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="best_iteration=False"):
        fb.from_xgboost(path, best_iteration=True)


def test_lightgbm_unrecorded_quantile_is_not_assumed():
    assert fb.from_lightgbm(read_lightgbm_model("2.1.2-quantile")).objective == "custom"


@pytest.mark.parametrize("name", ["2.0.10-regression", "2.1.2-multiclass"])
def test_lightgbm_truncated_file_raises(name):
    with pytest.raises(ValueError, match="its end is missing"):
        fb.from_lightgbm(read_lightgbm_model(name).partition("Tree=1")[0])


def test_lightgbm_forest_with_ambiguous_leaves_raises():
    text = read_lightgbm_model("2.1.2-forest").replace("\nfeature imp", "\nend of trees\n\nfeature imp")
    with pytest.raises(ValueError, match=r"random forest from LightGBM 2\.2"):
        fb.from_lightgbm(text)


def test_lightgbm_format_before_2_0_7_raises():
    text = read_lightgbm_model("2.0.10-regression").replace("leaf_value=", "leaf_parent=0 1 2 2\nleaf_value=")
    with pytest.raises(ValueError, match=r"before 2\.0\.7"):
        fb.from_lightgbm(text)
