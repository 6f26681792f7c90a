import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from jaxsat.likelihoods.tables._offsets import ANY_OFFSET, FAST, NO_OFFSET, SLOW


@pytest.mark.parametrize("offsets", [NO_OFFSET, ANY_OFFSET, SLOW, FAST])
@given(count=st.integers(0, 400))
def test_the_probabilities_of_all_signs_sum_to_one(offsets, count):
    receding = np.arange(count + 1)
    ratios = np.exp(offsets.compute_ln_sign_ratio(receding, np.full(count + 1, count)))
    assert_allclose(ratios @ stats.binom.pmf(receding, count, 0.5), 1)


@given(count=st.integers(1, 100))
def test_with_any_offset_every_number_of_receding_secondaries_is_equally_likely(count):
    """The primary is one more draw from their distribution, so its rank among them is uniform."""
    receding = np.arange(count + 1)
    ratios = np.exp(ANY_OFFSET.compute_ln_sign_ratio(receding, np.full(count + 1, count)))
    assert_allclose(ratios * stats.binom.pmf(receding, count, 0.5), 1 / (count + 1), rtol=1e-3)


@pytest.mark.parametrize("order", [0, 2, 4])
def test_the_classes_together_have_the_moments_of_all_offsets(order):
    assert_allclose(sum(x.fraction * x.compute_moment_ratio(order) for x in (SLOW, FAST)), 1)


@pytest.mark.parametrize("offsets", [NO_OFFSET, SLOW, FAST])
def test_drawn_signs_have_the_stated_probabilities(offsets):
    rng = np.random.default_rng(0)
    drawn = np.bincount(rng.binomial(4, offsets.draw_receding_probabilities(20_000, rng)))
    ratios = np.exp(offsets.compute_ln_sign_ratio(np.arange(5), np.full(5, 4)))
    assert stats.chisquare(drawn, drawn.sum() * ratios * stats.binom.pmf(np.arange(5), 4, 0.5)).pvalue > 1e-3
