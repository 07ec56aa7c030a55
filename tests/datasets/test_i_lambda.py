import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.naive_bayes import GaussianNB

from sklearn_odisc.datasets import make_i_lambda


def test_has_the_papers_moments_and_bayes_error():
    X, y = make_i_lambda(200_000, random_state=0)
    model = GaussianNB().fit(X, y)  # The true model: both covariances are diagonal.
    assert model.theta_[:, [0, 7]] == pytest.approx(
        np.array([[0, 0], [3.86, 0.01]]), abs=0.03
    )
    assert model.var_[:, 1] == pytest.approx([1, 12.06], rel=0.02)
    assert 1 - model.score(X, y) == pytest.approx(0.018, abs=0.001)


def test_sizes_order_and_seed():
    assert_array_equal(make_i_lambda((3, 2), shuffle=False)[1], [0, 0, 0, 1, 1])
    X, y = make_i_lambda(21, random_state=0)
    assert_array_equal(np.bincount(y), [11, 10])
    assert (np.diff(y) < 0).any()
    assert_array_equal(make_i_lambda(21, random_state=0)[0], X)


@pytest.mark.parametrize("n_samples", [-1, 2.5, (1, 2, 3)])
def test_refuses_bad_sizes(n_samples):
    with pytest.raises((TypeError, ValueError), match="n_samples"):
        make_i_lambda(n_samples)
