import errno
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from samples import same_trees, slope

import fastboost as fb
from fastboost.callbacks import Checkpoint
from fastboost.estimators.means import decisive
from fastboost.formats import container

X, Y = slope(200)


def fit_with_checkpoint(path, X=X, callbacks=(), seconds=60, **params):
    model = fb.FastBoostRegressor(n_estimators=4, callbacks=[Checkpoint(path, seconds), *callbacks], **params)
    return model.fit(X, Y, X_val=X, y_val=Y)


def compute_gradients(y, score, scale):
    return scale * (score - y), np.ones(len(y))


def make_closure(scale):
    return lambda y, score: compute_gradients(y, score, scale)


def make_from_source(source):
    namespace = {"compute_gradients": compute_gradients}
    exec(source, namespace)
    return namespace["objective"]


class ScaledError(fb.objectives.Objective):
    def __init__(self, scale):
        self.scale = scale

    def gradients(self, y, raw_score):
        return compute_gradients(y, raw_score, self.scale)


OBJECTIVE_FACTORIES = {
    "built-in": fb.objectives.Quantile,
    "instance": ScaledError,
    "method": lambda scale: ScaledError(scale).gradients,
    "class attribute": lambda scale: type(
        "Error", (ScaledError,), {"scale": scale, "__init__": object.__init__}
    )(),
    "partial": lambda scale: partial(compute_gradients, scale=scale),
    "closure": make_closure,
    "array": lambda scale: make_closure(np.full(len(Y), scale)),
    "default": lambda scale: lambda y, score, scale=scale: compute_gradients(y, score, scale),
    "constant": lambda scale: make_from_source(f"objective = lambda y, s: compute_gradients(y, s, {scale})"),
    "global in a helper": lambda scale: make_from_source(
        f"SCALE = {scale}\nget_scale = lambda: SCALE\nobjective = lambda y, s: compute_gradients(y, s, get_scale())"
    ),
}


@pytest.mark.parametrize("kind", OBJECTIVE_FACTORIES)
def test_checkpoint_accepts_an_equal_objective_and_refuses_another(tmp_path, kind):
    make_objective = OBJECTIVE_FACTORIES[kind]
    expected = fit_with_checkpoint(tmp_path / "fit", objective=make_objective(0.25))
    assert same_trees(fit_with_checkpoint(tmp_path / "fit", objective=make_objective(0.25)), expected)
    with pytest.raises(ValueError, match="other data or parameters"):
        fit_with_checkpoint(tmp_path / "fit", objective=make_objective(0.75))


def test_checkpoint_refuses_another_metric(tmp_path):
    fit_with_checkpoint(tmp_path / "fit", eval_metric=[lambda y, p: np.abs(y - p).max()])
    with pytest.raises(ValueError, match="other data or parameters"):
        fit_with_checkpoint(tmp_path / "fit", eval_metric=[lambda y, p: np.abs(y - p).min()])


def test_checkpoint_accepts_the_state_that_the_fit_gave_its_metric(tmp_path):
    history = []

    def record_error(y, prediction):
        history.append(np.abs(y - prediction).mean())
        return history[-1]

    expected = fit_with_checkpoint(tmp_path / "fit", eval_metric=record_error)
    assert same_trees(fit_with_checkpoint(tmp_path / "fit", eval_metric=record_error), expected)
    history.clear()
    assert same_trees(fit_with_checkpoint(tmp_path / "fit", eval_metric=record_error), expected)


def test_objective_digest_is_the_same_in_every_process():
    program = """
import dataclasses, enum, functools, logging, sys, threading, numpy as np, pandas as pd, scipy.stats
from fastboost.boosting.code_digest import compute_code_digest
Side = enum.Enum("Side", "LOW HIGH")
@dataclasses.dataclass
class Settings:
    names: set
    side: Side
resources = [threading.Lock(), logging.getLogger("fit"), sys.stderr, object(), scipy.stats.norm(1, 2)]
settings = Settings({"a", "b", "c", "d"}, Side.LOW)
table = pd.DataFrame({"name": ["a", "b"], "cost": [1.0, 2.0]})
@functools.cache
def objective(y, score):
    return resources, settings, table, np.exp, objective, y in {"e", "f", "g"}
print(compute_code_digest(objective, True))
"""
    digests = {
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(digests) == 1


def test_workers_may_differ_in_their_objectives_arrays_but_not_in_scalars():
    def describe_job(scale):
        return decisive({"objective": make_closure(scale)})

    assert describe_job(np.ones(3)) == describe_job(np.zeros(5))
    assert describe_job(1.0) != describe_job(2.0)


def test_checkpoint_refuses_other_column_names_and_categories(tmp_path):
    frame = pd.DataFrame({"x": X[:, 0], "city": ["Bern", "Graz"] * 100})
    fit_with_checkpoint(tmp_path / "fit", frame)
    for changed in (frame.rename(columns={"x": "z"}), frame.replace("Graz", "Linz")):
        with pytest.raises(ValueError, match="other data or parameters"):
            fit_with_checkpoint(tmp_path / "fit", changed)


def test_checkpoint_of_an_earlier_release_is_refused(tmp_path):
    container.write(tmp_path / "fit", "checkpoint", {"version": 2, "identity": "", "seed": 0}, {})
    with pytest.raises(ValueError, match="earlier release"):
        fit_with_checkpoint(tmp_path / "fit")


@pytest.fixture
def fill_disk(monkeypatch):
    """A callback after which no file can be written."""

    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    return lambda progress: monkeypatch.setattr(os, "fsync", raise_disk_full)


@pytest.mark.parametrize("seconds", [0, 60])
def test_fit_keeps_its_model_when_the_checkpoint_cannot_be_updated(tmp_path, fill_disk, seconds):
    with pytest.warns(RuntimeWarning, match="No space left"):
        model = fit_with_checkpoint(tmp_path / "fit", callbacks=[fill_disk], seconds=seconds)
    assert same_trees(model, fb.FastBoostRegressor(n_estimators=4).fit(X, Y, X_val=X, y_val=Y))


def test_failed_checkpoint_does_not_hide_the_error_of_the_fit(tmp_path, fill_disk):
    with pytest.raises(ZeroDivisionError) as raised:
        fit_with_checkpoint(tmp_path / "fit", callbacks=[fill_disk, lambda progress: 1 / 0])
    assert "No space left" in raised.value.__notes__[0]


def test_checkpoint_in_a_missing_directory_fails_before_training(tmp_path):
    rounds = []
    with pytest.raises(FileNotFoundError):
        fit_with_checkpoint(tmp_path / "absent" / "fit", callbacks=[rounds.append])
    assert rounds == []
