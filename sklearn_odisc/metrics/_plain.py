"""Scores that judge clusters on the same rows that give them their meaning."""

from numpy.typing import ArrayLike

from sklearn_odisc.metrics._labels import encode_pair
from sklearn_odisc.metrics._matching import match_one_to_one
from sklearn_odisc.metrics._table import (
    class_entropy,
    commonest_classes,
    count_tables,
    remaining_entropy,
)


def purity_score(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """Compute the share of rows that belong to their cluster's commonest class.

    Purity rises as clusters are split, and is 1 with one cluster per row. To compare
    different numbers of clusters, use :func:`oracle_purity`.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The classes, as numbers or strings.
    y_pred : array-like of shape (n_samples,)
        The clusters, as numbers or strings. -1 is a cluster like any other.

    Returns
    -------
    float
        The purity, at most 1. Higher is better.

    Examples
    --------
    >>> from sklearn_odisc.metrics import purity_score
    >>> purity_score(["cat", "cat", "dog", "dog"], [0, 0, 0, 1])
    0.75
    """
    table = count_tables(*encode_pair(y_true, y_pred))
    return float(commonest_classes(table)[1].sum() / table.counts.sum())


def conditional_entropy(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    r"""Compute the doubt about a row's class that remains once its cluster is known.

    .. math:: H(X|Y) = -\sum_{x,y} p(x, y) \log_2 p(x|y)

    for class :math:`X` and cluster :math:`Y`. It falls as clusters are split. To
    compare different numbers of clusters, use :func:`oracle_conditional_entropy`.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The classes, as numbers or strings.
    y_pred : array-like of shape (n_samples,)
        The clusters, as numbers or strings. -1 is a cluster like any other.

    Returns
    -------
    float
        The entropy in bits. Lower is better: ``b`` bits leave as much doubt as a
        choice among ``2 ** b`` equally likely classes.

    Examples
    --------
    >>> from sklearn_odisc.metrics import conditional_entropy
    >>> conditional_entropy(["cat", "dog", "owl", "owl"], [0, 0, 1, 1])
    0.5
    """
    return remaining_entropy(count_tables(*encode_pair(y_true, y_pred))).item()


def entropy_gain(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """Compute how much a row's cluster tells about its class.

    This is :math:`H(X) - H(X|Y)`, the mutual information of class and cluster.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The classes, as numbers or strings.
    y_pred : array-like of shape (n_samples,)
        The clusters, as numbers or strings. -1 is a cluster like any other.

    Returns
    -------
    float
        The gain in bits, from 0 to the entropy of the classes. Higher is better.

    Examples
    --------
    >>> from sklearn_odisc.metrics import entropy_gain
    >>> entropy_gain(["cat", "dog", "owl", "owl"], [0, 0, 1, 1])
    1.0
    """
    table = count_tables(*encode_pair(y_true, y_pred))
    # Rounding can leave the difference just below zero.
    return max(0.0, (class_entropy(table) - remaining_entropy(table)).item())


def clustering_accuracy(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """Compute the accuracy of the best one-to-one match of clusters to classes.

    Rows of an unmatched cluster count as wrong, so both too many clusters and too
    few lower the score.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The classes, as numbers or strings.
    y_pred : array-like of shape (n_samples,)
        The clusters, as numbers or strings. -1 is a cluster like any other.

    Returns
    -------
    float
        The accuracy, at most 1. Higher is better.

    Examples
    --------
    >>> from sklearn_odisc.metrics import clustering_accuracy
    >>> clustering_accuracy(["cat", "cat", "dog", "dog"], [0, 1, 2, 2])
    0.75
    """
    table = count_tables(*encode_pair(y_true, y_pred))
    return float(table.n_right(match_one_to_one(table))[0] / table.counts.sum())
