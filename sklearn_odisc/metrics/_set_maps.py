"""The best map from clusters to classes or void, when each row has a set of classes.

``sets`` is a sparse indicator matrix of rows by classes. ``found`` is a vector of
cluster codes, or a matrix of rows by clusters that holds shares. ``names`` gives each
cluster a class code, or ``VOID``.
"""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_scalar

from sklearn_odisc.metrics._labels import one_hot
from sklearn_odisc.metrics._table import commonest_classes

SET_CRITERIA = ("f1", "hamming")
VOID = -1
# Equation 12 of Tuytelaars et al.
SHARE_THRESHOLD = 0.01
MAX_SWEEPS = 20


def check_threshold(threshold: float) -> None:
    """Refuse a threshold that every share, or none, would pass."""
    check_scalar(threshold, "threshold", Real)
    if not 0 <= threshold < 1:
        raise ValueError(f"threshold must be at least 0 and below 1; got {threshold}.")


def predict_sets(
    names: NDArray, found: NDArray, n_classes: int, threshold: float
) -> sparse.csr_array:
    """Return the indicator matrix of the classes predicted for each row."""
    if found.ndim == 1:
        return one_hot(names[found], n_classes)
    class_shares = found @ one_hot(names, n_classes)
    return sparse.csr_array(class_shares > threshold, dtype=np.intp)


def score_set_map(
    names: NDArray,
    sets: sparse.csr_array,
    found: NDArray,
    criterion: str,
    threshold: float,
) -> float:
    """Return the pooled F1 or the Hamming accuracy of a map."""
    predicted = predict_sets(names, found, sets.shape[1], threshold)
    return float(_score(sets.multiply(predicted).nnz, predicted.nnz, sets, criterion))


def _score(
    n_right: Any, n_predicted: Any, sets: sparse.csr_array, criterion: str
) -> NDArray:
    n_listed = sets.nnz + n_predicted
    if criterion == "f1":
        return 2 * n_right / np.maximum(n_listed, 1)
    return 1 - (n_listed - 2 * n_right) / (sets.shape[0] * sets.shape[1])


def fit_set_map(
    sets: sparse.csr_array,
    found: NDArray,
    n_clusters: int,
    criterion: str,
    threshold: float,
) -> NDArray:
    """Name the clusters: exactly for labels, by coordinate ascent for shares."""
    if found.ndim == 1:
        table = (one_hot(found, n_clusters).T @ sets).tocsr()
        sizes = np.bincount(found, minlength=n_clusters)
        return _name_disjoint_clusters(table, sizes, sets, criterion)

    # Starts: as if no two clusters shared a row, by area and by presence; all void.
    starts = [
        _name_disjoint_clusters(
            sparse.csr_array(weights.T @ sets), weights.sum(axis=0), sets, criterion
        )
        for weights in (found, (found > threshold).astype(float))
    ]
    starts = np.unique([*starts, np.full(n_clusters, VOID)], axis=0).tolist()
    shares = np.ascontiguousarray(found.T)
    results = [_ascend(start, sets, shares, criterion, threshold) for start in starts]
    return max(results, key=lambda result: result[0])[1]


def _name_disjoint_clusters(
    table: sparse.csr_array, sizes: NDArray, sets: sparse.csr_array, criterion: str
) -> NDArray:
    """Give each cluster its commonest class, where that is frequent enough to pay."""
    classes, n_right = commonest_classes(table)
    if criterion == "hamming":
        return np.where(2 * n_right > sizes, classes, VOID)
    # A cluster helps if its frequency is at least half the best F1, so the best
    # choice is some number of the clusters with the highest frequencies.
    order = np.argsort(-n_right / np.where(sizes > 0, sizes, 1))
    all_right, all_predicted = np.cumsum(n_right[order]), np.cumsum(sizes[order])
    best = _score(all_right, all_predicted, sets, criterion).argmax()
    pays = n_right * (sets.nnz + all_predicted[best]) >= all_right[best] * sizes
    return np.where(pays & (n_right > 0), classes, VOID)


def _ascend(
    start: NDArray,
    sets: sparse.csr_array,
    shares: NDArray,
    criterion: str,
    threshold: float,
) -> tuple[float, NDArray]:
    """Rename one cluster at a time while that helps; return the score and the names.

    ``shares`` is clusters by rows.
    """
    names = np.array(start)
    truth = sets.T.astype(bool).toarray(order="C")  # classes by rows, as is `totals`
    totals = one_hot(names, len(truth)).T @ shares
    absent = totals <= threshold
    n_predicted = np.count_nonzero(~absent)
    n_right = np.count_nonzero(truth & ~absent)

    def rename(cluster: int, name: int) -> None:
        nonlocal n_predicted, n_right
        changed = max(names[cluster], name)  # one of the two is void
        names[cluster] = name
        if changed == VOID:
            return
        # Summed afresh: subtracting shares would leave rounding at the threshold.
        totals[changed] = shares[names == changed].sum(axis=0)
        now_absent = totals[changed] <= threshold
        flips = absent[changed].astype(np.intp) - now_absent
        n_predicted += flips.sum()
        n_right += flips @ truth[changed]
        absent[changed] = now_absent

    # Rows where a cluster's share is too small to change a sum can be skipped.
    counted = [np.flatnonzero(share + threshold > threshold) for share in shares]
    n_settled = 0
    for step in range(MAX_SWEEPS * len(names)):
        cluster = step % len(names)
        old, rows = names[cluster], counted[cluster]
        rename(cluster, VOID)
        among = slice(None) if 3 * len(rows) > shares.shape[1] else rows
        gained = totals[:, among] > threshold - shares[cluster, among]
        gained &= absent[:, among]
        more_predicted = np.append(gained.sum(axis=1, dtype=np.int32), 0)
        gained &= truth[:, among]
        more_right = np.append(gained.sum(axis=1, dtype=np.int32), 0)
        # Void comes last, where the index VOID finds it.
        scores = _score(
            n_right + more_right, n_predicted + more_predicted, sets, criterion
        )
        best = VOID if scores[VOID] == scores.max() else int(scores.argmax())
        rename(cluster, best if scores[best] > scores[old] else old)
        n_settled = n_settled + 1 if names[cluster] == old else 1
        if n_settled == len(names):
            break
    return float(_score(n_right, n_predicted, sets, criterion)), names
