"""A damaged or hostile file gives a ValueError, or a model that works. FASTBOOST_FUZZ sets the number of trials."""

import contextlib
import copy
import io
import json
import os
import random
import re
import warnings
import zipfile

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from peers import DART, classes, frame, needs_new_xgboost, numbers

import fastboost as fb
from fastboost.formats import container

TRIALS = int(os.environ.get("FASTBOOST_FUZZ", 250))
NUMBERS = [
    0,
    1,
    2,
    3,
    -1,
    -2,
    7,
    255,
    65_535,
    10**7,
    2**31 - 1,
    -(2**31),
    2**32,
    2**63 - 1,
    10**30,
    0.5,
    1e308,
]
NUMBERS += [float("nan"), float("inf")]
VALUES = [
    *NUMBERS,
    *map(str, NUMBERS),
    None,
    True,
    "",
    "c",
    "category",
    "softmax",
    [],
    [[]],
    [0],
    ["a"],
    {},
    {"a": 1},
]


def with_bytes_changed(data, rng):
    at, size = rng.randrange(len(data)), rng.choice([1, 1, 2, 8, 100])
    other = rng.randrange(len(data))
    patch = rng.choice(
        [rng.randbytes(size), b"", b"\xff" * size, b"\0" * size, data[other : other + size], b"[" * 5000]
    )
    return data[:at] + patch + (data[at + size :] if rng.random() < 0.95 else b"")


def with_text_changed(data, rng):
    head, mark, tail = data.partition(b"\nparameters:")
    token = rng.choice(list(re.finditer(rb"-?\d[\d.e+-]*" if rng.random() < 0.8 else rb".+\n", head)))
    new = str(rng.choice(NUMBERS)).encode() if rng.random() < 0.8 else rng.choice([b"", token[0] * 2])
    return head[: token.start()] + new + head[token.end() :] + mark + tail


def with_value_changed(document, rng):
    document, places = copy.deepcopy(document), []
    waiting = [document]
    for parent in waiting:
        for key in (
            parent if isinstance(parent, dict) else rng.sample(range(len(parent)), min(3, len(parent)))
        ):
            places.append((parent, key))
            waiting += [parent[key]] if isinstance(parent[key], dict | list) else []
    (parent, key), (other, other_key) = rng.choices(places, k=2)
    if rng.random() < 0.15:
        del parent[key]
    else:
        parent[key] = copy.deepcopy(rng.choice(VALUES) if rng.random() < 0.85 else other[other_key])
    return document


def with_array_changed(arrays, rng):
    name = rng.choice(sorted(arrays))
    array = arrays[name].copy()
    if array.size and rng.random() < 0.7:
        with np.errstate(all="ignore"):
            array.flat[rng.randrange(array.size)] = np.array(float(rng.choice(NUMBERS))).astype(array.dtype)
        return arrays | {name: array}
    shapes = [array[1:], array[:0], array[None], np.repeat(array, 2, 0), arrays[rng.choice(sorted(arrays))]]
    return arrays | {
        name: rng.choice([*shapes, np.zeros(array.shape, rng.choice(["?", "i1", "f2", "c8", "U1", "M8[s]"]))])
    }


def archive(members):
    """With the right checksums, as a hostile file would have."""
    members = {name: data for name, data in members.items() if name != "SHA256SUMS"}
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in (members | {"SHA256SUMS": container._checksums(members)}).items():
            file.writestr(name, data)
    return stream.getvalue()


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def survives(load, mutate, X, path):
    rng, refused = random.Random(TRIALS), 0
    for _ in range(TRIALS):
        path.write_bytes(mutate(rng))
        with warnings.catch_warnings(action="ignore"):
            try:
                model = load(path)
            except ValueError:
                refused += 1
                continue
            with contextlib.suppress(ValueError):
                assert len(model.predict(X)) == len(X)
    assert TRIALS / 10 < refused < TRIALS


@pytest.mark.parametrize("params", [{"zero_as_missing": True}, {"objective": "multiclass", "num_class": 2}])
def test_lightgbm_files(params, tmp_path):
    X, y = frame()
    params = params | {"verbose": -1, "n_jobs": 1, "num_leaves": 6, "min_data_per_group": 5}
    data = lgb.train(params, lgb.Dataset(X, classes(y, 2)), 2).model_to_string().encode()
    data = re.sub(rb"\[[b-z]\w+: .*\]\n", b"", data)
    survives(
        fb.from_lightgbm,
        lambda rng: rng.choice([with_bytes_changed, with_text_changed])(data, rng),
        X[:20],
        tmp_path / "m",
    )


