"""Upright RootSIFT descriptors, on a grid or at given points.

A descriptor is 4 x 4 cells of 8 directions, in that order. Each cell holds the mean
gradient strength per direction under a tent that reaches the next cells' centres.
"""

from functools import cache, lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sklearn_odisc.image._scale_space import blur, gradients

N_CELLS = 4
N_DIRECTIONS = 8
N_VALUES = N_CELLS * N_CELLS * N_DIRECTIONS

# The image is shrunk until a cell is this many pixels wide.
CELL = 4
# (cell width in the image's pixels, step of the grid in cells)
DENSE_SCALES = ((4, 2), (6, 1), (8, 1), (12, 1))
# In cells. Just enough to shrink without aliasing; more blur lost accuracy.
DENSE_BLUR = 1 / 8
# A patch with a weaker mean gradient (2 grey levels a pixel) is mostly noise.
MIN_CONTRAST = 0.008


def direction_maps(image: np.ndarray) -> np.ndarray:
    """Write each gradient as a sum along the two nearest of eight directions.

    Direction ``d`` is ``45 d`` degrees from the x axis, turning towards the y axis.
    """
    y, x = gradients(image)
    maps = np.empty((N_DIRECTIONS, *image.shape), dtype=np.float32)
    minus_y, minus_x, size_y, size_x = -y, -x, np.abs(y), np.abs(x)
    np.subtract(x, size_y, out=maps[0])
    np.minimum(x, y, out=maps[1])
    np.subtract(y, size_x, out=maps[2])
    np.minimum(minus_x, y, out=maps[3])
    np.subtract(minus_x, size_y, out=maps[4])
    np.minimum(minus_x, minus_y, out=maps[5])
    np.subtract(minus_y, size_x, out=maps[6])
    np.minimum(x, minus_y, out=maps[7])
    maps[1::2] *= np.float32(np.sqrt(2))
    # NumPy vectorises the maximum of two arrays, but not of an array and a number.
    return np.maximum(maps, np.zeros_like(x), out=maps)


@lru_cache(maxsize=256)
def _tents(length: int, n_cells: int) -> np.ndarray:
    """Pooling weights for a row of cells that is centred on an axis."""
    centres = (np.arange(n_cells) - (n_cells - 1) / 2) * CELL + (length - 1) / 2
    weights = np.maximum(0, 1 - np.abs(centres[:, None] - np.arange(length)) / CELL)
    return (weights / CELL).astype(np.float32)


def _cells_along(length: int, step: int) -> int:
    """The fewest cells, in whole steps of the grid, whose centres span an axis."""
    n_steps = -(-max(0, length - N_CELLS * CELL) // (step * CELL))
    return N_CELLS + n_steps * step


def grid_histograms(image: np.ndarray, step: int) -> np.ndarray:
    """Pool a centred grid of descriptors, ``step`` cells apart, row by row."""
    down, across = (_tents(n, _cells_along(n, step)) for n in image.shape)
    cells = down @ direction_maps(image) @ across.T
    cells = np.ascontiguousarray(cells.transpose(1, 2, 0))
    windows = sliding_window_view(cells, (N_CELLS, N_CELLS, N_DIRECTIONS))
    return windows[::step, ::step].reshape(-1, N_VALUES)


def point_histograms(image: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Pool one descriptor around each (y, x), to the nearest pixel."""
    side = (N_CELLS + 1) * CELL
    margin = side // 2
    maps = np.zeros((N_DIRECTIONS, *np.add(image.shape, side)), dtype=np.float32)
    maps[:, margin:-margin, margin:-margin] = direction_maps(image)
    top, left = np.floor(positions.T).astype(np.intp) + 1
    patches = sliding_window_view(maps, (side, side), axis=(1, 2))
    patches = patches.transpose(1, 2, 0, 3, 4)[top, left]  # (point, direction, y, x)
    cells = patches.reshape(-1, side * side) @ _patch_weights(side)
    return cells.reshape(-1, N_DIRECTIONS, N_CELLS**2).mT.reshape(-1, N_VALUES)


@cache
def _patch_weights(side: int) -> np.ndarray:
    return np.kron(_tents(side, N_CELLS).T, _tents(side, N_CELLS).T)


def root_normalise(histograms: np.ndarray) -> np.ndarray:
    """Drop flat patches, and take the square root of the others' shares."""
    totals = histograms @ np.ones(N_VALUES, dtype=np.float32)
    kept = totals > MIN_CONTRAST * N_CELLS**2
    shares = histograms[kept]
    shares *= 1 / totals[kept, None]
    return np.sqrt(shares, out=shares)


def dense_histograms(image: np.ndarray) -> np.ndarray:
    """Pool a grid at each scale, over a grey image with values from 0 to 1."""
    grids = [
        grid_histograms(blur(image, DENSE_BLUR * cell, shrink=cell / CELL), step)
        for cell, step in DENSE_SCALES
    ]
    return np.concatenate(grids)
