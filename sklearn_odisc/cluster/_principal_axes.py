"""Principal component analysis of dense or sparse rows, which stay sparse."""

from functools import partial, reduce
from typing import NamedTuple, Self

import numpy as np

from sklearn_odisc._blocks import map_threads
from sklearn_odisc._matrices import Rows, scale_rows, squared_norms
from sklearn_odisc._products import narrow_product
from sklearn_odisc.cluster._base import MAX_FIT_VALUES, sample_indices
from sklearn_odisc.cluster._eigen import leading_eigenpairs
from sklearn_odisc.cluster._metric_space import MetricSpace, bulk_limit

# More rows than this hardly turn the leading components.
MAX_ROWS = 20_000
MIN_ROWS_PER_COMPONENT = 10
# Each part of the rows returns a whole table of axes, so there are few parts.
MAX_PARTS = 4
# Up to here, forming the scatter matrix costs less than passes over the rows.
MAX_SCATTER_COLUMNS = 512


class PrincipalAxes(NamedTuple):
    """The leading axes as columns, and the mean row's coordinates on them."""

    columns: np.ndarray
    origin: np.ndarray

    @classmethod
    def fit(
        cls,
        space: MetricSpace,
        X: Rows,
        n_components: int,
        rng: np.random.RandomState,
        *,
        rough: bool = False,
    ) -> tuple[Self, np.ndarray]:
        """Find the axes of the mapped rows or a sample, and those rows' coordinates."""
        room = int(min(MAX_ROWS, MAX_FIT_VALUES / space.row_values))
        room = max(room, MIN_ROWS_PER_COMPONENT * n_components)
        sample = space.map_for_fit(X, sample_indices(X.shape[0], room, rng))
        rows = _shorten_outliers(sample)
        mean = np.full(rows.shape[0], 1 / rows.shape[0], dtype=rows.dtype) @ rows

        cuts = space.blocks(rows.shape[0], min_rows=-(-rows.shape[0] // MAX_PARTS))
        parts = [rows] if len(cuts) == 1 else [rows[cut] for cut in cuts]
        n_columns = rows.shape[1]
        is_narrow = n_columns <= min(MAX_SCATTER_COLUMNS, rows.shape[0])
        if is_narrow and not space.is_sparse:
            multiply = _scatter(parts, mean).dot
        else:
            multiply = partial(_scatter_times, parts, mean)
        columns = leading_eigenpairs(
            multiply, n_columns, n_components, rng, rough=rough
        )[1]
        axes = cls(columns, mean @ columns)
        return axes, axes.project(sample)

    def project(self, mapped: Rows) -> np.ndarray:
        """Give mapped rows their coordinates, in their own type."""
        columns = self.columns.astype(mapped.dtype, copy=False)
        return narrow_product(mapped, columns) - self.origin.astype(mapped.dtype)


def _scatter(parts: list[np.ndarray], mean: np.ndarray) -> np.ndarray:
    def of(part: np.ndarray) -> np.ndarray:
        centered = part - mean
        return centered.T @ centered

    return reduce(np.add, map_threads(of, parts))


def _scatter_times(
    parts: list[Rows], mean: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    origin = mean @ columns

    def through(part: Rows) -> tuple[np.ndarray, np.ndarray]:
        scores = narrow_product(part, columns) - origin
        return part.T @ scores, scores.sum(axis=0)

    images, totals = zip(*map_threads(through, parts), strict=True)
    return reduce(np.add, images) - np.outer(mean, sum(totals))


def _shorten_outliers(X: Rows) -> Rows:
    """Let an outlier keep its direction, but not a length that hides all the others."""
    norms = squared_norms(X)
    limit = bulk_limit(norms)
    if norms.max() <= limit:
        return X
    return scale_rows(X, np.sqrt(limit / np.maximum(norms, limit)))
