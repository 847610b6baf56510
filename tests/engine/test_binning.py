import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from reference.tree import midpoints
from samples import SEEDS, binned, varied_table

from fastboost import _core


@given(
    st.sampled_from([np.float32, np.float64]).flatmap(lambda t: arrays(t, st.integers(1, 300))),
    st.integers(2, 400),
)
def test_any_floats_land_in_the_bin_that_the_cuts_give(column, max_bin):
    data = binned(column[:, None], max_bin)
    cuts, present = data.cuts(0), ~np.isnan(column)
    assert len(cuts) < max_bin
    assert (cuts[:-1] < cuts[1:]).all()
    assert (
        data.bins(0) == np.where(present, np.searchsorted(cuts, column.astype(float)), len(cuts) + 1)
    ).all()
    if len(np.unique(column[present])) <= max_bin:
        assert len(np.unique(data.bins(0)[present])) == len(np.unique(column[present]))


@given(SEEDS)
def test_few_values_are_cut_midway(seed):
    X = varied_table(200, 4, seed)
    for feature, column in enumerate(X.T):
        assert np.array_equal(binned(X).cuts(feature), midpoints(column))


@pytest.mark.parametrize("max_bin", [16, 255, 256, 1000])
@pytest.mark.parametrize("rows", [5000, 200_000])
def test_many_values_are_cut_at_quantiles(rows, max_bin):
    X = np.sort(np.random.default_rng(0).lognormal(size=(rows, 1)), axis=0) + 1.7e9
    sizes = np.bincount(binned(X, max_bin).bins(0))
    assert np.count_nonzero(sizes) > 0.95 * max_bin - 2
    assert sizes.max() < 1.6 * rows / max_bin


def test_width_and_order_of_the_input_change_nothing():
    X = np.random.default_rng(0).normal(size=(40_000, 3)).astype(np.float32)
    first = binned(X)
    for other in (np.asfortranarray(X), X.astype(float), np.repeat(X, 2, axis=1)[:, ::2]):
        assert all(np.array_equal(binned(other).cuts(f), first.cuts(f)) for f in range(3))
        assert all(np.array_equal(binned(other).bins(f), first.bins(f)) for f in range(3))


def is_alone(column, value):
    bins = binned(column[:, None]).bins(0)
    return np.array_equal(bins == bins[column == value][0], column == value)


@pytest.mark.parametrize("rows", [3000, 400_000])
@pytest.mark.parametrize("odd", [-999.0, 50.0, 1e9, np.inf, -np.inf])
def test_a_far_value_has_its_own_bin_even_if_the_sample_misses_it(rows, odd):
    rng = np.random.default_rng(0)
    column = rng.random(rows) + 100 * rng.integers(2, size=rows)
    column[[7, 1234]] = odd
    assert is_alone(column, odd)


def test_a_rare_value_among_few_has_its_own_bin():
    column = np.random.default_rng(0).integers(200, size=400_000).astype(float)
    column[77] = 10.5
    assert is_alone(column, 10.5)


@pytest.mark.parametrize("share", [0.003, 0.5, 0.99])
def test_a_repeated_value_among_many_has_its_own_bin(share):
    rng = np.random.default_rng(0)
    column = np.where(rng.random(300_000) < share, 0.25, rng.normal(size=300_000))
    assert is_alone(column, 0.25)
    assert len(binned(column[:, None]).cuts(0)) > 240


@given(SEEDS, st.sampled_from([8, 64, 255]), st.sampled_from([3000, 150_000]))
def test_proposals_keep_the_sketch_s_rank_error(seed, max_bin, rows):
    rng = np.random.default_rng(seed)
    column = rng.normal(size=rows).round(rng.choice([3, 9]))
    column = np.sort(column) if seed % 2 else column
    weights = (1000 * rng.random(rows) * np.exp(rng.choice([0, 2]) * column)).astype(np.uint32)
    cuts = _core.ProposalData(column[:, None], [0], max_bin, True, 0, 1, _core.Team(1)).propose(0, weights)
    inside = ~np.isin(column, cuts) & (column < column.max())
    assert len(cuts) < max_bin
    assert np.bincount(np.searchsorted(cuts, column), weights * inside).max() <= 1.25 * weights.sum() / (
        max_bin - 2
    )
