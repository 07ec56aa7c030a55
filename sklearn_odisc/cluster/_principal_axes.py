"""Principal component analysis of dense or sparse rows, which are never centred."""

from typing import NamedTuple, Self

import numpy as np

from sklearn_odisc._matrices import Rows, scale_rows, squared_norms
from sklearn_odisc.cluster._base import MAX_FIT_VALUES, sample_indices
from sklearn_odisc.cluster._eigen import leading_eigenpairs
from sklearn_odisc.cluster._metric_space import MetricSpace, bulk_limit

# More rows than this hardly turn the leading components.
MAX_ROWS = 20_000
MIN_ROWS_PER_COMPONENT = 10


class PrincipalAxes(NamedTuple):
    """The leading axes as columns, and the mean row's coordinates on them."""

    columns: np.ndarray
    origin: np.ndarray

    @classmethod
    def fit(
        cls, space: MetricSpace, X: Rows, n_components: int, rng: np.random.RandomState
    ) -> tuple[Self, np.ndarray]:
        """Find the axes of the mapped rows or a sample, and those rows' coordinates."""
        room = int(min(MAX_ROWS, MAX_FIT_VALUES / space.row_values))
        room = max(room, MIN_ROWS_PER_COMPONENT * n_components)
        sample = space.map_for_fit(X, sample_indices(X.shape[0], room, rng))
        rows = _shorten_outliers(sample)
        mean = np.full(rows.shape[0], 1 / rows.shape[0], dtype=rows.dtype) @ rows

        def scatter_times(columns: np.ndarray) -> np.ndarray:
            scores = rows @ columns - mean @ columns
            return rows.T @ scores - np.outer(mean, scores.sum(axis=0))

        columns = leading_eigenpairs(scatter_times, rows.shape[1], n_components, rng)[1]
        axes = cls(columns, mean @ columns)
        return axes, axes.project(sample)

    def project(self, mapped: Rows) -> np.ndarray:
        """Give mapped rows their coordinates, in their own type."""
        columns = self.columns.astype(mapped.dtype, copy=False)
        return mapped @ columns - self.origin.astype(mapped.dtype)


def _shorten_outliers(X: Rows) -> Rows:
    """Let an outlier keep its direction, but not a length that hides all the others."""
    norms = squared_norms(X)
    limit = bulk_limit(norms)
    if norms.max() <= limit:
        return X
    return scale_rows(X, np.sqrt(limit / np.maximum(norms, limit)))
