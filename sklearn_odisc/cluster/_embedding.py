"""The path that most methods share: embed the rows, then run k-means."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state, check_scalar

from sklearn_odisc._blocks import map_rows, row_blocks
from sklearn_odisc._matrices import Rows, squared_norms
from sklearn_odisc.cluster._base import (
    BaseDiscovery,
    check_n_clusters,
    possible_clusters,
    sample_indices,
)
from sklearn_odisc.cluster._lloyd import kmeans, nearest_centers
from sklearn_odisc.cluster._metric_space import ROW_METRICS, MetricSpace, settle_metric

# Centres are fitted on a sample once the embedding would exceed 256 MB.
MAX_FIT_VALUES = 2**26
MIN_ROWS_PER_CLUSTER = 30
# A row this close to a tie could fall either way in another precision.
CLOSE_CALL = 3e-3


class EmbeddingDiscovery(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseDiscovery, ABC
):
    """k-means on an embedding that a subclass fits, and applies to blocks of rows."""

    n_clusters: int
    metric: str
    n_init: int
    random_state: int | np.random.RandomState | None

    _metrics: tuple[str, ...] = ROW_METRICS
    _n_features_out: int

    @abstractmethod
    def _fit_embedding(self, X: Rows, rng: np.random.RandomState) -> Rows:
        """Fit, and return the float32 embedding of ``X``, or of a sample of it."""

    @abstractmethod
    def _embed(self, block: Rows) -> Rows:
        """Embed one block of rows."""

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            One row per image.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        rows = self._validate_rows(X, reset=True)
        check_n_clusters(self.n_clusters, rows.shape[0])
        check_scalar(self.n_init, "n_init", Integral, min_val=1)
        rng = check_random_state(self.random_state)
        self.metric_ = settle_metric(self.metric, rows, self._metrics)
        self._fit_space(rows)
        n_clusters = possible_clusters(rows, self.n_clusters)
        embedding = self._fit_embedding(rows, rng)
        self._centers = kmeans(embedding, n_clusters, rng, n_init=self.n_init).centers
        self._label_training_rows(rows, embedding)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the cluster of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows, seen in ``fit`` or not.

        Returns
        -------
        ndarray of shape (n_samples,)
            The nearest cluster.
        """
        rows = self._validate_rows(X, reset=False)
        return self._map(lambda Z: self._nearest(Z)[0], rows)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Say how typical each row is of its cluster.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows, seen in ``fit`` or not.

        Returns
        -------
        ndarray of shape (n_samples,)
            Minus the squared distance to the cluster's centre. Higher is more typical.
        """

        def score(embedding: Rows) -> np.ndarray:
            distances = self._nearest(embedding)[1] + squared_norms(embedding)
            return -np.maximum(distances, 0, dtype=np.float64) * self._unit**2

        return self._map(score, self._validate_rows(X, reset=False))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Embed the rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows, seen in ``fit`` or not.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The coordinates in which the clusters were found.
        """
        return self._map(lambda Z: Z * self._unit, self._validate_rows(X, reset=False))

    @property
    def _unit(self) -> float:
        """The length of one unit of the embedding, in the user's units."""
        return self._space.scale

    def _fit_space(self, X: Rows) -> None:
        self._space = MetricSpace(self.metric_, X)

    def _blocks(self, n_rows: int) -> list[slice]:
        return self._space.blocks(n_rows, min_rows=128)

    def _map(self, function: Callable[[Rows], Any], X: Rows) -> Any:
        """Apply ``function`` to the embedding of ``X``, a block at a time."""
        return map_rows(
            lambda block: function(self._embed(block)), X, self._blocks(X.shape[0])
        )

    def _embed_sample(self, X: Rows, width: float, rng: np.random.RandomState) -> Rows:
        """Embed as many rows as k-means has room for, at ``width`` values a row."""
        room = max(MAX_FIT_VALUES / width, MIN_ROWS_PER_CLUSTER * self.n_clusters)
        chosen = sample_indices(X.shape[0], int(room), rng)
        return map_rows(
            lambda block: self._embed(block).astype(np.float32, copy=False),
            X,
            [chosen[rows] for rows in self._blocks(len(chosen))],
        )

    def _nearest(self, embedding: Rows) -> tuple[np.ndarray, np.ndarray]:
        dtype = np.result_type(embedding.dtype, self._centers.dtype)
        return nearest_centers(embedding.astype(dtype, copy=False), self._centers)

    def _label_training_rows(self, X: Rows, embedding: Rows) -> None:
        """Label each row as ``predict`` would, mostly without embedding it again."""
        if embedding.shape[0] == X.shape[0]:
            blocks = row_blocks(X.shape[0], 8 * len(self._centers), min_rows=256)
            labels = map_rows(self._clear_labels, embedding, blocks)
        else:
            labels = np.full(X.shape[0], -1)
        unsure = np.flatnonzero(labels < 0)
        if len(unsure):
            labels[unsure] = map_rows(
                lambda block: self._nearest(self._embed(block))[0],
                X,
                [unsure[rows] for rows in self._blocks(len(unsure))],
            )
        self._keep_used_clusters(labels)

    def _keep_used_clusters(self, labels: np.ndarray) -> None:
        is_used = np.bincount(labels, minlength=len(self._centers)) > 0
        self._centers = self._centers[is_used]
        self.labels_ = (np.cumsum(is_used) - 1)[labels]

    def _clear_labels(self, embedding: Rows) -> np.ndarray:
        """Label rows from their float32 embedding, with -1 for close calls."""
        center_norms = squared_norms(self._centers)
        scores = center_norms - 2 * (embedding @ self._centers.T)
        labels = scores.argmin(axis=1)
        best = np.take_along_axis(scores, labels[:, np.newaxis], axis=1)
        slack = CLOSE_CALL * (squared_norms(embedding) + center_norms[labels])
        n_contenders = np.count_nonzero(scores <= best + slack[:, np.newaxis], axis=1)
        return np.where(n_contenders == 1, labels, -1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def settle_n_components(n_components: int | None, n_clusters: int) -> int:
    """Check ``n_components``, which is ``n_clusters`` unless given."""
    if n_components is None:
        return n_clusters
    return check_scalar(n_components, "n_components", Integral, min_val=1)
