"""Each class's eigenvectors, and squared distances that weight them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sklearn_odisc._matrices import squared_norms
from sklearn_odisc.classify._frame import Classes, Points, map_classes

# |z|² - 2 z·m + |m|² has lost four digits when it is this much smaller than |m|².
_CANCELLATION = 1e-4


class Spectrum(NamedTuple):
    """A scatter matrix's non-zero eigenvalues, largest first, and their vectors."""

    values: np.ndarray  # (n_values,)
    vectors: np.ndarray  # (n_values, rank)

    def top(self, n_components: int | None) -> "Spectrum":
        """Keep the largest few; all if ``None``."""
        return Spectrum(self.values[:n_components], self.vectors[:n_components])


def decompose(symmetric: np.ndarray) -> Spectrum:
    """Find the eigenvalues that stand out from rounding error, and their vectors."""
    values, vectors = np.linalg.eigh(symmetric)
    noise = values.max(initial=0) * len(values) * np.finfo(np.float64).eps
    kept = np.flatnonzero(values > noise)[::-1]
    return Spectrum(values[kept], vectors.T[kept])


def scatter_spectrum(root: np.ndarray) -> Spectrum:
    """Decompose ``root.T @ root``, through the smaller of its two Gram matrices."""
    if len(root) >= root.shape[1]:
        return decompose(root.T @ root)
    values, mixtures = decompose(root @ root.T)
    return Spectrum(values, mixtures / np.sqrt(values)[:, None] @ root)


def class_spectra(classes: Classes) -> list[Spectrum]:
    """Decompose the scatter matrix of each class."""
    return map_classes(
        lambda index: scatter_spectrum(classes.roots[index]),
        len(classes.roots),
        sum(root.size for root in classes.roots),
    )


def distances_to_means(points: Points, means: np.ndarray) -> np.ndarray:
    """Compute the (n_rows, n_classes) squared Euclidean distances."""
    coordinates, outside = points
    mean_norms = squared_norms(means)
    distances = coordinates @ means.T
    distances *= -2
    distances += squared_norms(coordinates)[:, None]
    distances += mean_norms
    rows, columns = np.nonzero(distances < _CANCELLATION * mean_norms)
    for column in np.unique(columns):
        near = rows[columns == column]
        distances[near, column] = squared_norms(coordinates[near] - means[column])
    distances += outside[:, None]
    return distances


class Form(NamedTuple):
    """The form d -> Σ alongᵢ (vectorsᵢ · d)² + elsewhere × |the rest of d|²."""

    vectors: np.ndarray  # (n_vectors, rank), orthonormal
    along: np.ndarray  # (n_vectors,)
    elsewhere: float


@dataclass(frozen=True)
class QuadraticForms:
    """One form per class, about its mean, stacked into a single matrix product."""

    means: np.ndarray  # (n_classes, rank)
    vectors: np.ndarray  # (all classes' vectors, rank)
    projected_means: np.ndarray  # each class's mean along its own vectors
    excess: np.ndarray  # of each vector's weight over its class's weight elsewhere
    elsewhere: np.ndarray  # (n_classes,)
    owners: np.ndarray  # the classes that have any vectors
    starts: np.ndarray  # where those classes' vectors start

    @classmethod
    def stack(cls, means: np.ndarray, forms: list[Form]) -> Self:
        """Join the forms of all classes."""
        counts = np.array([len(form.along) for form in forms])
        owners = np.flatnonzero(counts)
        projected = [f.vectors @ mean for f, mean in zip(forms, means, strict=True)]
        return cls(
            means,
            np.concatenate([form.vectors for form in forms]),
            np.concatenate(projected),
            np.concatenate([form.along - form.elsewhere for form in forms]),
            np.array([form.elsewhere for form in forms]),
            owners,
            (np.cumsum(counts) - counts)[owners],
        )

    def __call__(self, points: Points) -> np.ndarray:
        """Compute the (n_rows, n_classes) squared distances."""
        distances = distances_to_means(points, self.means)
        distances *= self.elsewhere
        terms = points.coordinates @ self.vectors.T
        terms -= self.projected_means
        terms *= terms
        terms *= self.excess
        distances[:, self.owners] += np.add.reduceat(terms, self.starts, axis=1)
        return np.maximum(distances, 0, out=distances)
