"""How well clusters agree with known classes, as scores and as a table."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sklearn_odisc.metrics import (
    clustering_accuracy,
    conditional_entropy,
    oracle_purity,
    purity_score,
)


class Score(NamedTuple):
    """A score, worded for people."""

    name: str
    value: str
    meaning: str


class Contingency(NamedTuple):
    """Counts of shape (n_classes, n_clusters), and the labels of both."""

    counts: sparse.csr_array
    classes: np.ndarray
    clusters: np.ndarray


def agreement(y_true: Any, y_pred: Any) -> list[Score]:
    """Score a clustering, beside what no clustering at all would score."""
    one_cluster = np.zeros(len(y_true), dtype=int)
    scores = [
        Score(
            "conditional entropy",
            f"{conditional_entropy(y_true, y_pred):.2f} bits",
            "doubt left about an image's class; "
            f"{conditional_entropy(y_true, one_cluster):.2f} with no clusters",
        ),
        Score(
            "purity",
            f"{purity_score(y_true, y_pred):.3f}",
            "in their cluster's commonest class; "
            f"{purity_score(y_true, one_cluster):.3f} with no clusters",
        ),
    ]
    # A handful of images cannot be halved, and then has no such score.
    with suppress(ValueError):
        scores.append(
            Score(
                "oracle purity",
                f"{oracle_purity(y_true, y_pred):.3f}",
                "purity on held-out images, which extra clusters cannot inflate",
            )
        )
    accuracy = f"{clustering_accuracy(y_true, y_pred):.3f}"
    meaning = "right when each class gets one cluster of its own"
    return [*scores, Score("accuracy", accuracy, meaning)]


def contingency(y_true: Any, y_pred: Any) -> Contingency:
    """Count each class in each cluster. Both come in sorted order."""
    classes, rows = np.unique(y_true, return_inverse=True)
    clusters, columns = np.unique(y_pred, return_inverse=True)
    counts = sparse.csr_array((np.ones(len(rows), dtype=int), (rows, columns)))
    return Contingency(counts, classes, clusters)
