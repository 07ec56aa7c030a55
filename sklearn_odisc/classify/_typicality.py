"""How well a row fits its best class, as a tail probability among known rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_expit, logsumexp

from sklearn_odisc.classify._frame import Classes, Points, evenly_spaced
from sklearn_odisc.classify._held_out import HeldOutRows
from sklearn_odisc.classify._quadratic import distances_to_means

# A vague class is fairly near to everything, and a vague row to every class. Taking
# off half of each one's mean log distance told unknown kinds from known ones best.
_VAGUENESS = 0.5
# A class gets a radius of its own only for what lies beyond this many standard
# deviations. Fully separate radii let loose classes take in unknown kinds.
_SLACK = 1.0
_N_KNOTS = 200
BW = 0.5


def _log_distances(
    distances: np.ndarray, sizes: np.ndarray, floor: float
) -> np.ndarray:
    """Take logs, allowing for the uncertain mean and for the row's vagueness."""
    logs = np.log(distances / (1 + 1 / sizes) + floor)
    return logs - _VAGUENESS * logs.mean(axis=1, keepdims=True)


def _class_radii(logs: np.ndarray, labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Predict each class's typical log distance from its own rows."""
    n_classes = len(sizes)
    counts = np.bincount(labels, minlength=n_classes)
    rival_weights = (labels[:, None] != np.arange(n_classes)) / counts[labels, None]
    totals = rival_weights.sum(axis=0)
    radii = np.zeros(n_classes)
    if totals.all():
        radii = _VAGUENESS * np.vecdot(rival_weights, logs, axis=0) / totals

    own = logs[np.arange(len(logs)), labels] - radii[labels]
    means = np.bincount(labels, own, n_classes) / np.maximum(counts, 1)
    # A weighted line in ln(size), so that small and large classes are treated alike.
    trust = counts / (counts + 3)
    log_sizes = np.log(sizes) - np.average(np.log(sizes), weights=trust)
    slope = trust @ (log_sizes * means) / (trust @ log_sizes**2 + 1)
    trend = np.average(means, weights=trust) + slope * log_sizes

    n_free = max(len(own) - np.count_nonzero(counts), 1)
    spread = np.sqrt(np.sum((own - means[labels]) ** 2) / n_free)
    slack = spread * (_SLACK + 2 / np.sqrt(np.maximum(counts, 1)))
    departure = np.where(counts > 2, means - trend, 0)
    return radii + trend + departure - np.clip(departure, -slack, slack)


@dataclass(frozen=True)
class Typicality:
    """The smoothed distribution of held-out rows' misfit to their best class."""

    means: np.ndarray
    sizes: np.ndarray
    floor: float
    radii: np.ndarray
    knots: np.ndarray
    bandwidth: float

    @classmethod
    def fit(cls, classes: Classes, prior_share: float) -> Self:
        """Learn the distribution from the samples of whitened classes."""
        rows = HeldOutRows.of(classes, prior_share)
        distances, sizes = rows.prior_distances(), classes.sizes
        own = distances[np.arange(len(distances)), rows.labels]
        if not (own > 1e-12).any():
            return cls._without_spread(classes)
        # Without a floor, a row on a class's mean would be infinitely typical.
        floor = 0.05 * float(np.median(own[own > 1e-12]))
        logs = _log_distances(distances, sizes, floor)
        radii = _class_radii(logs, rows.labels, sizes)
        misfits = np.sort((logs - radii).min(axis=1))
        lower, upper = np.quantile(misfits, [0.25, 0.75])
        spread = max(upper - lower, 0.5 / len(misfits))
        knots = misfits[evenly_spaced(len(misfits), _N_KNOTS)]
        bandwidth = BW * spread / np.sqrt(len(knots))
        return cls(classes.means, sizes, floor, radii, knots, bandwidth)

    @classmethod
    def _without_spread(cls, classes: Classes) -> Self:
        """Take a class of one distinct row to reach most of the way to its neighbour."""
        means, sizes = classes.means, np.ones(len(classes.sizes))
        some = means[evenly_spaced(len(means), _N_KNOTS)]
        distances = distances_to_means(Points(some, np.zeros(len(some))), means)
        nearest = np.where(distances > 0, distances, np.inf).min(axis=1, keepdims=True)
        nearest[np.isinf(nearest)] = 1.0
        floor = 0.01 * float(np.median(nearest))
        logs = _log_distances(np.maximum(distances, nearest / 2), sizes, floor)
        knots = np.median(logs.min(axis=1))[None]
        return cls(means, sizes, floor, np.zeros(len(means)), knots, 0.12)

    def __call__(self, points: Points) -> np.ndarray:
        """Estimate the log of the share of known rows that fit worse than each row."""
        distances = distances_to_means(points, self.means)
        logs = _log_distances(distances, self.sizes, self.floor)
        misfits = (logs - self.radii).min(axis=1, keepdims=True)
        tails = log_expit((self.knots - misfits) / self.bandwidth)
        return logsumexp(tails, axis=1) - np.log(len(self.knots))
