import copy
import io
import pickle
import threading

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import pytest
from samples import same_trees, slope
from sklearn.base import clone

import fastboost as fb
from fastboost import _core
from fastboost.estimators.files import replace_fitted

X, Y = slope(200)


def copy_with_pickle(value, protocol=None):
    return pickle.loads(pickle.dumps(value, protocol))


def copy_with_joblib(value):
    file = io.BytesIO()
    joblib.dump(value, file)
    return joblib.load(io.BytesIO(file.getvalue()))


def copy_with_skops(value):
    skops_io = pytest.importorskip("skops.io")
    data = skops_io.dumps(value)
    return skops_io.loads(data, trusted=skops_io.get_untrusted_types(data=data))


def make_model_with_local_functions():
    scale = 2.0
    return fb.FastBoostRegressor(
        n_estimators=3,
        objective=lambda y, score: (scale * (score - y), np.ones(len(y))),
        eval_metric=["mae", lambda y, prediction: float(np.abs(y - prediction).max())],
    )


def ignore_progress(progress):
    return None


@pytest.mark.parametrize("copy_model", [copy_with_pickle, copy_with_joblib, copy.deepcopy, copy.copy])
def test_local_objective_and_metric_survive_and_refit(copy_model):
    model = make_model_with_local_functions().fit(X, Y)
    copied = copy_model(model)
    assert np.array_equal(copied.predict(X), model.predict(X))
    assert same_trees(copied.fit(X, -Y), clone(model).fit(X, -Y))


@pytest.mark.parametrize("copy_model", [copy_with_pickle, copy_with_joblib, copy_with_skops])
def test_local_callback_is_omitted_and_refit_warns(copy_model):
    callbacks = [ignore_progress, lambda progress: None]
    model = fb.FastBoostRegressor(n_estimators=3, callbacks=callbacks).fit(X, Y)
    copied = copy_model(model)
    assert model.callbacks is callbacks
    assert copied.callbacks[0].__name__ == "ignore_progress"
    assert np.array_equal(copied.predict(X), model.predict(X))
    with pytest.warns(UserWarning, match="callbacks had .*<lambda>"):
        copied.fit(X, Y)


def test_unfitted_estimator_keeps_its_local_callback():
    model = fb.FastBoostRegressor(n_estimators=9, callbacks=[lambda progress: progress.iteration == 2])
    assert pickle.loads(cloudpickle.dumps(model)).fit(X, Y).best_iteration_ == 2
    assert clone(model.fit(X, Y)).fit(X, Y).best_iteration_ == 2


class Trainer:
    def __init__(self):
        self.model = fb.FastBoostRegressor(n_estimators=2, callbacks=[self.on_round]).fit(X, Y)

    def on_round(self, progress):
        return None


@pytest.mark.parametrize("copy_model", [copy_with_pickle, copy.deepcopy])
def test_callback_may_refer_to_its_estimator(copy_model):
    trainer = Trainer()
    copied = copy_model(trainer.model)
    assert copied.callbacks[0].__self__.model is copied
    trainer.lock = threading.Lock()
    assert same_trees(copy_model(trainer.model), trainer.model)


def test_objective_that_cannot_be_serialized_fails_only_a_refit():
    lock = threading.Lock()

    def compute_gradients(y, score):
        with lock:
            return score - y, np.ones(len(y))

    model = fb.FastBoostRegressor(n_estimators=3, objective=compute_gradients).fit(X, Y)
    copied = copy_with_pickle(model)
    assert np.array_equal(copied.predict(X), model.predict(X))
    with pytest.raises(ValueError, match=r"set_params\(objective="):
        copied.fit(X, Y)


@pytest.mark.parametrize(
    "model",
    [
        make_model_with_local_functions(),
        fb.FastBoostRegressor(n_estimators=3, objective=fb.objectives.Quantile(0.2)),
        fb.FastBoostRegressor(n_estimators=3, booster="linear"),
        fb.FastBoostClassifier(),
        fb.RandomForestClassifier(n_estimators=30, oob_score=lambda y, prediction: 0.5),
        fb.AdaBoostRegressor(n_estimators=3, estimator=fb.DecisionTreeRegressor(max_depth=2)),
        fb.DecisionTreeClassifier(algorithm="c4.5"),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("copy_model", [copy_with_skops, lambda model: copy_with_pickle(model, 0)])
def test_estimators_survive_skops_and_the_oldest_protocol(model, copy_model):
    frame = pd.DataFrame({"x": X[:, 0], "city": [f"city {letter}" for letter in "abcdefghij" * 20]})
    model = clone(model).fit(frame, np.digitize(Y, [-1, 1]))
    expected = model.predict(frame)
    assert np.array_equal(copy_model(model).predict(frame), expected)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_engine_objects_refuse_pickle(protocol):
    for engine_class in (member for member in vars(_core).values() if isinstance(member, type)):
        with pytest.raises(TypeError, match="cannot pickle"):
            pickle.dumps(engine_class.__new__(engine_class), protocol)


def test_replace_fitted_leaves_the_old_attributes_intact_for_their_readers():
    model = fb.FastBoostClassifier(n_estimators=2).fit(X, Y > 0)
    old_attributes = vars(model)
    replace_fitted(model, {"best_iteration_": 7})
    assert old_attributes["best_iteration_"] == 2
    assert (model.best_iteration_, model.n_estimators, hasattr(model, "classes_")) == (7, 2, False)
