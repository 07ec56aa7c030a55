"""The best map from clusters to classes, when each row has one class."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sklearn_odisc.metrics._partition import merge_rows, partition_clusters
from sklearn_odisc.metrics._table import commonest_classes, match_one_to_one

LABEL_CRITERIA = ("purity", "entropy")


def fit_label_map(table: sparse.csr_array, criterion: str) -> NDArray:
    """Give each cluster a class. A cluster with no rows gets the commonest of all."""
    seen = np.diff(table.indptr) > 0
    class_sizes = np.bincount(table.indices, table.data)
    if criterion == "purity":
        return np.where(seen, commonest_classes(table)[0], class_sizes.argmax())
    names = np.full(len(seen), class_sizes.argmax())
    classes = np.flatnonzero(class_sizes)
    table = table[np.flatnonzero(seen)][:, classes]
    parts = partition_clusters(table)
    names[seen] = classes[_name_parts(merge_rows(table, parts))[parts]]
    return names


def _name_parts(table: sparse.csr_array) -> NDArray:
    """Give each part a class of its own, so that most rows get theirs."""
    n_parts, n_classes = table.shape
    names = np.full(n_parts, -1)
    parts, classes = match_one_to_one(table)
    names[parts] = classes
    spare = np.setdiff1d(np.arange(n_classes), classes, assume_unique=True)
    names[names < 0] = spare[: n_parts - len(parts)]
    return names
