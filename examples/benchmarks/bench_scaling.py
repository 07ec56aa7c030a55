"""Measure how time and memory grow with the number of rows.

Name parts to run only those: tenfold, million, forced.
"""

import resource
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from generated import make_counts, make_embeddings
from harness import (
    load_embeddings,
    load_words,
    peak_megabytes,
    report,
    run_parts,
    timed,
)

from sklearn_odisc import cluster
from sklearn_odisc.metrics import clustering_accuracy, conditional_entropy

METHODS = [getattr(cluster, name) for name in cluster.__all__]


def report_growth(what, fit, small, large):
    few = timed(partial(fit, small), patience=0.5)[0]
    many = timed(partial(fit, large), patience=0.5)[0]
    report(f"{what}: {few:.2f} s to {many:.2f} s", many / few, at_most=13)


def tenfold():
    """Every method, from 10,000 to 100,000 rows, with 20 clusters."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.npy"
        np.save(path, make_embeddings(100_000, 20)[0])
        forms = {
            "memory map": np.load(path, mmap_mode="r"),
            "CSR": make_counts(100_000, 20, n_words=1000, length=100)[0],
        }
        for form, X in forms.items():
            for method in METHODS:
                fit = method(20, random_state=0).fit
                report_growth(f"{method.__name__}, {form}", fit, X[:10_000], X)
                memory = peak_megabytes(partial(fit, X))
                report("  megabytes above the input", memory, at_most=1000)


def million():
    """Run this part alone, since it reports the peak of the whole process."""
    X, y = make_embeddings(1_000_000, 200)
    for model in (cluster.GraphDiscovery(), cluster.KMeansDiscovery(200)):
        model.set_params(random_state=0)
        report_growth(type(model).__name__, model.fit, X[:100_000], X)
        report("  accuracy", clustering_accuracy(y, model.labels_))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    report("Peak megabytes of the process, input included", peak, at_most=4000)


def forced():
    """The large-data paths, on half of objects20, against the exact ones."""

    def mean_score(score, method, n_seeds, X, y, **options):
        models = [method(20, random_state=seed, **options) for seed in range(n_seeds)]
        return np.mean([score(y, model.fit_predict(X)) for model in models])

    for method in (cluster.SpectralDiscovery, cluster.KernelPCADiscovery):
        bits = partial(
            mean_score, conditional_entropy, method, 5, *load_words("objects20")
        )
        exact, sampled = bits(), bits(n_landmarks=2000)
        what = f"{method.__name__}: bits lost ({exact:.3f} to {sampled:.3f})"
        report(what, sampled - exact, at_most=0.05)
    data = load_embeddings("objects20")
    accuracy = partial(
        mean_score, clustering_accuracy, cluster.GraphDiscovery, 20, *data
    )
    exact, sampled = accuracy(), accuracy(max_samples=2000)
    what = f"GraphDiscovery: points lost ({exact:.3f} to {sampled:.3f})"
    report(what, 100 * (exact - sampled), at_most=1)


if __name__ == "__main__":
    run_parts(tenfold, million, forced)
