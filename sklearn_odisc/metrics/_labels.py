"""Checking labels, label sets and shares, and turning them into numbers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array, check_consistent_length

# Shares that were stored in half precision, or rounded for print, stay within this.
SHARE_SUM_TOLERANCE = 0.01


def as_array(values: Any) -> Any:
    """Make an array of anything but a sparse matrix; a lone column is a vector."""
    if sparse.issparse(values):
        return values
    array = np.asarray(values)
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        # NumPy would hide a NaN or a number among strings by making it a string.
        items = np.array(values, dtype=object)
        if not all(issubclass(kind, str) for kind in set(map(type, items.flat))):
            array = items
    return array[:, 0] if array.shape[1:] == (1,) else array


def encode_labels(labels: ArrayLike, name: str) -> tuple[NDArray, NDArray]:
    """Return the distinct labels in sorted order, and each row's place among them."""
    values = as_array(labels)
    if values.ndim != 1:
        raise ValueError(
            f"{name} must hold one label per row; got shape {values.shape}. Only F1 "
            'and Hamming accuracy (the criteria "f1" and "hamming") take an '
            "indicator matrix or shares."
        )
    if not len(values):
        raise ValueError(f"{name} is empty.")
    if values.dtype.kind in "OSUT":
        return _encode_by_hashing(values, name)
    if values.dtype.kind == "f":
        assert_all_finite(values, input_name=name)
    if values.dtype.kind in "iu" and np.can_cast(values.dtype, np.intp):
        lowest = int(values.min())
        if int(values.max()) - lowest < 4 * len(values):
            # Counting is linear, where np.unique would sort.
            offsets = np.subtract(values, lowest, dtype=np.intp)
            present = np.bincount(offsets) > 0
            distinct = (np.flatnonzero(present) + lowest).astype(values.dtype)
            return distinct, (np.cumsum(present) - 1)[offsets]
    return np.unique(values, return_inverse=True)


def _encode_by_hashing(values: NDArray, name: str) -> tuple[NDArray, NDArray]:
    items = values.tolist()
    try:
        distinct = sorted(set(items))
        usable = all(label is not None and label == label for label in distinct)
    except TypeError:
        usable = False
    if not usable:
        raise ValueError(
            f"{name} must be all numbers or all strings, with no missing value "
            "(None or NaN)."
        )
    places = {label: place for place, label in enumerate(distinct)}
    codes = np.fromiter(map(places.__getitem__, items), np.intp, len(items))
    return np.array(distinct, dtype=values.dtype), codes


def one_hot(codes: NDArray, n_columns: int) -> sparse.csr_array:
    """Give each row a one in the column of its code, or none for a negative code."""
    kept = codes >= 0
    starts = np.concatenate([[0], np.cumsum(kept)])
    ones = np.ones(starts[-1], dtype=np.intp)
    return sparse.csr_array((ones, codes[kept], starts), (len(codes), n_columns))


def encode_label_sets(y_true: ArrayLike) -> tuple[NDArray, sparse.csr_array]:
    """Return the classes, and the indicator matrix of each row's set of them."""
    values = as_array(y_true)
    if values.ndim != 2:
        classes, codes = encode_labels(values, "y_true")
        return classes, one_hot(codes, len(classes))
    sets = sparse.csr_array(
        check_array(values, accept_sparse="csr", dtype=float, input_name="y_true"),
        copy=True,
    )
    sets.sum_duplicates()
    sets.eliminate_zeros()
    if (sets.data != 1).any():
        raise ValueError("An indicator matrix y_true must hold only 0 and 1.")
    return np.arange(sets.shape[1]), sets.astype(np.intp)


def encode_strata(y_true: ArrayLike) -> NDArray:
    """Number the distinct labels, or the distinct label sets, and code each row."""
    values = as_array(y_true)
    if values.ndim == 2:
        # A random projection is a hash.
        values = encode_label_sets(values)[1] @ np.random.default_rng(0).random(
            values.shape[1]
        )
    return encode_labels(values, "y_true")[1]


def encode_clusters_or_shares(y_pred: ArrayLike) -> tuple[NDArray, NDArray]:
    """Return the clusters, and either a vector of codes or a matrix of shares."""
    values = as_array(y_pred)
    if values.ndim != 2:
        return encode_labels(values, "y_pred")
    if sparse.issparse(values):
        values = values.toarray()
    shares = check_array(values, dtype=float, input_name="y_pred")
    if shares.min() < 0 or shares.sum(axis=1).max() > 1 + SHARE_SUM_TOLERANCE:
        raise ValueError(
            "A matrix y_pred must hold shares: no negative values, and rows that sum "
            "to at most 1. If it holds distances, pass the cluster labels instead."
        )
    return np.arange(shares.shape[1]), shares


def encode_pair(y_true: ArrayLike, y_pred: ArrayLike) -> tuple[NDArray, NDArray]:
    """Return the codes of each row's class and cluster."""
    classes = encode_labels(y_true, "y_true")[1]
    clusters = encode_labels(y_pred, "y_pred")[1]
    check_consistent_length(classes, clusters)
    return classes, clusters
