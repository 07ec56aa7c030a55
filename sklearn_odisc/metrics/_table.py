"""The sparse table of counts, clusters by classes, and what is read from it."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

# A table of up to this many cells (32 MB) may be made dense.
MAX_DENSE_CELLS = 2**22


def count_table(
    classes: NDArray, clusters: NDArray, n_clusters: int | None = None
) -> sparse.csr_array:
    """Count the rows of each cluster and class, given their codes."""
    n_classes = int(classes.max()) + 1
    n_clusters = n_clusters or int(clusters.max()) + 1
    cells = clusters * n_classes + classes
    if n_clusters * n_classes <= 4 * len(cells):
        counts = np.bincount(cells)
        cells = np.flatnonzero(counts)
        counts = counts[cells]
    else:
        cells, counts = np.unique(cells, return_counts=True)
    starts = np.searchsorted(cells, np.arange(n_clusters + 1) * n_classes)
    return sparse.csr_array(
        (counts, cells % n_classes, starts), shape=(n_clusters, n_classes)
    )


def entry_rows(table: sparse.csr_array) -> NDArray:
    """Return the row of each stored count."""
    return np.repeat(np.arange(table.shape[0]), np.diff(table.indptr))


def commonest_classes(table: sparse.csr_array) -> tuple[NDArray, NDArray]:
    """Return each cluster's commonest class, the first of any tie, and its count."""
    rows = entry_rows(table)
    counts = np.zeros(table.shape[0], dtype=table.dtype)
    np.maximum.at(counts, rows, table.data)
    largest = table.data == counts[rows]
    classes = np.full(table.shape[0], table.shape[1] - 1)
    np.minimum.at(classes, rows[largest], table.indices[largest].astype(np.intp))
    return classes, counts


def class_entropy(table: sparse.csr_array) -> float:
    """Return H(class) in bits."""
    sizes = np.bincount(table.indices, table.data)
    frequencies = sizes[sizes > 0] / sizes.sum()
    return float(np.sum(frequencies * np.log2(1 / frequencies)))


def remaining_entropy(table: sparse.csr_array) -> float:
    """Return H(class | cluster) in bits."""
    rows = entry_rows(table)
    sizes = np.bincount(rows, table.data)
    return float(np.sum(table.data * np.log2(sizes[rows] / table.data)) / sizes.sum())


def match_one_to_one(table: sparse.csr_array) -> tuple[NDArray, NDArray]:
    """Pair clusters with classes so that the pairs hold the most rows.

    Clusters and classes with no rows in common may be left unpaired.
    """
    n_clusters, n_classes = table.shape
    if n_clusters * n_classes <= MAX_DENSE_CELLS:
        # Too small to outweigh one row, this sends ties to the earlier class.
        lateness = np.arange(n_classes) / n_classes**2
        return linear_sum_assignment(table.toarray() - lateness, maximize=True)
    # The sparse solver must pair every class, so each gets a spare, empty cluster.
    # It reads zero as no edge, so every weight is raised by one.
    weights = table.T.astype(float)
    weights.data += 1
    weights = sparse.hstack([weights, sparse.eye_array(n_classes)], format="csr")
    weights.indices, weights.indptr = (
        weights.indices.astype(np.int32),
        weights.indptr.astype(np.int32),
    )
    classes, clusters = min_weight_full_bipartite_matching(weights, maximize=True)
    real = clusters < n_clusters
    return clusters[real], classes[real]
