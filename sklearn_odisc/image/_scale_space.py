"""Gaussian blurring and shrinking, as one matrix product along each axis."""

from functools import lru_cache

import numpy as np

# Tails beyond this many standard deviations hold under 1e-4 of the weight.
TRUNCATE = 4.0


@lru_cache(maxsize=256)
def _gaussian_rows(n_in: int, n_out: int, sigma: float) -> np.ndarray:
    """Weights that sample a blurred axis at the centres of ``n_out`` equal parts."""
    centres = (np.arange(n_out, dtype=np.float32) + 0.5) * (n_in / n_out) - 0.5
    distances = np.abs(centres[:, None] - np.arange(n_in, dtype=np.float32)) / sigma
    weights = np.exp(-0.5 * np.minimum(distances, TRUNCATE) ** 2)
    weights[distances > TRUNCATE] = 0
    return weights / weights.sum(axis=1, keepdims=True)


def blur(planes: np.ndarray, sigma: float, *, shrink: float = 1.0) -> np.ndarray:
    """Blur the last two axes by ``sigma`` input pixels, and divide their lengths."""
    down, across = (
        _gaussian_rows(length, max(1, round(length / shrink)), sigma)
        for length in planes.shape[-2:]
    )
    return down @ planes @ across.T


def gradients(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Central differences down and across; zero on the border that they would cross."""
    down, across = np.zeros((2, *image.shape), dtype=image.dtype)
    np.subtract(image[2:], image[:-2], out=down[1:-1])
    np.subtract(image[:, 2:], image[:, :-2], out=across[:, 1:-1])
    down *= 0.5
    across *= 0.5
    return down, across
