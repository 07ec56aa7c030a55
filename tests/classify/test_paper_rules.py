"""The paper's equations, against SciPy and against the formulas written out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from scipy.stats import multivariate_t
from sklearn.datasets import load_wine
from sklearn.neighbors import NearestCentroid

from sklearn_odisc.classify import BayesianTClassifier, ProjectionDistanceClassifier


def moments(X, y):
    groups = [X[y == label] for label in np.unique(y)]
    covariances = [np.atleast_2d(np.cov(rows.T, bias=True)) for rows in groups]
    variance = np.mean([np.trace(S) / len(S) for S in covariances])
    return groups, covariances, variance


def top_eigen(S, k):
    values, vectors = np.linalg.eigh(S)
    return values[::-1][:k].clip(0), vectors[:, ::-1][:, :k]


def scipy_scores(X, y, queries, strengths, k=None):
    groups, covariances, variance = moments(X, y)
    n = X.shape[1]
    scores = []
    for rows, S, N0 in zip(
        groups, covariances, np.broadcast_to(strengths, len(groups)), strict=True
    ):
        if k is not None:
            values, vectors = top_eigen(S, k)
            S = vectors * values @ vectors.T
        T = len(rows) + N0
        blended = (1 - N0 / T) * S + N0 / T * variance * np.eye(n)
        density = multivariate_t(rows.mean(0), T * blended / (T - n + 1), T - n + 1)
        scores.append(density.logpdf(queries) + np.log(len(rows) / len(X)))
    return np.column_stack(scores)


@pytest.mark.parametrize(
    ("sizes", "n_features", "strengths", "k"),
    [
        ([2, 4, 9], 1, 0, None),
        ([9, 30, 200], 8, 0, None),
        ([9, 30, 200], 8, 1e-9, None),
        ([1, 2, 200], 8, 7, None),
        ([3, 30, 200], 12, [8.5, 0, 40], None),
        ([1, 5, 20], 60, 70, None),
        ([3, 30, 200], 12, 15, 4),
        ([2, 5, 20], 60, 70, 3),
        ([21] * 30 + [4, 1], 20, 25, None),
    ],
)
def test_equations_4_and_5_are_scipys_t(make_classes, sizes, n_features, strengths, k):
    X, y, queries, _ = make_classes(sizes, n_features)
    X, queries = 7 * X + 100, 7 * queries + 100
    model = BayesianTClassifier("isotropic", prior_strength=strengths, n_components=k)
    expected = scipy_scores(X, y, queries, strengths, k)
    assert_allclose(model.fit(X, y).decision_function(queries), expected, 0, 1e-8)
    assert_allclose(model.predict_log_proba(queries), log_softmax(expected, 1), 0, 1e-8)


def test_equation_4_stays_exact_for_distant_classes(make_classes):
    X, y, queries, _ = make_classes([4, 6, 30], 8, gap=1e5)
    model = BayesianTClassifier("isotropic", prior_strength=5).fit(X, y)
    expected = scipy_scores(X, y, queries, 5)
    assert_allclose(model.decision_function(queries), expected, 0, 1e-8)


def test_equation_4_stays_exact_for_features_in_unequal_units():
    X, y = load_wine(return_X_y=True)
    model = BayesianTClassifier("isotropic", prior_strength=0).fit(X, y)
    assert_allclose(model.decision_function(X), scipy_scores(X, y, X, 0), 0, 1e-8)


@pytest.mark.parametrize("k", [1, 6, 40])
def test_equation_5_as_printed(make_classes, k):
    X, y, queries, _ = make_classes([3, 10, 20], 40)
    strengths = [0.5, 2, 3]  # Too weak for the density to exist.
    groups, covariances, variance = moments(X, y)
    expected = []
    for rows, S, N0 in zip(groups, covariances, strengths, strict=True):
        T = len(rows) + N0
        alpha, d = N0 / T, queries - rows.mean(0)
        values, vectors = top_eigen(S, k)
        blended = (1 - alpha) * values + alpha * variance
        distance = (d**2).sum(1) - (d @ vectors) ** 2 @ ((1 - alpha) * values / blended)
        g = (T + 1) * np.log1p(distance / (N0 * variance)) + np.log(blended).sum()
        expected.append(-g / 2 + np.log(len(rows) / len(X)))
    model = BayesianTClassifier(
        "isotropic", prior_strength=strengths, n_components=k, normalized=False
    ).fit(X, y)
    assert_allclose(model.decision_function(queries), np.transpose(expected), 0, 1e-8)


def test_names_the_least_strength_that_gives_a_density(make_classes):
    X, y, _, _ = make_classes([20, 3, 8], 12)
    with pytest.raises(ValueError, match=r"Class 1 .* above 8 \(9 works\)"):
        BayesianTClassifier("isotropic", prior_strength=8).fit(X, y)
    model = BayesianTClassifier("isotropic", prior_strength=8.01).fit(X, y)
    assert model.degrees_of_freedom_[1] == pytest.approx(0.01)


def test_no_prior_needs_full_rank(make_classes):
    X, y, _, _ = make_classes([20, 20], 4)
    X[y == 1, 0] = X[y == 1, 1]
    with pytest.raises(ValueError, match="full rank, but class 1 keeps 3 of 4"):
        BayesianTClassifier("isotropic", prior_strength=0).fit(X, y)


@pytest.mark.parametrize(
    ("n_features", "k", "alpha"),
    [(8, None, 0.5), (8, 3, 0.2), (8, 3, 0), (60, 3, 0), (60, None, 0.9)],
)
def test_equations_6_and_7(make_classes, n_features, k, alpha):
    X, y, queries, _ = make_classes([5, 12, 30], n_features)
    groups, covariances, variance = moments(X, y)
    expected = []
    for rows, S in zip(groups, covariances, strict=True):
        values, vectors = top_eigen(S, k)
        weights = (1 - alpha) * values / ((1 - alpha) * values + alpha * variance)
        d = queries - rows.mean(0)
        expected.append((d @ vectors) ** 2 @ weights - (d**2).sum(1))
    model = ProjectionDistanceClassifier(k, alpha=alpha).fit(X, y)
    assert_allclose(model.decision_function(queries), np.transpose(expected), 0, 1e-8)


def test_projection_at_alpha_1_is_the_nearest_mean(make_classes):
    X, y, queries, _ = make_classes([5, 12, 30], 6, gap=0.3)
    assert_array_equal(
        ProjectionDistanceClassifier(alpha=1).fit(X, y).predict(queries),
        NearestCentroid().fit(X, y).predict(queries),
    )


@pytest.mark.parametrize("k", [None, 6])
def test_plain_projection_needs_fewer_components_than_features(make_classes, k):
    X, y, _, _ = make_classes([12, 30], 6)
    with pytest.raises(ValueError, match="less than the 6 features"):
        ProjectionDistanceClassifier(k, alpha=0).fit(X, y)
