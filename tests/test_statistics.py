import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from shad_datasets.results.standings import places_by_row, standings
from shad_datasets.results.statistics import Estimate


def figures(seed, series=20, methods=12):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(series, 1)) * 9 + rng.normal(size=(series, methods)) + np.linspace(0, 3, methods)


def ranked(values, higher_is_better=True):
    return standings(Estimate.of(values), np.ones(values.shape[1], dtype=bool), higher_is_better)


@pytest.mark.parametrize("seed", range(5))
def test_a_lead_is_a_paired_test_with_holms_correction(seed):
    values, passed = figures(seed), np.zeros((12, 12), dtype=bool)
    for method in range(12):
        p = stats.ttest_rel(values[:, [method]], np.delete(values, method, axis=1)).pvalue
        passed[method] = np.insert(multipletests(p, method="holm")[0], method, False)
    result, means = ranked(values), values.mean(axis=0)
    np.testing.assert_array_equal(result.beats, passed & passed.T & (means[:, None] > means))
    assert result.beats.any()
    np.testing.assert_array_equal(result.ranks, stats.rankdata(-means, method="min"))
    assert ((result.rank_range[0] <= result.ranks) & (result.ranks <= result.rank_range[1])).all()


@pytest.mark.parametrize("seed", range(5))
def test_lower_is_better_mirrors_higher_is_better(seed):
    up, down = ranked(figures(seed)), ranked(-figures(seed), higher_is_better=False)
    np.testing.assert_array_equal(up.ranks, down.ranks)
    np.testing.assert_array_equal(up.beats, down.beats)


@pytest.mark.parametrize("seed", range(10))
def test_the_diagrams_bars_never_contradict_the_table(seed):
    result = ranked(values := figures(seed))
    order = places_by_row(values).mean(axis=0).argsort().tolist()
    apart, cliques = (result.beats | result.beats.T)[np.ix_(order, order)], result.cliques(order)
    for first in range(12):
        for last in range(first + 1, 12):
            barred = any(start <= first and last <= end for start, end in cliques)
            assert barred == (not apart[first : last + 1, first : last + 1].any())


def test_equal_methods_share_a_rank_and_a_bar():
    result = ranked(np.array([[1.0, 1.0], [2, 2], [3, 3]]))
    assert (result.ranks.tolist(), result.cliques([0, 1])) == ([1, 1], [(0, 1)])
    np.testing.assert_array_equal(places_by_row(np.array([[3, 1, 1, 5]])), [[2, 3.5, 3.5, 1]])


def across(sets):
    return standings(Estimate.pooled([Estimate.of(values) for values in sets], sets), np.ones(2, dtype=bool))


@pytest.mark.parametrize("sizes_and_spreads", [((4, 3), (40, 1), (12, 0.1)), ((12, 1), (2, 1)), ((30, 1), (1, 1))])
def test_across_data_sets_equal_methods_are_rarely_parted_and_each_set_weighs_alike(sizes_and_spreads):
    rng, parted = np.random.default_rng(0), 0
    for _ in range(300):
        sets = [rng.normal(size=(count, 2)) * spread for count, spread in sizes_and_spreads]
        parted += across(sets).beats.any()
    assert parted <= 20  # 5% of 300 is 15
    np.testing.assert_allclose(across(sets).means, np.mean([values.mean(axis=0) for values in sets], axis=0))


@pytest.mark.parametrize("leads", [(0.2, 0.21), (0.02, 0.9)])
def test_a_clear_lead_does_not_hang_on_whether_the_two_series_of_a_small_set_agree(leads):
    rng = np.random.default_rng(0)
    sets = [rng.normal([0.7, 0.45], 0.1, (30, 2)) for _ in range(5)]
    assert across([*sets, np.column_stack([leads, [0, 0]])]).beats[0, 1]


@pytest.mark.parametrize("seed", range(20))
def test_data_sets_of_one_size_are_tested_as_their_series_together(seed):
    values = np.random.default_rng(seed).normal([0.5, 0], 1, (30, 2))
    assert across(np.split(values, 3)).beats.any() == (stats.ttest_rel(*values.T).pvalue < 0.05)


def test_bootstrap_interval_is_near_the_normal_one():
    values = np.random.default_rng(0).normal(size=400)
    expected = values.mean() + np.array([-1.96, 1.96]) * stats.sem(values)
    assert ranked(values[:, None]).interval[:, 0] == pytest.approx(expected, abs=0.01)
