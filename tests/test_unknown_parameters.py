"""The error for an unknown parameter suggests only an equivalent or the correction of a typo."""

import pytest

import fastboost as fb


def get_error_message(estimator_class, name):
    with pytest.raises(TypeError) as error:
        estimator_class(**{name: 1})
    return str(error.value)


@pytest.mark.parametrize(
    ("estimator_class", "name", "suggestion"),
    [
        (fb.FastBoostRegressor, "learningRate", "'learning_rate'"),
        (fb.FastBoostRegressor, "max_detph", "'max_depth'"),
        (fb.FastBoostRegressor, "num_leave", "'num_leaves'"),
        (fb.FastBoostRegressor, "min_chld_samplles", "'min_child_samples'"),
        (fb.FastBoostRegressor, "sub_feature", "'colsample_bytree'"),
        (fb.FastBoostRegressor, "boosting_type", "'booster'"),
        (fb.FastBoostRegressor, "alpha", "'reg_alpha' or 'quantile' or 'huber_delta'"),
        (fb.FastBoostClassifier, "alpha", "'reg_alpha'"),
        (fb.RandomForestRegressor, "min_data_in_leaf", "'min_samples_leaf'"),
        (fb.RandomForestRegressor, "num_leaves", "'max_leaf_nodes'"),
    ],
)
def test_equivalent_or_typo_is_suggested(estimator_class, name, suggestion):
    assert get_error_message(estimator_class, name) == f"unknown parameter {name!r}: use {suggestion}"


@pytest.mark.parametrize("estimator_class", [fb.FastBoostClassifier, fb.RandomForestRegressor])
@pytest.mark.parametrize(
    "name",
    [
        "random_score_type",
        "embedding_features",
        "pos_bagging_fraction",
        "monotone_constraints_method",
        "subsample_freq",
        "max_cat_threshold",
        "min_depth",
        "max_child_weight",
        "top_k",
    ],
)
def test_similar_name_is_not_suggested(estimator_class, name):
    assert get_error_message(estimator_class, name) == f"unknown parameter {name!r}"
