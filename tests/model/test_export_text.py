import numpy as np
import pandas as pd
import pytest

import fastboost as fb
from fastboost import _core
from fastboost.model import listing


def find_leaf(tree, row):
    nodes = tree.nodes
    index = 0
    while (node := nodes[index])["feature"] >= 0:
        value = row[node["feature"]]
        if np.isnan(value):
            goes_left = node["default_left"]
        elif node["categories"]:
            codes = tree.categories[node["first_category"] :][: node["categories"]]
            goes_left = (value in codes) != node["default_left"]
        else:
            goes_left = value <= node["threshold"]
        index = node["left"] + (not goes_left)
    return index


def make_random_tree(rng):
    """A full tree of depth 5 that splits numeric feature 0 and categorical feature 1 at random."""
    nodes = np.zeros(63, _core.NODE)
    nodes["feature"] = np.r_[rng.integers(2, size=31), np.full(32, -1)]
    nodes["left"][:31] = 2 * np.arange(31) + 1
    nodes["threshold"] = rng.choice([0.5, 1.5, 2.5, np.inf], 63)
    nodes["default_left"] = rng.integers(2, size=63)
    nodes["categories"] = 2 * (nodes["feature"] == 1)
    nodes["first_category"] = 2 * np.arange(63)
    categories = np.concatenate([np.sort(rng.choice(4, 2, replace=False)) for _ in range(63)])
    return _core.Tree(nodes, np.arange(63.0)[:, None], categories.astype(np.uint32))


@pytest.mark.parametrize("seed", range(20))
def test_simplified_tree_has_exactly_the_reachable_leaves(seed):
    tree = make_random_tree(np.random.default_rng(seed))
    simplified = tree.remove_unreachable_branches()
    rows = [(number, code) for number in (0, 1, 2, 3, np.nan) for code in (0, 1, 2, 3, 4, np.nan)]
    expected = [find_leaf(tree, row) for row in rows]
    assert [simplified.values[find_leaf(simplified, row), 0] for row in rows] == expected
    assert np.count_nonzero(simplified.nodes["feature"] < 0) == len(set(expected))


def test_symmetric_tree_lists_one_leaf_for_each_reachable_interval():
    X = pd.DataFrame({"size": np.tile([0, 1, 2, 3, np.nan], 40)})
    y = np.tile([0, 10, 30, 70, 150], 40)
    model = fb.FastBoostRegressor(n_estimators=1, grow_policy="symmetric", max_depth=4, reg_lambda=0).fit(
        X, y
    )
    leaves = [line for line in model.export_text().splitlines() if line.endswith(")")]
    assert len(leaves) == 5
    assert all(line.endswith("(40)") for line in leaves)


def test_multiway_split_formats_each_category_once(monkeypatch):
    codes = np.arange(2000) % 400
    model = fb.DecisionTreeClassifier(algorithm="id3").fit({"shop": [f"shop {c}x" for c in codes]}, codes % 2)
    formatted = []
    monkeypatch.setattr(listing, "printable", lambda text: formatted.append(text) or text)
    assert len(model.export_text().splitlines()) == 400
    assert sum(text.startswith("shop ") for text in formatted) == 400


def test_category_of_missing_values_is_shown_as_missing():
    X = pd.DataFrame({"city": ["Oslo", "Lima", None] * 40})
    model = fb.DecisionTreeRegressor(max_depth=1).fit(X, [0, 0, 1] * 40)
    assert sorted(model.export_text().splitlines()) == [
        "city is any other: 0 (80)",
        "city is missing: 1 (40)",
    ]
    assert model.trees_to_frame()["categories"][0] == [None]


def test_threshold_of_an_ordered_category_is_shown_as_a_level():
    codes = np.array([0, 1, 2, 2, -1] * 20)
    X = pd.DataFrame({"size": pd.Categorical.from_codes(codes, ["small", "medium", "large"], ordered=True)})
    model = fb.DecisionTreeRegressor(max_depth=1).fit(X, codes == 2)
    assert model.export_text() == "size <= medium or missing: 0 (60)\nsize > medium: 1 (40)\n"
    assert model.trees_to_frame()["categories"][0] == ["large"]
