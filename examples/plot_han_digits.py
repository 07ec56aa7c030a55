"""
Digits: error and cost against the number of features
=====================================================

The third experiment of Han et al., on scikit-learn's small digits. Each becomes 400
gradient directions, which PCA reduces. The plug-in rule stops existing once a class has
no more rows than features. The others go on, but with unequal classes the paper's rules
favour some sizes of class, which the self-tuning default corrects.

:doc:`/papers/han` has the same plot for MNIST.
"""

import time

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import LogLocator, NullFormatter
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from sklearn_odisc.classify import BayesianTClassifier, ProjectionDistanceClassifier
from sklearn_odisc.image import GradientDirections


def make_rules(sizes, n_features):
    """Set up each rule with equal class priors, and α = 1/2 (so N₀ = N, by eq 11)."""
    k = min(n_features // 3, 40)
    paper = {"covariance_prior": "isotropic", "priors": "uniform"}
    rules = {
        "self-tuning default": BayesianTClassifier(priors="uniform"),
        # A small class needs a stronger prior than that for its density to exist.
        "t rule (eq 4)": BayesianTClassifier(
            prior_strength=np.maximum(sizes, n_features), **paper
        ),
        "top eigenvectors (eq 5)": BayesianTClassifier(
            prior_strength=sizes, n_components=k, normalized=False, **paper
        ),
        "modified projection (eq 6)": ProjectionDistanceClassifier(k),
        "projection (eq 7)": ProjectionDistanceClassifier(k, alpha=0),
    }
    if sizes.min() > n_features:
        rules["plug-in rule (eq 8)"] = QuadraticDiscriminantAnalysis(
            priors=np.full(10, 0.1), tol=0
        )
    return rules


def measure(X, y, X_test, y_test, dimensions):
    """Map each rule to rows of (features, error in %, microseconds per prediction)."""
    pca = PCA(max(dimensions), svd_solver="covariance_eigh").fit(np.float64(X))
    X, X_test = pca.transform(X), pca.transform(X_test)
    results = {}
    for n in dimensions:
        for name, rule in make_rules(np.bincount(y), n).items():
            rule.fit(X[:, :n], y)
            start = time.perf_counter()
            error = np.mean(rule.predict(X_test[:, :n]) != y_test)
            cost = (time.perf_counter() - start) / len(y_test)
            results.setdefault(name, []).append((n, 100 * error, 1e6 * cost))
    return {name: np.array(rows) for name, rows in results.items()}


def plot_experiment(X, y, X_test, y_test, designs, dimensions):
    """Plot the errors for two designs of class sizes, and the first one's costs."""
    fig, axes = plt.subplots(1, 3, figsize=(11, 4.2), layout="constrained")
    axes[1].sharey(axes[0])
    for ax, (title, sizes) in zip(axes, designs.items(), strict=False):
        sizes = np.resize(sizes, 10)
        rows = np.concatenate([np.flatnonzero(y == k)[:n] for k, n in enumerate(sizes)])
        results = measure(X[rows], y[rows], X_test, y_test, dimensions)
        for name, table in results.items():
            ax.loglog(table[:, 0], table[:, 1], ".-", label=name)
            if ax is axes[0]:
                axes[2].loglog(table[:, 0], table[:, 2], ".-")
        ax.set(title=title, ylabel="Test error (%)")
    axes[2].set(title="Cost, with equal classes", ylabel="Microseconds per prediction")
    for ax in axes:
        ax.set_xticks(dimensions, dimensions)
        ax.set_xlabel("Features")
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(NullFormatter())
    fig.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3
    )
    return fig


# %%
if __name__ == "__main__":
    digits = load_digits()
    X, y = GradientDirections().fit_transform(digits.images), digits.target
    designs = {"60 rows a class": [60], "80, 30 and 10 rows in turn": [80, 30, 10]}
    plot_experiment(X[::2], y[::2], X[1::2], y[1::2], designs, [3, 8, 20, 50, 150, 400])
    plt.show()
