"""The manual runs, and the code keeps its layers."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    path for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if "```python" in path.read_text("utf-8")
]
CPP_LAYERS = "base kernels model data split grow round bindings"
PYTHON_LAYERS = (
    "extras _core arrays threads checks params tree_params data model formats "
    "objectives metrics callbacks boosting estimators plot mpi dask"
)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_page_s_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        exec(example, names)
    assert "fb" in names


JOBS = "credit_risk", "insurance_pricing", "search_ranking", "from_lightgbm"


def example(name):
    return SimpleNamespace(**runpy.run_path(str(ROOT / f"docs/examples/{name}.py")))


@pytest.mark.parametrize("name", sorted({path.stem for path in ROOT.glob("docs/examples/*.py")} - set(JOBS)))
def test_an_example_reaches_a_good_accuracy(name, capsys):
    example(name)
    assert float(capsys.readouterr().out.split()[-1]) > 0.93


def test_the_credit_risk_example():
    job = example("credit_risk")
    assert job.auc > 0.77
    assert set(job.reasons.index) == {"income", "debt_ratio"}
    np.testing.assert_allclose(job.exported[:, 1], job.chances, rtol=1e-10)
    richer = job.model.predict_proba(job.X_test.assign(income=1.2 * job.X_test["income"]))[:, 1]
    assert (richer <= job.chances).all()


def test_the_insurance_pricing_example():
    job = example("insurance_pricing")
    assert job.expected.sum() == pytest.approx(job.claims.sum())
    assert np.abs(job.premiums / (job.true_rate * job.true_size) - 1).mean() < 0.15


def test_the_search_ranking_example():
    job = example("search_ranking")
    assert job.folds["test_ndcg@5"].min() > 0.88
    assert job.search.best_score_ > 0.9
    assert list(job.page["site"]) == ["news", "wiki", "forum"]


def test_the_lightgbm_example():
    job = example("from_lightgbm")
    assert job.difference < 1e-9
    assert job.scores["retrained"] == pytest.approx(job.scores["imported"], abs=0.01)
    assert job.scores["trained further"] > job.scores["imported"] + 0.02


def test_the_chart_is_current():
    drawn = (ROOT / "docs/speed.svg").read_text("utf-8")
    assert all(
        f"{ratio:.1f}x {peer}" in drawn
        for ratio, peer in runpy.run_path(str(ROOT / "docs/draw_chart.py"))["ratios"]()
    )


def test_the_parameters_page_is_current():
    page = runpy.run_path(str(ROOT / "docs/write_parameters.py"))["page"]()
    assert page == (ROOT / "docs/parameters.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("folder", "layers", "files", "use"),
    [
        ("cpp", CPP_LAYERS, "*.?pp", r'#include "(\w+)/'),
        ("python/fastboost", PYTHON_LAYERS, "*.py", r"(?:from|import) fastboost\.(\w+)"),
    ],
)
def test_dependencies_point_one_way(folder, layers, files, use):
    order = layers.split()
    for path in set((ROOT / folder).rglob(files)) - {ROOT / folder / "__init__.py"}:
        own = path.relative_to(ROOT / folder).parts[0].removesuffix(".py")
        assert set(re.findall(use, path.read_text("utf-8"))) <= set(order[: order.index(own) + 1]), path


def test_the_reference_imports_nothing_of_ours():
    sources = [path.read_text() for path in ROOT.glob("tests/reference/*.py")]
    assert sources
    assert not any(re.search(r"(from|import) fastboost", source) for source in sources)
