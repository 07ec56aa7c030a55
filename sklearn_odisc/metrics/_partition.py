"""Merging clusters into as many parts as there are classes, losing least entropy.

The cost of a part is its size times the entropy of its classes. That is concave in
the part's counts, so splitting a part never costs more, and clusters with equal class
frequencies can always stay together.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import xlogy

from sklearn_odisc.metrics._table import commonest_classes, entry_rows

# The exact search weighs 3 ** n pairs of subsets: about a millisecond at this size.
MAX_EXACT_CLUSTERS = 10
# Bounds on the search, in table cells visited. Each is a fraction of a second.
MAX_MERGE_WORK = 2**26
MAX_MOVE_WORK = 2**29
MAX_MOVE_ROUNDS = 100
# A round of moves holds a cost for each cluster and part: 256 MB at this size.
MAX_MOVE_CELLS = 2**25
# Small tables have the worst local minima, and are the cheapest to start again.
MAX_RESTARTED_CLUSTERS = 32
N_RESTARTS = 6
# Smaller gains, in nats, are rounding.
MIN_GAIN = 1e-7


def partition_clusters(table: sparse.csr_array) -> NDArray:
    """Return the part of each cluster, for a table with no empty row or column."""
    n_clusters, n_parts = table.shape
    if n_clusters <= n_parts:
        return np.arange(n_clusters)
    kinds = _equal_frequencies(table)
    table = merge_rows(table, kinds)
    n_clusters = table.shape[0]
    if n_clusters <= n_parts:
        return kinds
    if n_parts == 2:
        return _best_cut(table.toarray())[kinds]
    if n_clusters <= MAX_EXACT_CLUSTERS:
        return _best_partition(table.toarray())[kinds]
    return _search(table)[kinds]


def merge_rows(table: sparse.csr_array, parts: NDArray) -> sparse.csr_array:
    """Sum the rows of each part."""
    return sparse.csr_array(
        (table.data, (parts[entry_rows(table)], table.indices)),
        shape=(parts.max() + 1, table.shape[1]),
    )


def _equal_frequencies(table: sparse.csr_array) -> NDArray:
    """Number the distinct rows of frequencies, in an order that ignores row order."""
    starts = table.indptr[:-1]
    lowest_terms = table.data // np.gcd.reduceat(table.data, starts)[entry_rows(table)]
    # A 64-bit hash of each row; the products and sums wrap around.
    salts = np.random.PCG64(0).random_raw(table.shape[1])
    terms = lowest_terms.astype(np.uint64) * salts[table.indices]
    return np.unique(np.add.reduceat(terms, starts), return_inverse=True)[1]


def _costs(counts: NDArray) -> NDArray:
    """Return the cost of each row of counts, in nats."""
    sizes = counts.sum(axis=1)
    return xlogy(sizes, sizes) - xlogy(counts, counts).sum(axis=1)


def _best_cut(counts: NDArray) -> NDArray:
    """With two classes, the best parts lie either side of some class frequency."""
    frequencies = counts[:, 0] / counts.sum(axis=1)
    order = np.argsort(frequencies)
    below = np.cumsum(counts[order], axis=0)
    cut = np.argmin(_costs(below) + _costs(below[-1] - below))
    return (frequencies > frequencies[order[cut]]).astype(np.intp)


@cache
def _subset_pairs(n_items: int) -> tuple[NDArray, NDArray, NDArray]:
    """List, as bit masks, each set beside each subset that lacks its lowest item."""
    masks = np.arange(2**n_items)
    without_lowest = masks & (masks - 1)
    wholes, subsets = np.nonzero((masks & ~without_lowest[:, None]) == 0)
    return wholes, subsets, np.searchsorted(wholes, np.arange(len(masks) + 1))


def _best_partition(counts: NDArray) -> NDArray:
    """Find the exact optimum by dynamic programming over subsets of the clusters."""
    n_clusters, n_parts = counts.shape
    members = (np.arange(2**n_clusters)[:, None] >> np.arange(n_clusters)) & 1
    costs = _costs(members @ counts)
    wholes, rests, starts = _subset_pairs(n_clusters)
    first_costs = costs[wholes ^ rests]
    # least[p][s] is the least cost of the set s in at most p + 1 parts.
    least = [costs]
    for _ in range(n_parts - 2):
        least.append(np.minimum.reduceat(first_costs + least[-1][rests], starts[:-1]))
    parts = np.zeros(n_clusters, dtype=np.intp)
    left = len(costs) - 1
    for rest_costs in reversed(least):
        pairs = slice(starts[left], starts[left + 1])
        left = rests[pairs][np.argmin(first_costs[pairs] + rest_costs[rests[pairs]])]
        parts += members[left]
    return parts


def _search(table: sparse.csr_array) -> NDArray:
    """Improve several starts by moving clusters, and keep the best."""
    n_clusters, n_parts = table.shape
    commonest, largest_counts = commonest_classes(table)
    if n_clusters * n_parts > MAX_MOVE_CELLS:
        return commonest
    mover = _Mover(table)
    starts = [commonest]

    pieces = np.arange(n_clusters)
    if n_clusters > 3 * n_parts:
        # Too many to merge in pairs: begin from the purer and the less pure clusters
        # of each commonest class.
        sizes = table.sum(axis=1)
        purity = np.bincount(commonest, largest_counts)[commonest]
        purity = purity / np.bincount(commonest, sizes)[commonest]
        pieces = 2 * commonest + (largest_counts > purity * sizes)
        pieces = np.unique(pieces, return_inverse=True)[1]
    if (pieces.max() + 1) ** 2 * n_parts <= MAX_MERGE_WORK:
        counts = merge_rows(table, pieces).toarray()
        starts.append(_merge_greedily(counts, mover.n_log_n)[pieces])

    if n_clusters <= MAX_RESTARTED_CLUSTERS:
        rng = np.random.default_rng(0)
        starts += [rng.permutation(n_clusters) % n_parts for _ in range(N_RESTARTS)]
    return min(map(mover.improve, starts), key=lambda result: result[0])[1]


def _merge_greedily(counts: NDArray, n_log_n: NDArray) -> NDArray:
    """Merge the cheapest pair of rows until there is one row per class."""
    n_rows, n_parts = counts.shape
    columns = np.vstack([counts.T, counts.sum(axis=1)])  # the last holds the sizes
    signs = np.append(np.full(n_parts, -1.0), 1.0)

    def merge_costs(row: int) -> NDArray:
        # Classes that the row lacks cost the same before and after.
        held = np.flatnonzero(columns[:, row])
        theirs = columns[held]
        own = theirs[:, row, None]
        # Pairing a row with itself is not a merge, and may run past the table.
        merged = n_log_n.take(theirs + own, mode="clip")
        costs = signs[held] @ (merged - n_log_n[theirs] - n_log_n[own])
        costs[row] = np.inf
        return costs

    costs = np.array([merge_costs(row) for row in range(n_rows)])
    parts = np.arange(n_rows)
    gone = np.zeros(n_rows)  # infinite for rows that were merged away
    for _ in range(n_rows - n_parts):
        kept, dropped = divmod(int(costs.argmin()), n_rows)
        columns[:, kept] += columns[:, dropped]
        parts[parts == dropped] = kept
        gone[dropped] = costs[dropped] = costs[:, dropped] = np.inf
        costs[kept] = costs[:, kept] = merge_costs(kept) + gone
    return np.unique(parts, return_inverse=True)[1]


class _Mover:
    """Moves clusters between parts while that lowers the total cost.

    A part's cost is a signed sum of n ln n over its counts and its size, so a
    cluster's size is treated as one more column, with the opposite sign.
    """

    def __init__(self, table: sparse.csr_array) -> None:
        n_clusters, self.n_parts = table.shape
        sizes = table.sum(axis=1)
        numbers = np.arange(sizes.sum() + 1)
        self.n_log_n = xlogy(numbers, numbers)
        self.signs = np.append(np.full(self.n_parts, -1.0), 1.0)
        ends = table.indptr[1:]
        self.rows = np.insert(entry_rows(table), ends, np.arange(n_clusters))
        self.columns = np.insert(table.indices.astype(np.intp), ends, self.n_parts)
        self.counts = np.insert(table.data, ends, sizes)
        # Many clusters hold the same count of the same class. The cost of adding
        # each such pair to each part is found once, and summed by a sparse product.
        pairs, pair_of_entry = np.unique(
            self.counts * len(self.signs) + self.columns, return_inverse=True
        )
        self.pair_counts, self.pair_columns = np.divmod(pairs, len(self.signs))
        starts = table.indptr + np.arange(n_clusters + 1)
        self.pairs_held = sparse.csr_array(
            (self.signs[self.columns], pair_of_entry, starts)
        )

    def improve(self, parts: NDArray) -> tuple[float, NDArray]:
        """Return the cost and the parts at which no single move helps."""
        cost, totals = self._tally(parts)
        n_rounds = MAX_MOVE_WORK // (len(self.rows) * self.n_parts)
        for _ in range(min(n_rounds, MAX_MOVE_ROUNDS)):
            movers, targets = self._best_moves(parts, totals)
            # Moves that help alone can clash. Keep the better half until they help
            # together, as a single move must.
            n_moves = len(movers)
            while n_moves:
                moved = parts.copy()
                moved[movers[:n_moves]] = targets[:n_moves]
                moved_cost, moved_totals = self._tally(moved)
                if moved_cost < cost - MIN_GAIN:
                    parts, cost, totals = moved, moved_cost, moved_totals
                    break
                n_moves //= 2
            if not n_moves:
                break
        return cost, parts

    def _tally(self, parts: NDArray) -> tuple[float, NDArray]:
        """Return the total cost, and the counts as columns by parts."""
        cells = self.columns * self.n_parts + parts[self.rows]
        totals = np.bincount(cells, self.counts, len(self.signs) * self.n_parts)
        totals = totals.astype(np.intp).reshape(-1, self.n_parts)
        return float(self.signs @ self.n_log_n[totals].sum(axis=1)), totals

    def _best_moves(self, parts: NDArray, totals: NDArray) -> tuple[NDArray, NDArray]:
        """Return the clusters that gain by moving, best first, and where to."""
        n_log_n, clusters = self.n_log_n, np.arange(len(parts))
        # Only a cluster's own part, which is ruled out below, can run past the table.
        joined = totals[self.pair_columns] + self.pair_counts[:, None]
        rises = n_log_n.take(joined, mode="clip") - n_log_n[totals][self.pair_columns]
        joining = self.pairs_held @ rises
        joining[clusters, parts] = np.inf
        targets = joining.argmin(axis=1)

        own = totals[self.columns, parts[self.rows]]
        falls = n_log_n[own] - n_log_n[own - self.counts]
        leaving = np.bincount(self.rows, self.pairs_held.data * falls)
        gains = leaving - joining[clusters, targets]
        movers = np.flatnonzero(gains > MIN_GAIN)
        movers = movers[np.argsort(-gains[movers], kind="stable")]
        return movers, targets[movers]