@pytest.mark.filterwarnings("ignore:.*gblinear")
@pytest.mark.parametrize(
    "params",
    [
        DART,
        pytest.param({"multi_strategy": "multi_output_tree"}, marks=needs_new_xgboost),
        {"booster": "gblinear"},
    ],
)
def test_xgboost_files(params, tmp_path):
    X, y = numbers() if "booster" in params else frame()
    params = params | ({} if "booster" in params else {"max_depth": 3, "enable_categorical": True})
    xgb.XGBClassifier(n_estimators=2, n_jobs=1, **params).fit(X, classes(y, 3)).save_model(
        tmp_path / "m.json"
    )
    document = json.loads((tmp_path / "m.json").read_bytes())
    document["learner"]["attributes"]["best_iteration"] = "1"
    binary = bytes(xgb.Booster(model_file=tmp_path / "m.json").save_raw("ubj"))

    def mutate(rng):
        return (
            with_bytes_changed(binary, rng)
            if rng.random() < 0.4
            else json.dumps(with_value_changed(document, rng)).encode()
        )

    survives(fb.from_xgboost, mutate, X[:20], tmp_path / "m")


OURS = {
    "statistics": lambda X, y: (
        fb.FastBoostClassifier(n_estimators=2, categorical_method="target")
        .fit(X, classes(y, 3).astype(str))
        .calibrate(X, classes(y, 3).astype(str))
    ),
    "intervals": lambda X, y: (
        fb.FastBoostRegressor(n_estimators=2, booster="linear").fit(X, y).calibrate(X[:50], y[:50])
    ),
    "median": lambda X, y: fb.AdaBoostRegressor(n_estimators=2).fit(X, y),
    "blends": lambda X, y: fb.DecisionTreeClassifier(algorithm="c4.5", max_depth=3).fit(X, y > 4),
    "imported": lambda X, y: fb.from_xgboost(
        xgb.XGBRegressor(n_estimators=2, max_depth=3, n_jobs=1, enable_categorical=True).fit(X, y)
    ),
}


@pytest.mark.parametrize("kind", OURS)
def test_our_own_files(kind, tmp_path):
    (X, y), path = frame(), tmp_path / "m"
    OURS[kind](X, y).save_model(path)
    data, (header, arrays) = path.read_bytes(), container.read(path, "model")
    members = container._members(data)

    def mutate(rng):
        choice, name = rng.random(), rng.choice(sorted(members))
        if choice < 0.1:
            return with_bytes_changed(data, rng)
        if choice < 0.25:
            return archive(members | {name: with_bytes_changed(members[name], rng)})
        if choice < 0.7:
            return archive(members | {"header.json": json.dumps(with_value_changed(header, rng)).encode()})
        changed = with_array_changed(arrays, rng)
        return archive(
            members | {f"{key}.npy": npy(own) for key, own in changed.items() if own is not arrays[key]}
        )

    survives(fb.load_model, mutate, X[:20], path)


def test_small_files_that_would_fill_the_memory_are_refused(tmp_path):
    (X, y), path = numbers(), tmp_path / "m"
    fb.FastBoostClassifier(n_estimators=1).fit(X, y > 1).save_model(path)
    members, (header, _) = container._members(path.read_bytes()), container.read(path, "model")
    header["fitted"]["classes_"] = {"type": "array", "value": ["<U", ["x" * 10**5, *[""] * 10**5]]}
    for changes, complaint in (
        ({"header.json": json.dumps(header).encode()}, "limit"),
        ({"values.npy": bytes(2**26)}, "expand"),
    ):
        path.write_bytes(archive(members | changes))
        with pytest.raises(ValueError, match=complaint):
            fb.load_model(path)


def test_a_tree_past_the_limit_of_depth_is_refused(tmp_path):
    splits = np.arange(20_000)
    lines = {"left_child": ~splits, "right_child": np.append(splits[1:], ~20_000)}
    lines |= dict.fromkeys(
        ["split_feature", "split_gain", "threshold", "decision_type", "internal_count"], 0 * splits
    )
    lines |= dict.fromkeys(["leaf_value", "leaf_count"], np.ones(20_001, int))
    tree = "\n".join(f"{key}={' '.join(map(str, own))}" for key, own in lines.items())
    head = "tree\nnum_tree_per_iteration=1\nmax_feature_idx=0\nfeature_names=x\nfeature_infos=none"
    (tmp_path / "m").write_text(f"{head}\nTree=0\nnum_leaves=20001\n{tree}\nend of trees\n")
    with pytest.raises(ValueError, match="deeper than the limit"):
        fb.from_lightgbm(tmp_path / "m")
