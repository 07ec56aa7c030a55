"""Generated rows of any size, in classes whose sizes fall as 1, 1/2, 1/3 and so on."""

import numpy as np
from scipy import sparse

CHUNK_ROWS = 10_000


def draw_classes(n_rows, n_classes, rng):
    odds = 1 / np.arange(1, n_classes + 1)
    return rng.choice(n_classes, n_rows, p=odds / odds.sum())


def make_embeddings(n_rows, n_classes, *, n_features=384, noise=1.0, seed=0):
    """Unit float32 rows: a random direction for each class, plus normal noise."""
    rng = np.random.default_rng(seed)
    y = draw_classes(n_rows, n_classes, rng)
    centers = rng.standard_normal((n_classes, n_features), dtype=np.float32)
    X = rng.standard_normal((n_rows, n_features), dtype=np.float32)
    for start in range(0, n_rows, CHUNK_ROWS):
        chunk = X[start : start + CHUNK_ROWS]
        chunk *= noise
        chunk += centers[y[start : start + CHUNK_ROWS]]
        chunk /= np.linalg.norm(chunk, axis=1, keepdims=True)
    return X, y


def make_counts(n_rows, n_classes, *, n_words, length, seed=0):
    """CSR counts: half of a row's words are its class's, and half are common to all."""
    rng = np.random.default_rng(seed)
    y = draw_classes(n_rows, n_classes, rng)
    own_words = rng.integers(n_words, size=(n_classes, n_words // 20))
    picks = rng.integers(own_words.shape[1], size=(n_rows, length // 2))
    common = (n_words * rng.random(picks.shape) ** 2).astype(int)
    words = np.hstack([own_words[y[:, np.newaxis], picks], common]).astype(np.int32)
    starts = words.shape[1] * np.arange(n_rows + 1, dtype=np.int32)
    ones = np.ones(words.size, dtype=np.float32)
    counts = sparse.csr_array((ones, words.ravel(), starts), (n_rows, n_words))
    counts.sum_duplicates()
    return counts, y
