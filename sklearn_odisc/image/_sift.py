"""Upright RootSIFT descriptors, on a grid or from given patches.

A descriptor is 4 x 4 cells of 8 directions, in that order. Each cell holds the mean
gradient strength per direction under a tent that reaches the next cells' centres.
"""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sklearn_odisc.image._scale_space import blur, gradients

N_CELLS = 4
N_DIRECTIONS = 8
N_VALUES = N_CELLS * N_CELLS * N_DIRECTIONS

# The image is shrunk until a cell is this many pixels wide.
CELL = 4
# What the tents cover, and a rim for the gradients.
PATCH_SIDE = (N_CELLS + 1) * CELL + 2
# (cell width in the image's pixels, step of the grid in cells)
DENSE_SCALES = ((4, 2), (6, 1), (8, 1), (12, 1))
# In cells. Just enough to shrink without aliasing; more blur lost accuracy.
DENSE_BLUR = 1 / 8
# A patch with a weaker mean gradient (2 grey levels a pixel) is mostly noise.
MIN_CONTRAST = 0.008
SQRT_2 = 2**0.5


def direction_maps(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Write each gradient as a sum along the two nearest of eight directions.

    Direction ``d`` is ``45 d`` degrees from the x axis, turning towards the y axis.
    """
    slopes = np.empty((5, *x.shape), dtype=np.float32)
    slopes[0], slopes[1], slopes[4] = x, y, x
    np.negative(slopes[:2], out=slopes[2:4])
    along, sideways = slopes[:4], slopes[1:]  # for the four axes in turn
    maps = np.empty((N_DIRECTIONS, *x.shape), dtype=np.float32)
    straight, diagonal = maps[0::2], maps[1::2]
    np.subtract(along, np.abs(sideways, out=straight), out=straight)
    np.minimum(along, sideways, out=diagonal)
    diagonal *= SQRT_2
    # NumPy vectorises the maximum of two arrays, but not of an array and a number.
    return np.maximum(maps, np.zeros(x.shape, dtype=np.float32), out=maps)


@lru_cache(maxsize=256)
def _tents(length: int, n_cells: int) -> np.ndarray:
    """Pooling weights for a row of cells that is centred on an axis."""
    centres = (np.arange(n_cells) - (n_cells - 1) / 2) * CELL + (length - 1) / 2
    weights = np.maximum(0, 1 - np.abs(centres[:, None] - np.arange(length)) / CELL)
    # Using these along both axes also halves the central differences.
    return (weights / (CELL * SQRT_2)).astype(np.float32)


def cells_along(length: int, step: int) -> int:
    """The fewest cells, in whole steps of the grid, whose centres span an axis."""
    n_steps = -(-max(0, length - N_CELLS * CELL) // (step * CELL))
    return N_CELLS + n_steps * step


def grid_histograms(image: np.ndarray, step: int) -> np.ndarray:
    """Pool a centred grid of descriptors, ``step`` cells apart, row by row."""
    down, across = (_tents(n, cells_along(n, step)) for n in image.shape)
    cells = down @ direction_maps(*gradients(image)) @ across.T
    cells = np.ascontiguousarray(cells.transpose(1, 2, 0))
    windows = sliding_window_view(cells, (N_CELLS, N_CELLS, N_DIRECTIONS))
    return windows[::step, ::step].reshape(-1, N_VALUES)


def patch_histograms(patches: np.ndarray) -> np.ndarray:
    """Pool one descriptor from each of ``(PATCH_SIDE, PATCH_SIDE, n)`` patches."""
    x = patches[1:-1, 2:] - patches[1:-1, :-2]
    y = patches[2:, 1:-1] - patches[:-2, 1:-1]
    side, _, n_patches = x.shape
    tents = _tents(side, N_CELLS)
    rows = tents @ direction_maps(x, y).reshape(N_DIRECTIONS, side, -1)
    cells = tents @ rows.reshape(N_DIRECTIONS, N_CELLS, side, n_patches)
    return cells.transpose(3, 1, 2, 0).reshape(n_patches, N_VALUES)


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
