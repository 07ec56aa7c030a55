"""Sparse tables of counts, clusters by classes, and what is read from them.

An oracle score needs a small table for each of its splits. NumPy takes longer to be
called than to work on one of those, so they are stacked and handled together.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Tables(NamedTuple):
    """The non-zero entries of an array of tables by clusters by classes, in order.

    ``rows`` numbers the clusters through the whole stack.
    """

    tables: NDArray
    rows: NDArray
    classes: NDArray
    counts: NDArray
    shape: tuple[int, int, int]

    def sum_by_table(self, values: NDArray) -> NDArray:
        """Sum one value for each entry over each table."""
        return np.bincount(self.tables, values, self.shape[0])

    def sum_by_cluster(self, values: NDArray) -> NDArray:
        """Sum one value for each entry, into an array of tables by clusters."""
        shape = self.shape[:2]
        return np.bincount(self.rows, values, prod(shape)).reshape(shape)

    def cluster_sizes(self) -> NDArray:
        """Return the rows' sums, as tables by clusters."""
        return self.sum_by_cluster(self.counts).astype(np.intp)

    def class_sizes(self) -> NDArray:
        """Return the columns' sums, as tables by classes."""
        n_tables, _, n_classes = self.shape
        columns = self.tables * n_classes + self.classes
        sizes = np.bincount(columns, self.counts, n_tables * n_classes)
        return sizes.reshape(n_tables, n_classes).astype(np.intp)

    def n_right(self, names: NDArray) -> NDArray:
        """Count in each table the rows whose class is their cluster's name."""
        return self.sum_by_table(self.counts * (names.take(self.rows) == self.classes))

    def merged(self, groups: NDArray) -> "Tables":
        """Sum the clusters of each group, given as tables by clusters."""
        n_tables, _, n_classes = self.shape
        n_groups = int(groups.max()) + 1
        rows = self.tables * n_groups + groups.take(self.rows)
        shape = (n_tables, n_groups, n_classes)
        return tabulate(rows * n_classes + self.classes, shape, self.counts)

    def select(self, chosen: NDArray) -> "Tables":
        """Keep the tables that a mask chooses."""
        if chosen.all():
            return self
        kept = chosen[self.tables]
        tables = (np.cumsum(chosen) - 1)[self.tables[kept]]
        rows = self.rows[kept] - (self.tables[kept] - tables) * self.shape[1]
        shape = (int(chosen.sum()), *self.shape[1:])
        return Tables(tables, rows, self.classes[kept], self.counts[kept], shape)

    def toarray(self) -> NDArray:
        """Return the stack as a dense array."""
        dense = np.zeros(self.shape, self.counts.dtype)
        dense.put(self.rows * self.shape[2] + self.classes, self.counts)
        return dense


def tabulate(
    cells: NDArray, shape: tuple[int, int, int], weights: NDArray | None = None
) -> Tables:
    """Count, or sum the weights of, flat indices into an array of the given shape."""
    if prod(shape) <= 8 * len(cells):
        counts = np.bincount(cells, weights)
        cells = np.flatnonzero(counts > 0)
        counts = counts[cells]
    elif weights is None:
        cells, counts = np.unique(cells, return_counts=True)
    else:
        cells, places = np.unique(cells, return_inverse=True)
        counts = np.bincount(places, weights)
    if weights is not None:
        counts = counts.astype(weights.dtype, copy=False)
    rows = cells // shape[2]
    return Tables(rows // shape[1], rows, cells - rows * shape[2], counts, shape)


def count_tables(
    classes: NDArray, clusters: NDArray, parts: Sequence[NDArray] | None = None
) -> Tables:
    """Count the codes of all rows in one table, or those of each part in its own."""
    n_clusters, n_classes = int(clusters.max()) + 1, int(classes.max()) + 1
    cells = clusters * n_classes + classes
    if parts is None:
        return tabulate(cells, (1, n_clusters, n_classes))
    stacked = stack_codes(cells, n_clusters * n_classes, parts)
    return tabulate(stacked, (len(parts), n_clusters, n_classes))


def stack_codes(codes: NDArray, n_codes: int, parts: Sequence[NDArray]) -> NDArray:
    """Join the codes of the parts' rows, giving each part a range of its own."""
    return np.concatenate([codes[part] + i * n_codes for i, part in enumerate(parts)])


def commonest_classes(tables: Tables) -> tuple[NDArray, NDArray]:
    """Return each cluster's commonest class, the first of any tie, and its count."""
    shape = tables.shape[:2]
    counts = np.zeros(prod(shape), dtype=tables.counts.dtype)
    np.maximum.at(counts, tables.rows, tables.counts)
    largest = np.flatnonzero(tables.counts == counts[tables.rows])
    classes = np.full(prod(shape), tables.shape[2] - 1)
    np.minimum.at(classes, tables.rows[largest], tables.classes[largest])
    return classes.reshape(shape), counts.reshape(shape)


def class_entropy(tables: Tables) -> NDArray:
    """Return each table's H(class) in bits."""
    sizes = tables.class_sizes()
    n_rows = sizes.sum(axis=1, keepdims=True)
    return np.sum(sizes / n_rows * np.log2(n_rows / np.maximum(sizes, 1)), axis=1)


def remaining_entropy(tables: Tables) -> NDArray:
    """Return each table's H(class | cluster) in bits."""
    sizes = tables.cluster_sizes()
    bits = tables.counts * np.log2(sizes.take(tables.rows) / tables.counts)
    return tables.sum_by_table(bits) / sizes.sum(axis=1)
