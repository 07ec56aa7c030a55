"""Adjusting conditional entropy for what shuffled labels would score."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import gammaln

from sklearn_odisc._blocks import row_blocks
from sklearn_odisc.metrics._table import class_entropy, remaining_entropy


def adjusted_entropy(table: sparse.csr_array) -> float:
    """Rescale H(class | named class) so that its mean over shuffles is H(class)."""
    entropy = class_entropy(table)
    if entropy == 0:
        return 0.0
    named_sizes, class_sizes = table.sum(axis=1), table.sum(axis=0)
    if named_sizes.max() > 1:
        by_chance = expected_entropy(named_sizes, class_sizes)
        return entropy * remaining_entropy(table) / by_chance
    # With each row alone in its group, every shuffle leaves no entropy. Only the
    # names can tell a perfect result from chance, so compare error rates.
    n_rows, n_shared = class_sizes.sum(), min(table.shape)
    right_by_chance = named_sizes[:n_shared] @ class_sizes[:n_shared] / n_rows
    return float(entropy * (n_rows - table.trace()) / (n_rows - right_by_chance))


def expected_entropy(cluster_sizes: NDArray, class_sizes: NDArray) -> float:
    """Return the mean of H(class | cluster), in bits, over all shuffles of the rows.

    The count that a cluster shares with a class is then hypergeometric, and depends
    only on their sizes, so each pair of distinct sizes is worked out once.
    """
    n_rows = int(class_sizes.sum())
    log_factorial = gammaln(np.arange(1, n_rows + 2))
    sizes, repeats = np.unique(cluster_sizes[cluster_sizes > 0], return_counts=True)
    others, other_repeats = np.unique(class_sizes[class_sizes > 0], return_counts=True)
    cluster_size = np.repeat(sizes, len(others))
    class_size = np.tile(others, len(sizes))
    weight = np.outer(repeats, other_repeats).ravel()

    mean = cluster_size * class_size / n_rows
    # Counts further than this from their mean hold under 1e-11 of the probability.
    reach = 7 * np.sqrt(mean) + 8
    least = np.maximum(mean - reach, np.maximum(1, cluster_size + class_size - n_rows))
    most = np.minimum(mean + reach, np.minimum(cluster_size, class_size))
    least = least.astype(np.intp)
    n_counts = most.astype(np.intp) - least + 1

    def log_choose(n: NDArray | int, k: NDArray) -> NDArray:
        return log_factorial[n] - log_factorial[k] - log_factorial[n - k]

    total = 0.0
    for block in row_blocks(len(mean), 64 * n_counts.mean()):
        lengths = n_counts[block]
        pair = np.repeat(np.arange(block.start, block.stop), lengths)
        starts = np.cumsum(lengths) - lengths
        shared = np.arange(len(pair)) + np.repeat(least[block] - starts, lengths)
        drawn, marked = cluster_size[pair], class_size[pair]
        probability = np.exp(
            log_choose(marked, shared)
            + log_choose(n_rows - marked, drawn - shared)
            - log_choose(n_rows, drawn)
        )
        total += np.sum(weight[pair] * probability * shared * np.log2(drawn / shared))
    return float(total / n_rows)
