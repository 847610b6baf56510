import datetime
import enum
import errno
import fcntl
import fractions
import io
import json
import locale
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import same_trees, slope

import fastboost as fb
from fastboost.formats import container
from fastboost.formats.atomic_write import write_atomically

SAVED = Path(__file__).parent / "saved"


def table():
    X, y = slope(300)
    city = np.array(["Oslo", "東京", "Lima", "Rom", None])[np.arange(300) % 5]
    day = np.datetime64("2020-01-01") + (100 * X[:, 1]).astype(int).astype("m8[D]")
    return pd.DataFrame({"x": np.where(X[:, 2] > 1, -999, X[:, 0]), "city": city, "day": day}), y + np.arange(
        300
    ) % 5


@pytest.fixture
def saved(tmp_path):
    X, y = table()
    model = fb.FastBoostClassifier(
        n_estimators=3, missing=-999, class_weight={"low": 2.0}, early_stopping_rounds=2
    )
    model.fit(X, np.array(["low", "mid", "top"])[np.digitize(y, [1, 3])]).save_model(tmp_path / "m.fbm")
    return model, tmp_path / "m.fbm"


def test_a_loaded_model_is_the_saved_one(saved):
    model, path = saved
    loaded = fb.load_model(str(path))
    assert type(loaded) is type(model)
    assert same_trees(loaded, model)
    assert np.array_equal(loaded.predict(table()[0]), model.predict(table()[0]))
    assert (loaded.get_params(), loaded.params_, loaded.evals_result_) == (
        model.get_params(),
        model.params_,
        model.evals_result_,
    )
    loaded.save_model(path.with_suffix(".again"))
    assert path.with_suffix(".again").read_bytes() == path.read_bytes()


def test_a_model_with_its_own_objective_predicts_but_says_why_it_cannot_refit(tmp_path):
    X, y = slope()
    model = fb.FastBoostRegressor(
        n_estimators=3, objective=lambda y, s: (s - y, 1), callbacks=[lambda _: None]
    ).fit(X, y)
    model.save_model(tmp_path / "m")
    assert np.array_equal(fb.load_model(tmp_path / "m").predict(X), model.predict(X))
    with pytest.raises(ValueError, match=r"objective.*'custom'"):
        fb.load_model(tmp_path / "m").fit(X, y)


def test_models_of_every_format_version_still_open():
    for name, case in json.loads((SAVED / "expected.json").read_text()).items():
        np.testing.assert_allclose(
            fb.load_model(SAVED / name).predict_raw(case["rows"]), case["scores"], rtol=1e-12
        )


def test_a_truncated_file_says_so(saved):
    data = saved[1].read_bytes()
    for size in [*range(0, len(data), 97), len(data) - 1]:
        saved[1].write_bytes(data[:size])
        with pytest.raises(ValueError, match="truncated"):
            fb.load_model(saved[1])


def test_a_flipped_bit_is_refused_or_harmless(saved):
    model, path = saved
    data, refused = path.read_bytes(), 0
    for at in range(0, len(data), 7):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :])
        try:
            assert same_trees(fb.load_model(path), model)
        except ValueError:
            refused += 1
    assert refused > len(data) / 14


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (b"Oslo", b"Bonn", "altered"),
        (b'"version": 3', b'"version": 99', "newer"),
        (b"fastboost model", b"other", "not a fastboost model"),
    ],
)
def test_an_edited_file_says_which(saved, old, new, complaint):
    original = zipfile.ZipFile(io.BytesIO(saved[1].read_bytes()))
    with zipfile.ZipFile(saved[1], "w") as edited:
        for name in original.namelist():
            edited.writestr(name, original.read(name).replace(old, new))
    with pytest.raises(ValueError, match=complaint):
        fb.load_model(saved[1])


@pytest.mark.parametrize("value", [0, 1, -1, 2**31 - 1])
def test_well_formed_files_with_any_numbers_cannot_crash(saved, value):
    header, arrays = container.read(saved[1], "model")
    refused = set()
    for name, array in arrays.items():
        for changed in (np.r_[np.array(value).astype(array.dtype), array[1:]], array[1:]):
            container.write(saved[1], "model", header, {**arrays, name: changed})
            try:
                assert np.isfinite(fb.load_model(saved[1]).predict_raw(table()[0])).all()
            except ValueError:
                refused.add(name)
    assert refused == set(arrays)


def test_a_failed_save_leaves_the_old_file_whole(saved, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = saved[1].read_bytes()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"No space.*m\.fbm"):
        fb.FastBoostRegressor(n_estimators=1).fit(*slope()).save_model(saved[1])
    assert [path.read_bytes() for path in saved[1].parent.iterdir()] == [before]


