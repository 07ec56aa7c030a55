"""Random subsets of a labelled set's classes, and the peers to compare on them."""

import numpy as np
from sklearn.cluster import HDBSCAN, AgglomerativeClustering, KMeans, SpectralClustering


def draw_subset(y, rng, *, unequal, classes=None):
    """Index 5 to 30 of the classes. Unequal ones keep from 12 rows to all of theirs."""
    classes = np.unique(y) if classes is None else classes
    n_classes = rng.integers(5, min(len(classes), 30), endpoint=True)
    parts = []
    for label in rng.choice(classes, n_classes, replace=False):
        rows = rng.permutation(np.flatnonzero(y == label))
        if unequal:
            share = np.exp(rng.uniform(np.log(0.05), np.log(2)))
            rows = rows[: max(12, round(share * len(rows)))]
        parts.append(rows)
    return rng.permutation(np.concatenate(parts))


def make_peers(n_clusters):
    """Today's tools. HDBSCAN and EVoC choose their own number of clusters."""
    from evoc import EVoC

    return {
        "KMeans": KMeans(n_clusters, n_init=10, random_state=0),
        "Ward": AgglomerativeClustering(n_clusters),
        "Spectral": SpectralClustering(
            n_clusters, affinity="nearest_neighbors", random_state=0
        ),
        "HDBSCAN": HDBSCAN(min_cluster_size=10, algorithm="brute", copy=True),
        "EVoC": EVoC(random_state=0),
    }
