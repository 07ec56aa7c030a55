"""The coordinates that the classifiers work in, and each class's scatter in them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np
from scipy import linalg

from sklearn_odisc._blocks import map_threads, row_blocks
from sklearn_odisc._matrices import Rows, squared_norms, stored_values, to_dense

Result = TypeVar("Result")

# The fit decomposes square matrices with the smaller of (rows, features) as their
# side. At this size each takes 800 MB and minutes.
MAX_RANK = 10_000
# Each class is held as at most n_features dense float64 rows: 4 GB at this size.
MAX_ENTRIES = 500_000_000

# Beyond this a row is just "very far", and its squares still fit in a float.
_FARTHEST = 1e100
# Squared, this is close to the rounding error of the pooled covariance.
_LEAST_STEP = 1e-8
_MIN_BLOCK_ROWS = 512
# Its multiples fill the interval from 0 to 1 evenly, however many are taken.
_GOLDEN_RATIO = (1 + 5**0.5) / 2
# With fewer values than this in a class, threads only queue for the interpreter.
_MIN_THREADED_ENTRIES = 10_000


class Points(NamedTuple):
    """Rows in a frame."""

    coordinates: np.ndarray  # (n_rows, rank)
    outside: np.ndarray  # (n_rows,) squared length of what the frame's axes miss


@dataclass(frozen=True)
class Frame:
    """The map x -> ((x - centre) / unit) @ axes * stretch."""

    centre: np.ndarray  # (n_features,)
    unit: np.ndarray | float
    axes: np.ndarray | None = None  # (n_features, rank), orthonormal; None is identity
    stretch: np.ndarray | float = 1.0
    outside_stretch: float = 1.0

    def standardize(self, X: Rows) -> np.ndarray:
        """Centre and scale rows, as a new dense float64 array."""
        rows = np.subtract(to_dense(X), self.centre, dtype=np.float64)
        rows /= self.unit
        return rows

    def locate(self, X: Rows) -> Points:
        """Express rows in this frame."""
        with np.errstate(over="ignore"):
            rows = self.standardize(X)
        rows.clip(-_FARTHEST, _FARTHEST, out=rows)
        coordinates = rows if self.axes is None else rows @ self.axes
        outside = np.zeros(len(rows))
        if coordinates.shape[1] < rows.shape[1]:
            outside = np.maximum(squared_norms(rows) - squared_norms(coordinates), 0)
        coordinates *= self.stretch
        return Points(coordinates, outside * self.outside_stretch**2)


@dataclass(frozen=True)
class Classes:
    """All that the fit needs to know about the training rows, in one frame."""

    frame: Frame
    sizes: np.ndarray  # (n_classes,)
    means: np.ndarray  # (n_classes, rank)
    # For each class, at most ``rank`` rows R whose R.T @ R is its scatter matrix.
    roots: list[np.ndarray]
    # For each class, some of its rows less its mean, from nearest to farthest.
    samples: list[np.ndarray]

    @property
    def n_features(self) -> int:
        return len(self.frame.centre)

    def pooled_scatter(self) -> np.ndarray:
        """Add up the classes' scatter matrices."""
        rank = self.means.shape[1]
        total = np.zeros((rank, rank))
        # A product per class would write the whole matrix for a few rows each.
        n_rows = sum(len(root) for root in self.roots)
        step = -(-max(rank, _MIN_BLOCK_ROWS) * len(self.roots) // n_rows)
        for start in range(0, len(self.roots), step):
            roots = np.concatenate(self.roots[start : start + step])
            total += roots.T @ roots
        return total

    def scatter_traces(self) -> np.ndarray:
        """Sum each class's squared deviations from its mean."""
        return np.array([np.vdot(root, root) for root in self.roots])

    def usable_variance(self, variance: float) -> float:
        """Replace a variance of zero, as when every class is one repeated row."""
        between = float(self.means.var(axis=0).sum()) / self.n_features
        # Deviations this small are the rounding error of the means.
        if variance > 1e-26 * between:
            return variance
        return between or 1.0

    def rotated(self, rotation: np.ndarray) -> Self:
        """Turn the frame's axes by an orthogonal matrix, before any stretching."""
        axes = self.frame.axes
        return replace(
            self,
            frame=replace(
                self.frame, axes=rotation if axes is None else axes @ rotation
            ),
            means=self.means @ rotation,
            roots=[root @ rotation for root in self.roots],
            samples=[sample @ rotation for sample in self.samples],
        )

    def stretched(self, stretch: np.ndarray | float, outside_stretch: float) -> Self:
        """Stretch each axis of the frame, and everything outside them."""
        return replace(
            self,
            frame=replace(self.frame, stretch=stretch, outside_stretch=outside_stretch),
            means=self.means * stretch,
            roots=[root * stretch for root in self.roots],
            samples=[sample * stretch for sample in self.samples],
        )

    def select(self, chosen: np.ndarray) -> Self:
        """Keep the chosen classes."""
        return replace(
            self,
            sizes=self.sizes[chosen],
            means=self.means[chosen],
            roots=[self.roots[index] for index in chosen],
            samples=[self.samples[index] for index in chosen],
        )

    def thinned(self, n_samples: float) -> Self:
        """Keep at most ``n_samples`` samples a class; a fraction is met on average."""
        # Each class starts elsewhere in its run from near to far. If all gave their
        # middle rows, the probabilities and the tail of misfits would be too sharp.
        ranks = self.scatter_traces().argsort().argsort()
        starts = (0.5 + ranks * _GOLDEN_RATIO) % 1
        samples = [
            rows[(np.arange(start, n_samples) * len(rows) / n_samples).astype(int)]
            if len(rows) > n_samples
            else rows
            for rows, start in zip(self.samples, starts, strict=True)
        ]
        return replace(self, samples=samples)


def evenly_spaced(n_items: int, at_most: int) -> np.ndarray:
    """Pick the middle index of each of ``at_most`` equal runs, or every index."""
    n_picked = min(n_items, at_most)
    return (2 * np.arange(n_picked) + 1) * n_items // (2 * max(n_picked, 1))


def class_members(labels: np.ndarray) -> list[np.ndarray]:
    """List the indices of each class's rows."""
    ends = np.cumsum(np.bincount(labels))
    narrow = labels.astype(np.min_scalar_type(len(ends)))  # These sort by radix.
    return np.split(np.argsort(narrow, kind="stable"), ends[:-1])


def map_classes(
    function: Callable[[int], Result], n_classes: int, n_entries: int
) -> list[Result]:
    """Call ``function`` on each class, in threads if each has enough to do."""
    if n_entries < _MIN_THREADED_ENTRIES * n_classes:
        return [function(index) for index in range(n_classes)]
    return map_threads(function, range(n_classes))


def check_size(sizes: np.ndarray, n_features: int) -> None:
    """Refuse classes whose decomposition would not fit in an ordinary machine."""
    n_rows = sizes.sum()
    n_entries = int(np.minimum(sizes, n_features).sum()) * n_features
    if min(n_rows, n_features) > MAX_RANK:
        limit = f"one of the two must be at most {MAX_RANK:,}"
    elif n_entries > MAX_ENTRIES:
        limit = (
            f"its classes need {n_entries:,} values, and the limit is {MAX_ENTRIES:,}"
        )
    else:
        return
    raise ValueError(
        f"X has {n_rows:,} rows and {n_features:,} features: {limit}. Reduce the "
        "features first, for example with TruncatedSVD."
    )


def _blocks(n_rows: int, n_features: int) -> list[slice]:
    return row_blocks(n_rows, 8 * n_features, min_rows=_MIN_BLOCK_ROWS)


def _few_rows(X: Rows) -> np.ndarray:
    return to_dense(X[evenly_spaced(X.shape[0], 15)]).astype(np.float64)


def warn_of_far_rows(X: Rows, frame: Frame) -> None:
    """Warn if some rows set a scale at which the others differ only by rounding."""
    steps = np.abs(np.diff(_few_rows(X), axis=0) / frame.unit).max(axis=1)
    if steps.any() and np.median(steps[steps > 0]) < _LEAST_STEP:
        warnings.warn(
            f"A few values in X are over {1 / _LEAST_STEP:.0e} times the usual "
            "difference between rows, so rounding may hide the classes. If they mark "
            "missing values or are mistakes, remove those rows.",
            stacklevel=6,
        )


def centred_frame(X: Rows) -> tuple[Frame, np.ndarray]:
    """Find the frame where ``X`` lies about 0 with, on average, columns of variance 1.

    Also give each column's standard deviation there: exactly 0 if it is constant.
    """
    n_rows, n_features = X.shape
    # A mean would follow one far outlier, and round away the other rows' detail.
    # Measured from a median, a constant column is also exactly zero.
    centre = np.median(_few_rows(X), axis=0)
    extent = stored_values(X)
    unit = max(float(extent.max(initial=0)), -float(extent.min(initial=0))) or 1.0
    frame = Frame(centre, unit)

    def moments(block: slice) -> np.ndarray:
        rows = frame.standardize(X[block])
        # A product sums narrow columns several times faster than ``sum`` does.
        ones = np.ones(len(rows))
        return np.array([ones @ rows, ones @ np.square(rows, out=rows)])

    mean, square = sum(map_threads(moments, _blocks(n_rows, n_features))) / n_rows
    variances = np.maximum(square - mean**2, 0)
    typical = float(np.sqrt(variances.mean())) or 1.0
    return Frame(centre, unit * typical), np.sqrt(variances) / typical


def rough_frame(X: Rows) -> Frame:
    """Centre and scale by a sample, for rules whose result is the same in any frame."""
    return centred_frame(X[evenly_spaced(X.shape[0], _MIN_BLOCK_ROWS)])[0]


def _matrix_root(scatter: np.ndarray) -> np.ndarray:
    """Find R such that R.T @ R is ``scatter``, which may be singular."""
    # Pivoted Cholesky takes a tenth of the time of an eigendecomposition. At a unit
    # diagonal, it does not mistake a feature in small units for rounding error.
    scales = np.sqrt(scatter.diagonal())
    scales[scales == 0] = 1
    factor, pivots, rank, _ = linalg.lapack.dpstrf(scatter / np.outer(scales, scales))
    return np.triu(factor[: max(rank, 1)])[:, np.argsort(pivots)] * scales


def _summarize_class(
    X: Rows, members: np.ndarray, frame: Frame, max_samples: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size, rank = len(members), X.shape[1]
    if size <= rank:
        root = frame.standardize(X[members])
        mean = root.mean(axis=0)
        root -= mean
        lengths = squared_norms(root)
    else:
        blocks = [members[block] for block in _blocks(size, rank)]
        sums = (np.ones(len(block)) @ frame.standardize(X[block]) for block in blocks)
        mean = sum(sums, np.zeros(rank)) / size
        scatter, parts = np.zeros((rank, rank)), []
        for block in blocks:
            deviations = frame.standardize(X[block])
            deviations -= mean
            scatter += deviations.T @ deviations
            parts.append(squared_norms(deviations))
        root, lengths = _matrix_root(scatter), np.concatenate(parts)
    if size == 1 or not max_samples:
        return mean, root, np.empty((0, rank))
    # Picking by distance is a stratified sample, and ignores the order of the rows.
    picked = np.argsort(lengths)[evenly_spaced(size, max_samples)]
    return mean, root, frame.standardize(X[members[picked]]) - mean


def summarize(
    X: Rows, groups: list[np.ndarray], frame: Frame, max_samples: int
) -> Classes:
    """Reduce rows to their classes' means and scatter, a block at a time.

    ``groups`` indexes each class's rows. With fewer rows than features, the frame
    is cut down to the rows' span.
    """
    inner_frame = frame
    if X.shape[0] < X.shape[1]:
        axes, triangle = linalg.qr(
            frame.standardize(X).T,
            mode="economic",
            overwrite_a=True,
            check_finite=False,
        )
        X, frame = triangle.T, replace(frame, axes=axes)
        inner_frame = Frame(np.zeros(len(X)), 1.0)
    sizes = np.array([len(members) for members in groups])
    summaries = map_classes(
        lambda index: _summarize_class(X, groups[index], inner_frame, max_samples),
        len(sizes),
        X.shape[0] * X.shape[1],
    )
    means, roots, samples = zip(*summaries, strict=True)
    return Classes(frame, sizes, np.array(means), list(roots), list(samples))
