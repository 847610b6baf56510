"""Pictures show the model's own numbers, keep users' text as text, and leave nothing overlapping."""

import html
import io
import itertools
import subprocess
import sys

import matplotlib
import matplotlib.dates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib.font_manager import FontProperties, findfont, get_font

import fastboost as fb
from fastboost import plot
from fastboost.plot.text import wrapped

PRICE, TOWN, LONG = r"$\bad{$ <b>&", "$_$ town", "lifetime_value_" * 9 + "v2"


@pytest.fixture(autouse=True)
def headless():
    matplotlib.use("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def data():
    rng, rows = np.random.default_rng(0), 400
    X = pd.DataFrame(
        {
            PRICE: rng.normal(size=rows),
            TOWN: rng.choice(["$5^^$", "<i>", "Αθήνα", None], rows),
            LONG: rng.normal(size=rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D"),
            "wait": pd.to_timedelta(rng.integers(30, size=rows), "h"),
            "code": pd.Categorical(rng.integers(30, size=rows)),
            "empty": np.nan,
        }
    )
    y = 2 * X[PRICE] + 3 * (X[TOWN] == "$5^^$") + X[LONG] + (X.day > "2024-06") + rng.normal(size=rows)
    X.loc[::9, PRICE], X.loc[::50, PRICE], X.loc[::11, "day"] = np.nan, np.inf, pd.NaT
    return X, y, np.array(["$lo^^$", "mid", "up"])[np.digitize(y, [0, 2])]


@pytest.fixture(scope="module")
def model(data):
    return fb.FastBoostRegressor(n_estimators=10, num_leaves=12, categorical_method="one_hot").fit(*data[:2])


@pytest.fixture(scope="module")
def classifier(data):
    return fb.FastBoostClassifier(n_estimators=3, num_leaves=5, multi_strategy="vector").fit(data[0], data[2])


def drawn(ax):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(page := io.StringIO(), format="svg")
    assert "<b>" not in page.getvalue()
    return html.unescape(page.getvalue())


def words(texts):
    return [text.get_text().replace(r"\$", "$") for text in texts]


def assert_tidy(ax, texts):
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


@pytest.mark.parametrize("kind", ["gain", "split", "cover"])
def test_importance_draws_the_largest_first(model, data, kind):
    ax, totals = plot.importance(model, kind=kind, top=3), pd.Series(model.importances(kind), data[0].columns)
    assert [bar.get_width() for bar in ax.patches] == totals.nlargest(3).tolist()
    assert words(ax.get_yticklabels()) == [wrapped(name, 36, 2) for name in totals.nlargest(3).index]
    assert ax.yaxis_inverted()
    assert_tidy(ax, [*ax.get_yticklabels(), *ax.texts, ax.title])


def shrinking_error(y, prediction):
    return -np.abs(y - prediction).mean()


def test_the_learning_curve_marks_the_best_round_in_each_metric_s_direction(data, tmp_path):
    X, y, _ = data
    metrics = ["auc", "log_loss", fb.metrics.Metric(shrinking_error, "$^^$", greater_is_better=True)]
    model = fb.FastBoostClassifier(n_estimators=60, early_stopping_rounds=5, eval_metric=metrics).fit(
        X, y > 1
    )
    history = model.evals_result_["validation"]
    assert plot.learning_curve(model).lines[1].get_xdata() == model.best_iteration_
    for name, best in zip(history, (np.argmax, np.argmin, np.argmax), strict=True):
        ax = plot.learning_curve(model, metric=name)
        assert ax.lines[0].get_ydata().tolist() == history[name]
        assert ax.lines[1].get_xdata() == 1 + best(history[name])
    assert "Validation $^^$" in drawn(ax)
    model.save_model(tmp_path / "m.fbm")
    assert len(plot.learning_curve(fb.load_model(tmp_path / "m.fbm"), metric="$^^$").lines) == 1
    with pytest.raises(ValueError, match="metric must be 'auc', 'log_loss'"):
        plot.learning_curve(model, metric="rmse")


def test_a_default_fit_has_the_curve_of_its_search(data):
    model = fb.FastBoostRegressor().fit(data[0][[PRICE, LONG]], data[1])
    values = model.evals_result_["validation"]["rmse"]
    assert plot.learning_curve(model).lines[1].get_xydata().tolist() == [[1 + np.argmin(values), min(values)]]


def test_a_tree_shows_every_leaf_and_condition_at_any_size(model):
    ax, nodes = plot.tree(model, -1, max_depth=None), model.trees_to_frame().query("tree == 9")
    texts = words(ax.texts)
    for leaf in nodes.query("left < 0").itertuples():
        assert f"{leaf.value:.5g}\n{leaf.count} rows" in texts
    assert sum("missing" in text for text in texts) == (nodes.left >= 0).sum()
    assert_tidy(ax, ax.texts)
    ax.figure.set_size_inches(9, 4)
    assert_tidy(ax, ax.texts)
    assert words(plot.tree(model, max_depth=1).texts)[1].startswith("more splits")


def test_a_tree_shows_vector_leaves_and_multiway_splits(classifier, data):
    ax = plot.tree(classifier)
    assert drawn(ax).count("for class $lo^^$") == 5
    assert_tidy(ax, ax.texts)
    ax = plot.tree(
        fb.DecisionTreeClassifier(algorithm="c4.5").fit(data[0][[TOWN]].dropna(), data[0][TOWN].dropna())
    )
    assert {"is $5^^$", "is <i>", "is Αθήνα"} < set(words(ax.texts))
    assert len({text.get_position()[0] for text in ax.texts}) == 3
    many = pd.DataFrame({"key": [f"k{i % 50}" for i in range(500)]})
    ax = plot.tree(fb.DecisionTreeClassifier(algorithm="id3").fit(many, np.arange(500) % 2))
    assert "20 smaller\n200 rows" in words(ax.texts)
    assert words(plot.tree(fb.DecisionTreeRegressor().fit([[0], [1]], [3, 3])).texts) == ["3\n2 rows"]


def test_dependence_puts_each_row_at_its_value_or_in_its_strip(model, data):
    X = data[0]
    ax = plot.dependence(model, X, PRICE, color=TOWN)
    (x, y), finite = ax.collections[0].get_offsets().T, np.isfinite(X[PRICE])
    np.testing.assert_array_equal(y, model.shap_values(X)[:, 0])
    np.testing.assert_array_equal(x[finite], X[PRICE][finite])
    assert (
        x[finite].max() < x[X[PRICE] == np.inf].min() < x[X[PRICE] == np.inf].max() < x[X[PRICE].isna()].min()
    )
    assert words(ax.texts) == ["inf", "missing"]
    x = plot.dependence(model, X, "day").collections[0].get_offsets()[:, 0]
    np.testing.assert_allclose(x[X.day.notna()], matplotlib.dates.date2num(X.day.dropna()))


def test_dependence_labels_categories_and_chooses_a_class(classifier, data):
    X = data[0]
    ax = plot.dependence(classifier, X, 1, output="mid", background=X[:5])
    x, y = ax.collections[0].get_offsets().T
    np.testing.assert_array_equal(y, classifier.shap_values(X, X[:5])[:, 1, 1])
    labels = np.array(words(ax.get_xticklabels()))
    assert labels[np.rint(x).astype(int)].tolist() == X[TOWN].fillna("(missing)").tolist()
    *codes, rest = words(plot.dependence(classifier, X, "code", output="up").get_xticklabels())
    assert (codes, rest) == (sorted(codes, key=int), "(10 others)")


@pytest.mark.parametrize("column", [PRICE, "day", "wait", "code", "empty"])
@pytest.mark.parametrize("rows", [1, 400])
def test_any_column_can_be_the_axis_and_the_colour(model, data, column, rows):
    ax = plot.dependence(model, data[0][:rows], column, color=column, max_rows=300)
    ax.figure.canvas.draw()
    x = ax.collections[0].get_offsets()[:, 0]
    assert np.count_nonzero((ax.get_xlim()[0] < x) & (x < ax.get_xlim()[1])) == min(rows, 300)


def test_dependence_takes_sparse_rows_and_the_last_of_dates(model, data):
    X = scipy.sparse.random_array((200, 30), density=0.3, format="csc", rng=0)
    sparse = fb.FastBoostRegressor(n_estimators=3).fit(X, X.toarray()[:, :2])
    expected = np.column_stack([X.toarray()[:, 1], sparse.shap_values(X)[:, 1, 1]])
    np.testing.assert_array_equal(
        plot.dependence(sparse, X, 1, output=1).collections[0].get_offsets(), expected
    )
    late = data[0][:2].assign(day=np.array(["2024-01-01", "9999-12-31"], "M8[s]"))
    assert "day (year)" in drawn(plot.dependence(model, late, "day"))


def test_users_text_stays_text_when_ticks_are_made_anew(classifier, data):
    _, axes = plt.subplots(3, figsize=(9, 12))
    assert plot.importance(classifier, ax=axes[0]) is axes[0]
    assert plot.tree(classifier, ax=axes[1]) is axes[1]
    assert plot.dependence(classifier, data[0], TOWN, color=PRICE, output="$lo^^$", ax=axes[2]) is axes[2]
    for ax in axes:
        ax.tick_params(reset=True)
    page = drawn(axes[0])
    assert all(f"{text}</text>" in page for text in (PRICE, TOWN, "$5^^$", "<i>", "for class $lo^^$"))
    assert len(plt.get_fignums()) == 1


def test_a_name_gets_a_font_that_has_its_characters():
    name = "\U0001d4d0\u210a"  # in the STIX fonts that come with matplotlib, but not in its default
    assert not get_font(findfont(FontProperties())).get_char_index(ord(name[0]))
    ax = plot.importance(fb.DecisionTreeRegressor().fit({name: [0, 1]}, [0, 1]))
    ax.figure.canvas.draw()  # a missing glyph warns
    assert len(ax.get_yticklabels()[0].get_fontfamily()) > 1


def test_long_names_keep_both_ends_and_wide_characters_count_twice():
    assert wrapped("first" + "x" * 10**6 + "last", 11, 1) == "first…xlast"
    assert wrapped("東京都の人口", 8, 2) == "東京都の\n人口"
    assert wrapped("a\nb\x00", 20, 1) == r"'a\nb\x00'"


def test_what_cannot_be_drawn_is_refused_before_a_figure_is_made(model, classifier, data):
    X, y, _ = data
    linear = fb.FastBoostRegressor(booster="linear", n_estimators=1).fit(X[[LONG]], y)
    for message, call in {
        "not fitted": lambda: plot.importance(fb.FastBoostRegressor()),
        "kind must be": lambda: plot.importance(model, kind="weight"),
        "top must be": lambda: plot.importance(model, top=0),
        "needs trees": lambda: plot.tree(linear),
        "validated on no rows": lambda: plot.learning_curve(model),
        "index must be an integer from -10 to 9": lambda: plot.tree(model, 10),
        "lower max_depth": lambda: plot.tree(fb.DecisionTreeRegressor().fit(X, y), max_depth=None),
        "column has 'nope'": lambda: plot.dependence(model, X, "nope"),
        "color must be one column": lambda: plot.dependence(model, X, 0, color=True),
        "output must be one of .*'mid'": lambda: plot.dependence(classifier, X, 0),
        "at least one row": lambda: plot.dependence(model, X[:0], 0),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="one of fastboost's"):
        plot.importance(X)
    assert not plt.get_fignums()


def test_matplotlib_is_needed_only_to_draw():
    code = "import sys; sys.modules['matplotlib'] = None; import fastboost as fb; fb.plot.tree(None)"
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert 'pip install "fastboost-trees[plot]"' in error


def test_dependence_shows_ranks_in_order_and_labels_that_are_not_categories():
    sizes = ["small", "medium", "large"]
    X = pd.DataFrame(
        {"size": pd.Categorical(sizes * 20, sizes, ordered=True), "id": [f"id{index}" for index in range(60)]}
    )
    model = fb.FastBoostRegressor(n_estimators=3).fit(X, np.arange(60) % 3)
    assert [label.get_text() for label in plot.dependence(model, X, "size").get_xticklabels()] == sizes
    axes = plot.dependence(model, X[:2], "id", color="size")
    assert [label.get_text() for label in axes.get_xticklabels()] == ["id0", "id1"]
