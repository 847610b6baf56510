import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.tree import Grower
from samples import SEEDS, one_tree, summable, tree_settings, varied_table

from fastboost import _core

ROWS = 50_000


def draw(method, gradient, hessian, *rates, active=None, seed=0):
    """The bag, and the factor on each row's hessian."""
    gradient, scaled, in_bag = gradient.copy(), hessian.copy(), np.empty(gradient.shape[1], np.uint8)
    sampler = _core.RowSampler(len(in_bag), _core.Team(1))
    getattr(sampler, method)(
        *([] if method == "uniform" else [gradient, scaled]), *rates, active, seed, in_bag
    )
    return in_bag.astype(bool), scaled[0] / hessian[0]


def gradients(seed, outputs=1):
    rng = np.random.default_rng(seed)
    return rng.standard_t(3, (outputs, ROWS)) * 10.0 ** rng.integers(-40, 40), rng.uniform(
        0.5, 1, (outputs, ROWS)
    )


@settings(max_examples=20)
@given(SEEDS, st.floats(0.05, 0.5), st.floats(0.05, 0.4), st.integers(1, 3))
def test_goss(seed, top, other, outputs):
    gradient, hessian = gradients(seed, outputs)
    in_bag, factor = draw("goss", gradient, hessian, top, other, seed=seed)
    size, kept_whole = np.linalg.norm(gradient, axis=0), factor == 1
    edge = np.quantile(size, 1 - top)
    assert kept_whole[size > 1.01 * edge].all()
    assert not kept_whole[size < 0.99 * edge].any()
    assert np.mean(in_bag & ~kept_whole) == pytest.approx(other, abs=0.008)
    np.testing.assert_allclose(factor[in_bag & ~kept_whole], (1 - top) / other, rtol=1e-6)


@pytest.mark.parametrize("size", [0.0, 0.5])
@pytest.mark.parametrize(("method", "rates"), [("goss", (0.2, 0.1)), ("mvs", (0.3,)), ("uniform", (0.3,))])
def test_equal_gradients_give_the_rate_among_the_active_rows(method, rates, size):
    active = (np.arange(ROWS) % 4 > 0).astype(np.uint8)
    in_bag, _ = draw(method, np.full((1, ROWS), size), np.ones((1, ROWS)), *rates, active=active)
    assert not in_bag[active == 0].any()
    assert in_bag[active == 1].mean() == pytest.approx(0.3, abs=0.01)


@settings(max_examples=20)
@given(SEEDS, st.floats(0.1, 0.9))
def test_mvs_is_unbiased_and_beats_an_even_draw(seed, rate):
    gradient, hessian = gradients(seed)
    in_bag, factor = draw("mvs", gradient, hessian, rate, seed=seed)
    size = np.abs(gradient[0]) / np.abs(gradient).mean()
    assert in_bag.mean() == pytest.approx(rate, abs=0.012)
    assert np.mean(factor * size) == pytest.approx(1, abs=0.04)
    assert np.mean((size * (factor - 1)) ** 2) < 0.6 * np.mean(size**2) * (1 / rate - 1)


def test_draws_of_different_rounds_are_independent():
    bags = np.array([draw("uniform", *gradients(0), 0.5, seed=seed)[0] for seed in range(30)])
    assert np.abs(np.corrcoef(bags) - np.eye(30)).max() < 0.025


@given(SEEDS, tree_settings(), st.sampled_from(["uniform", "goss"]))
def test_a_tree_is_the_reference_s_on_the_rows_drawn(seed, chosen, method):
    X = varied_table(120, 3, seed)
    gradient, hessian = summable(len(X), 1, seed)
    rates = {"subsample": 0.5} if method == "uniform" else {"top_rate": 0.25, "other_rate": 0.375}
    in_bag, factor = draw(method, gradient.T, hessian.T, *rates.values())
    want = Grower(X, gradient * factor[:, None], hessian * factor[:, None], chosen).grow(
        np.flatnonzero(in_bag)
    )
    got = one_tree(X, gradient, hessian, chosen, sampling_method=method, random_state=0, **rates)
    np.testing.assert_allclose(got.predict(X), want.predict(X)[:, 0], atol=1e-12)
