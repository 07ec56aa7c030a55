import numpy as np
import pytest


@pytest.fixture(scope="session")
def make_classes():
    """Draw Gaussian classes, each with its own covariance, and rows to query."""

    def make(sizes, n_features, *, gap=1.0, n_queries=10, seed=0):
        rng = np.random.default_rng(seed)
        rows, queries = [], []
        for size in sizes:
            mixing = np.eye(n_features) + rng.normal(size=(n_features,) * 2) / (
                2 * np.sqrt(n_features)
            )
            drawn = rng.normal(size=(size + n_queries, n_features)) @ mixing
            drawn += gap * rng.normal(size=n_features)
            rows.append(drawn[:size])
            queries.append(drawn[size:])
        labels = np.arange(len(sizes))
        return (
            np.vstack(rows),
            labels.repeat(sizes),
            np.vstack(queries),
            labels.repeat(n_queries),
        )

    return make
