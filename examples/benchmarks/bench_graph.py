"""Compare GraphDiscovery with today's tools on DINOv2 embeddings.

Name parts to run only those: accuracy, more_subsets, unseen_classes, speed, large.
"""

import warnings

import numpy as np
from class_subsets import draw_subset, make_peers
from generated import make_embeddings
from harness import load_embeddings, memory, report, report_speedup, run_parts, timed

from sklearn_odisc.cluster import GraphDiscovery
from sklearn_odisc.metrics import clustering_accuracy

# The defaults were chosen on other subsets, which never held these last classes.
SEED = 2027
FIRST_UNSEEN_CLASS = 30


def benchmark_sets(n_subsets=10, seed=SEED):
    """Both full sets, and subsets of each, of which half are very unequal."""
    rng = np.random.default_rng(seed)
    sets = [load_embeddings(name) for name in ("objects20", "objects45")]
    for X, y in sets[:2]:
        for index in range(n_subsets):
            rows = draw_subset(y, rng, unequal=index % 2 == 1)
            sets.append((X[rows], y[rows]))
    return sets


@memory.cache
def peer_accuracies(X, y):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        peers = make_peers(len(set(y))).items()
        return {name: clustering_accuracy(y, m.fit_predict(X)) for name, m in peers}


def score(sets, *, with_peers=True):
    """Report the error with k given, and how often "auto" does about as well."""
    accuracies, is_close = [], []
    for X, y in sets:
        n_classes = len(set(y))
        given = GraphDiscovery(n_classes, random_state=0).fit(X)
        auto = GraphDiscovery(random_state=0).fit(X)
        accuracies.append(clustering_accuracy(y, given.labels_))
        is_close.append(
            abs(auto.n_clusters_ - n_classes) <= 0.2 * n_classes
            and clustering_accuracy(y, auto.labels_) >= accuracies[-1] - 0.03
        )
    half = None
    if with_peers:
        peers = [peer_accuracies(X, y) for X, y in sets]
        errors = {name: 1 - np.mean([row[name] for row in peers]) for name in peers[0]}
        for name, error in errors.items():
            report(f"Mean share misassigned, {name}", error)
        half = min(errors.values()) / 2
    report(
        "Mean share misassigned, GraphDiscovery", 1 - np.mean(accuracies), at_most=half
    )
    report(
        f'Share of the {len(sets)} sets where "auto" is close',
        np.mean(is_close),
        at_least=0.9,
    )


def accuracy():
    score(benchmark_sets())
    for name, target in (("objects20", 0.94), ("objects45", 0.96)):
        X, y = load_embeddings(name)
        models = [GraphDiscovery(random_state=seed).fit(X) for seed in range(20)]
        found = [clustering_accuracy(y, m.cut(len(set(y))).labels_) for m in models]
        what = f"{name}: accuracy, 20 seeds ({min(found):.3f} to {max(found):.3f})"
        report(what, np.mean(found), at_least=target)
        report("  best peer", max(peer_accuracies(X, y).values()))
        counts = [model.n_clusters_ for model in models]
        auto = np.mean([clustering_accuracy(y, model.labels_) for model in models])
        report(f'  "auto", which counts {min(counts)} to {max(counts)}', auto)


def more_subsets():
    score(benchmark_sets(100, SEED + 1)[2:], with_peers=False)


def unseen_classes():
    rng = np.random.default_rng(SEED)
    X, y = load_embeddings("objects45")
    classes = np.unique(y)[FIRST_UNSEEN_CLASS:]
    subsets = [
        draw_subset(y, rng, unequal=i % 2 == 1, classes=classes) for i in range(20)
    ]
    score([(X[rows], y[rows]) for rows in subsets])


def warm_evoc():
    """EVoC without a seed, since it then uses every core."""
    from evoc import EVoC

    EVoC().fit(make_embeddings(3000, 20)[0])
    return EVoC()


def speed():
    evoc = warm_evoc()
    times = np.array(
        [
            [timed(lambda m=m, X=X: m.fit(X))[0] for m in (GraphDiscovery(), evoc)]
            for X, _ in benchmark_sets()
        ]
    )
    report_speedup("objects20", *times[0], at_least=2)
    report_speedup("objects45", *times[1], at_least=2)
    report_speedup("All 22 sets", *times.sum(axis=0), at_least=2)
    report("The least ratio on any set", min(times[:, 1] / times[:, 0]), at_least=2)


def large():
    evoc = warm_evoc()
    for noise in (1, 2):
        X, y = make_embeddings(100_000, 200, noise=noise)
        model = GraphDiscovery(random_state=0)
        ours, labels = timed(lambda X=X, model=model: model.fit_predict(X), repeats=1)
        peer, peer_labels = timed(lambda X=X: evoc.fit_predict(X), repeats=1)
        report_speedup(f"100,000 rows, noise {noise}", ours, peer, at_least=2)
        what = f'  accuracy of "auto", which counts {model.n_clusters_} of 200'
        floor = clustering_accuracy(y, peer_labels)
        report(what, clustering_accuracy(y, labels), at_least=floor)


if __name__ == "__main__":
    run_parts(accuracy, more_subsets, unseen_classes, speed, large)