@pytest.mark.parametrize("name", ["C", "de_DE.UTF-8"])
def test_the_locale_changes_nothing(saved, name):
    before = locale.setlocale(locale.LC_ALL)
    try:
        locale.setlocale(locale.LC_ALL, name)
    except locale.Error:
        pytest.skip(f"the locale {name} is not installed")
    try:
        fb.load_model(saved[1]).save_model(saved[1].with_suffix(".again"))
    finally:
        locale.setlocale(locale.LC_ALL, before)
    assert saved[1].with_suffix(".again").read_bytes() == saved[1].read_bytes()


def test_save_writes_to_a_named_pipe(saved):
    model, path = saved
    pipe_path = path.with_name("pipe")
    os.mkfifo(pipe_path)
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe_path.read_bytes)
        model.save_model(pipe_path)
        assert received.result() == path.read_bytes()
    assert pipe_path.is_fifo()


def test_save_removes_the_temporary_file_of_a_killed_save(saved):
    model, path = saved
    program = """
import os, sys
from fastboost.formats.atomic_write import write_atomically
write_atomically(sys.argv[1], lambda file: os._exit(3))
"""
    assert subprocess.run([sys.executable, "-c", program, path.with_name("other.fbm")]).returncode == 3
    assert len(list(path.parent.iterdir())) == 2
    model.save_model(path)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(("has_lock", "expected_attempts"), [(True, 1), (False, 2)])
def test_save_survives_the_cleanup_by_a_concurrent_save(saved, has_lock, expected_attempts):
    model, path = saved
    attempts = []

    def write_during_another_save(file):
        attempts.append(file)
        if not has_lock:
            fcntl.flock(file, fcntl.LOCK_UN)
        if len(attempts) == 1:
            model.save_model(path)
        file.write(b"last")

    write_atomically(path, write_during_another_save)
    assert len(attempts) == expected_attempts
    assert [entry.read_bytes() for entry in path.parent.iterdir()] == [b"last"]


@pytest.mark.parametrize(
    ("name", "advice"),
    [("m.json", "to_treelite"), ("m.ONNX", "to_onnx"), ("m.txt", "export_text"), ("m.pkl", "pickle.dump")],
)
def test_save_refuses_the_suffix_of_another_format(saved, name, advice):
    model, path = saved
    with pytest.raises(ValueError, match=advice):
        model.save_model(path.with_name(name))
    assert list(path.parent.iterdir()) == [path]


def fit_on_labels(labels):
    return fb.FastBoostClassifier(n_estimators=2).fit(slope(60)[0], labels.take(np.arange(60) % 2))


def make_object_array(*labels):
    return np.fromiter(labels, object)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["no", "yes"], np.dtypes.StringDType()),
        pd.interval_range(0.5, 2.5),
        pd.interval_range(pd.Timestamp("2024-01-01"), periods=2, closed="left"),
        pd.period_range("2024Q1", periods=2, freq="Q-MAR"),
        pd.date_range("2024-10-27 00:30", periods=2, freq="h", tz="UTC").tz_convert("Europe/Oslo"),
        make_object_array(pd.Timestamp(1), pd.Timestamp(2)),
        make_object_array(pd.Timestamp(1, tz="+05:30"), pd.Timestamp(2, tz="UTC")),
        make_object_array(pd.Timedelta(1), pd.Timedelta(2)),
        make_object_array(np.datetime64(1, "ns"), np.datetime64(2, "ns")),
        make_object_array(frozenset({1, "a"}), frozenset()),
        make_object_array(fractions.Fraction(1, 3), 2j),
        make_object_array((1, datetime.date(2024, 1, 1)), (2, None)),
        make_object_array(*enum.IntEnum("Level", "LOW HIGH")),
        np.array([1j, 2]),
    ],
    ids=lambda labels: repr(labels[0]),
)
def test_labels_survive_save_and_load(labels, tmp_path):
    model = fit_on_labels(labels)
    model.save_model(tmp_path / "m")
    loaded = fb.load_model(tmp_path / "m")
    assert loaded.classes_.dtype == model.classes_.dtype
    assert loaded.classes_.tolist() == model.classes_.tolist()


@pytest.mark.parametrize(
    "labels", [make_object_array(*enum.Enum("Color", "RED BLUE")), make_object_array(range(1), range(2))]
)
def test_labels_that_would_not_load_are_refused_by_save(labels, tmp_path):
    with pytest.raises(TypeError, match=r"classes_ cannot be saved.*pickle"):
        fit_on_labels(labels).save_model(tmp_path / "m")
    assert list(tmp_path.iterdir()) == []
