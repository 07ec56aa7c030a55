"""Harris-Laplace and Hessian-Laplace points (Mikolajczyk and Schmid, 2004).

Each level of the pyramid is shrunk as much as it is blurred, so that all have the
same blur in their own pixels. Derivatives are then normalised for scale as they are.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates

from sklearn_odisc.image._scale_space import blur, gradients
from sklearn_odisc.image._sift import CELL, N_VALUES, point_histograms

SCALE_STEP = 2 ** (1 / 3)
# SIFT's cells are three times the scale of their point.
LEVEL_BLUR = CELL / 3
# What a sharp photo already has, in pixels.
INPUT_BLUR = 0.5
MIN_LEVEL_SIDE = 8
INTEGRATION_BLUR = LEVEL_BLUR / 0.7
HARRIS_ALPHA = 0.04
# The Laplacian at the centre of a blob with a contrast of ten grey levels.
MIN_LAPLACIAN = 0.02 / LEVEL_BLUR**2


def _second_differences(level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    down, across = np.zeros((2, *level.shape), dtype=level.dtype)
    twice = level + level
    down[1:-1] = level[2:] + level[:-2] - twice[1:-1]
    across[:, 1:-1] = level[:, 2:] + level[:, :-2] - twice[:, 1:-1]
    return down, across


def harris(level: np.ndarray) -> np.ndarray:
    """Cornerness: large where the gradients nearby point in two directions."""
    y, x = gradients(level)
    yy, xx, xy = blur(np.stack([y * y, x * x, x * y]), INTEGRATION_BLUR)
    return yy * xx - xy * xy - HARRIS_ALPHA * (yy + xx) ** 2


def hessian(level: np.ndarray) -> np.ndarray:
    """The Hessian's determinant: large at the centres of blobs."""
    yy, xx = _second_differences(level)
    xy = np.zeros_like(level)
    across = level[:, 2:] - level[:, :-2]
    xy[1:-1, 1:-1] = 0.25 * (across[2:] - across[:-2])
    return yy * xx - xy * xy


class Detector(NamedTuple):
    """A response to maximise over position, and the least that counts."""

    response: Callable[[np.ndarray], np.ndarray]
    threshold: float


# Each threshold is about the response to the faintest blob that MIN_LAPLACIAN admits.
DETECTORS = {
    "harris-laplace": Detector(harris, 2e-10),
    "hessian-laplace": Detector(hessian, 2e-5),
}


class Points(NamedTuple):
    """The points that one level of the pyramid holds."""

    level: np.ndarray
    positions: np.ndarray  # (n_points, 2): y and x in the level's pixels
    scales: np.ndarray  # the sigma at which the Laplacian peaks, in the image's pixels


def _pyramid(image: np.ndarray) -> list[np.ndarray]:
    """Level ``i`` is smaller than the image by ``SCALE_STEP ** (i - 1)``."""
    # The first level serves only to show that the Laplacian peaks at the second.
    finest = np.sqrt((LEVEL_BLUR / SCALE_STEP) ** 2 - INPUT_BLUR**2)
    levels = [
        blur(image, float(finest), shrink=1 / SCALE_STEP),
        blur(image, float(np.sqrt(LEVEL_BLUR**2 - INPUT_BLUR**2))),
    ]
    further = LEVEL_BLUR * float(np.sqrt(SCALE_STEP**2 - 1))
    while min(levels[-1].shape) >= MIN_LEVEL_SIDE:
        levels.append(blur(levels[-1], further, shrink=SCALE_STEP))
    return levels


def rescale_positions(
    positions: np.ndarray, shape: tuple[int, ...], new_shape: tuple[int, ...]
) -> np.ndarray:
    """Move (y, x) rows to the same places in a resized copy of their image."""
    return (positions + 0.5) * np.divide(new_shape, shape) - 0.5


def _peak_offset(before: np.ndarray, at: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where the parabola through three samples peaks, from the middle one."""
    return 0.5 * (after - before) / ((at - before) + (at - after))


def _local_maxima(response: np.ndarray, threshold: float) -> np.ndarray:
    """Find (y, x) of what exceeds its eight neighbours, to a fraction of a pixel."""
    width, flat = response.shape[1], response.ravel()
    inner = response[1:-1, 1:-1]
    candidates = np.zeros(response.shape, dtype=bool)
    # Of two equal neighbours, the first one wins.
    candidates[1:-1, 1:-1] = (
        (inner > threshold)
        & (inner > response[1:-1, :-2])
        & (inner >= response[1:-1, 2:])
        & (inner > response[:-2, 1:-1])
        & (inner >= response[2:, 1:-1])
    )
    at = np.flatnonzero(candidates)
    above = np.maximum(flat[at - width - 1], flat[at - width + 1])
    below = np.maximum(flat[at + width - 1], flat[at + width + 1])
    at = at[(flat[at] > above) & (flat[at] >= below)]
    steps = np.array([width, 1])
    offsets = _peak_offset(
        flat[at[:, None] - steps], flat[at[:, None]], flat[at[:, None] + steps]
    )
    return np.column_stack(np.divmod(at, width)) + offsets


def detect(image: np.ndarray, detector: str) -> Iterator[Points]:
    """Find a response's maxima at each scale; keep those where the Laplacian peaks."""
    response, threshold = DETECTORS[detector]
    levels = _pyramid(image)
    laplacians = [np.add(*_second_differences(level)) for level in levels]
    for index in range(1, len(levels) - 1):
        level = levels[index]
        positions = _local_maxima(response(level), threshold)
        finer, here, coarser = (
            np.abs(
                map_coordinates(
                    laplacian,
                    rescale_positions(positions, level.shape, laplacian.shape).T,
                    order=1,
                    mode="nearest",
                )
            )
            for laplacian in laplacians[index - 1 : index + 2]
        )
        kept = (here > MIN_LAPLACIAN) & (here > finer) & (here >= coarser)
        if kept.any():
            offsets = _peak_offset(finer[kept], here[kept], coarser[kept])
            scales = LEVEL_BLUR * SCALE_STEP ** (index - 1 + offsets)
            yield Points(level, positions[kept], scales)


def detector_histograms(image: np.ndarray, detector: str) -> np.ndarray:
    """Pool a descriptor at each point of a grey image with values from 0 to 1."""
    found = [point_histograms(p.level, p.positions) for p in detect(image, detector)]
    return np.concatenate([np.empty((0, N_VALUES), dtype=np.float32), *found])
