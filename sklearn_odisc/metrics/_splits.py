"""Splitting rows into a part to fit on and a part to score."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import check_cv
from sklearn.utils import check_consistent_length, check_scalar

from sklearn_odisc.metrics._labels import as_array, encode_labels, encode_strata

N_HALVINGS = 5
# An entropy needs two rows in each half.
MIN_ROWS_TO_HALVE = 4


def make_splits(
    cv: Any, y: ArrayLike, groups: ArrayLike | None
) -> Iterator[tuple[NDArray, NDArray]]:
    """Yield the row numbers of both parts of each split that ``cv`` describes."""
    strata = encode_strata(y)
    if groups is not None:
        groups = as_array(groups)
        check_consistent_length(strata, groups)
    if cv is None:
        check_enough_rows(len(strata), MIN_ROWS_TO_HALVE)
        splits = _stratified_folds(strata, groups, 2, N_HALVINGS)
    elif isinstance(cv, Integral):
        check_scalar(cv, "cv", Integral, min_val=2)
        splits = _stratified_folds(strata, groups, int(cv), 1)
    else:
        splits = check_cv(cv).split(strata, as_array(y), groups)

    rows = np.arange(len(strata))
    n_splits = 0
    for fitted, scored in splits:
        if not (len(fitted) and len(scored)):
            raise ValueError("cv gave a split with an empty part.")
        n_splits += 1
        # Indexing turns masks and ranges into row numbers, and checks their bounds.
        yield rows[np.asarray(fitted)], rows[np.asarray(scored)]
    if not n_splits:
        raise ValueError("cv gave no splits. A generator of splits works only once.")


def check_enough_rows(n_rows: int, n_needed: int) -> None:
    """Refuse to score too few rows, and say what works instead."""
    if n_rows < n_needed:
        raise ValueError(
            f"This score needs at least {n_needed} rows; got {n_rows}. For LeaveOneOut "
            "or very small folds, wrap the clusterer in sklearn_odisc.model_selection."
            'OracleClassifier and use scoring="accuracy".'
        )


def _stratified_folds(
    strata: NDArray, groups: ArrayLike | None, n_folds: int, n_repeats: int
) -> Iterator[tuple[NDArray, NDArray]]:
    """Deal shuffled rows, or whole groups, into folds, one stratum after another.

    Unlike scikit-learn's stratified splitters, this takes classes of a single row.
    """
    unit_of_row = np.arange(len(strata))
    if groups is not None:
        codes = encode_labels(groups, "groups")[1]
        # Numbered by first appearance, so that the groups' names do not matter.
        first_rows = np.unique(codes, return_index=True)[1]
        first_rows, unit_of_row = np.unique(first_rows[codes], return_inverse=True)
        strata = strata[first_rows]
    n_units = len(strata)
    if n_units < n_folds:
        raise ValueError(
            f"Cannot split {n_units} {'row' if groups is None else 'group'}(s) into "
            f"{n_folds} parts. sklearn_odisc.model_selection.OracleClassifier scores "
            "a fold without splitting it."
        )
    rng = np.random.default_rng(0)
    positions = np.arange(n_units)
    for _ in range(n_repeats):
        shuffled = rng.permutation(n_units)
        # Strata take turns by first appearance, so their names do not matter either.
        first_seen = np.full(strata.max() + 1, n_units)
        np.minimum.at(first_seen, strata[shuffled], positions)
        turn = np.argsort(np.argsort(first_seen))
        # NumPy sorts integers of 16 bits or fewer in linear time.
        turn = turn.astype(np.min_scalar_type(len(turn)))
        dealt = shuffled[np.argsort(turn[strata[shuffled]], kind="stable")]
        fold_of_unit = np.empty(n_units, dtype=np.intp)
        fold_of_unit[dealt] = positions % n_folds
        folds = fold_of_unit[unit_of_row]
        for fold in range(n_folds):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
