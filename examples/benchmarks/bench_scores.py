"""Time the scores beside scikit-learn's, and beside the fits that they judge."""

import numpy as np
from harness import report, report_speedup, timed
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_mutual_info_score, homogeneity_score
from sklearn.model_selection import StratifiedKFold, cross_validate

from sklearn_odisc import metrics

PLAIN = [
    metrics.purity_score,
    metrics.conditional_entropy,
    metrics.entropy_gain,
    metrics.clustering_accuracy,
]


def noisy_labels(n_rows, n_classes, n_clusters):
    """Classes, and clusters that follow them in seven rows of ten."""
    rng = np.random.default_rng(0)
    clusters = rng.integers(n_clusters, size=n_rows)
    noise = rng.integers(n_classes, size=n_rows)
    return np.where(rng.random(n_rows) < 0.7, clusters % n_classes, noise), clusters


def plain_scores():
    for n_rows, n_classes, n_clusters, kind in [
        (200, 5, 5, int),
        (1_000_000, 20, 20, int),
        (1_000_000, 100, 10_000, int),
        (1_000_000, 20, 20, "U8"),
    ]:
        classes, clusters = noisy_labels(n_rows, n_classes, n_clusters)
        labels = classes.astype(kind), clusters
        peer = timed(lambda labels=labels: homogeneity_score(*labels))[0]
        ours = max(timed(lambda f=f, labels=labels: f(*labels))[0] for f in PLAIN)
        names = "numbers" if kind is int else "strings"
        what = f"Slowest plain score, {n_rows} {names}, {n_clusters} clusters"
        report_speedup(what, ours, peer, at_least=2)


def entropy_oracle():
    # The classes overlap, so that most clusters are mixed and the search has work.
    for n_rows, n_clusters in [(20_000, 1000), (40_000, 10_000)]:
        X, y = make_blobs(n_rows, 32, centers=100, cluster_std=8, random_state=0)
        model = KMeans(n_clusters, random_state=0)
        X = X.astype(np.float32)
        peer, labels = timed(lambda X=X, model=model: model.fit_predict(X))
        ours = timed(lambda y=y, labels=labels: metrics.oracle_entropy_gain(y, labels))[
            0
        ]
        report(f"Purity of {n_clusters} clusters", metrics.purity_score(y, labels))
        what = f"Entropy oracle against KMeans.fit, {n_clusters} clusters"
        report_speedup(what, ours, peer, at_least=1)


def scorers_in_cross_validate():
    """No library has oracle scorers; its nearest is also adjusted for chance."""
    cv = StratifiedKFold(2, shuffle=True, random_state=0)
    for n_rows, n_classes, n_clusters in [
        (200, 5, 5),
        (5000, 20, 60),
        (100_000, 20, 60),
    ]:
        X, y = make_blobs(n_rows, 32, centers=n_classes, cluster_std=10, random_state=0)
        model = KMeans(n_clusters, max_iter=10, random_state=0)

        def seconds(scoring, X=X, y=y, model=model):
            runs = [
                cross_validate(model, X, y, scoring=scoring, cv=cv) for _ in range(2)
            ]
            return min(run["score_time"].min() for run in runs)

        plain_peer = seconds("homogeneity_score")
        oracle_peer = seconds("adjusted_mutual_info_score")
        for name in metrics.get_scorer_names():
            peer = oracle_peer if "oracle" in name else plain_peer
            ours = seconds(metrics.get_scorer(name))
            report_speedup(f"{name}, {n_rows} rows", ours, peer)


def million_rows():
    labels = noisy_labels(1_000_000, 100, 1000)
    peer = timed(lambda: adjusted_mutual_info_score(*labels), repeats=1)[0]
    for score in (
        metrics.oracle_purity,
        metrics.oracle_entropy_gain,
        metrics.oracle_f1,
    ):
        ours = timed(lambda score=score: score(*labels), repeats=1)[0]
        report_speedup(f"{score.__name__}, a million rows", ours, peer)


if __name__ == "__main__":
    plain_scores()
    entropy_oracle()
    scorers_in_cross_validate()
    million_rows()
