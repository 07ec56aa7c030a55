"""Clusterers as classifiers, and comparing clusterers on equal terms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from time import perf_counter
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn import config_context, metrics
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import (
    Tags,
    assert_all_finite,
    check_consistent_length,
    check_random_state,
    check_scalar,
    column_or_1d,
    get_tags,
    indexable,
)
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from sklearn_odisc._progress import progress
from sklearn_odisc._validation import check_option
from sklearn_odisc.metrics import fit_oracle, get_scorer, get_scorer_names
from sklearn_odisc.metrics._labels import as_array, encode_strata
from sklearn_odisc.metrics._oracle import CRITERIA
from sklearn_odisc.metrics._responses import declares_shares, get_response
from sklearn_odisc.metrics._set_maps import SET_CRITERIA, SHARE_THRESHOLD
from sklearn_odisc.metrics._splits import make_splits

__all__ = ["Comparison", "OracleClassifier", "compare_methods"]

_CHANCE = "chance"
_LABEL_SCORING = (
    "purity",
    "neg_conditional_entropy",
    "oracle_purity",
    "neg_oracle_conditional_entropy",
)
_SET_SCORING = ("oracle_f1", "oracle_hamming_accuracy")
_RUN_KEYS = ("method", "repeat", "split")
_RUN_FACTS = ("n_clusters", "n_rows", "fit_time")


class OracleClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Cluster without labels, then name the clusters from the training labels.

    A scorer sees only the test fold, and must spend half of it on naming the
    clusters. This names them on the training fold instead, so it works with folds of
    any size and with every classification metric.

    Parameters
    ----------
    estimator : estimator
        A clusterer, or a pipeline that ends in one, with ``predict``. Its ``fit``
        never gets the labels.
    criterion : {"purity", "entropy", "f1", "hamming"}, default="purity"
        What the names are chosen for; see :func:`~sklearn_odisc.metrics.fit_oracle`.
        An indicator ``y`` needs ``"f1"`` or ``"hamming"``, which use the clusterer's
        shares if it has any. With plain labels every row must get a class, and the
        best names for those two are then the purity oracle's.
    threshold : float, default=0.01
        With shares, a class is predicted where its clusters' shares sum to more.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clusterer.
    oracle_ : Oracle
        The map from its clusters to the classes.
    classes_ : ndarray of shape (n_classes,)
        The classes, or the column numbers of an indicator ``y``.
    n_features_in_ : int
        The clusterer's number of features, if it has one.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The clusterer's feature names, if it has them.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from sklearn_odisc.model_selection import OracleClassifier
    >>> X, y = [[0], [1], [10], [11]], ["ant", "ant", "bee", "bee"]
    >>> model = OracleClassifier(KMeans(2, random_state=0)).fit(X, y)
    >>> model.predict([[2], [9]]).tolist()
    ['ant', 'bee']
    """

    def __init__(
        self,
        estimator: Any,
        *,
        criterion: str = "purity",
        threshold: float = SHARE_THRESHOLD,
    ) -> None:
        self.estimator = estimator
        self.criterion = criterion
        self.threshold = threshold

    def fit(self, X: Any, y: Any) -> Self:
        """Cluster ``X``, and name the clusters by ``y``.

        Parameters
        ----------
        X : array-like or sequence of length n_samples
            Whatever the clusterer takes.
        y : array-like of shape (n_samples,) or (n_samples, n_classes)
            Labels, or an indicator matrix.

        Returns
        -------
        self
            The fitted classifier.
        """
        check_option(self.criterion, "criterion", CRITERIA)
        if not hasattr(self.estimator, "predict"):
            raise TypeError(f"{self.estimator!r} has no predict for unseen rows.")
        has_sets = is_multilabel(y)
        criterion = self.criterion
        if has_sets and criterion not in SET_CRITERIA:
            raise ValueError('An indicator y needs criterion="f1" or "hamming".')
        if not has_sets:
            y = column_or_1d(y, warn=True)
            assert_all_finite(y, input_name="y")
            check_classification_targets(y)
            criterion = "purity" if criterion in SET_CRITERIA else criterion
        check_consistent_length(X, y)

        self.estimator_ = clone(self.estimator)
        if has_sets:
            found = get_response(self.estimator_.fit(X), X)
        else:
            found = _fit_predict(self.estimator_, X)
        self.oracle_ = fit_oracle(
            y, found, criterion=criterion, threshold=self.threshold
        )
        self.classes_ = self.oracle_.classes
        return self

    def predict(self, X: Any) -> NDArray:
        """Predict the classes of ``X``.

        Parameters
        ----------
        X : array-like or sequence of length n_samples
            Whatever the clusterer takes.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            Labels, or an indicator matrix, as ``y`` was in ``fit``.
        """
        check_is_fitted(self, "oracle_")
        centers = getattr(self.estimator_, "cluster_centers_", None)
        if getattr(centers, "dtype", None) == np.float64 and hasattr(X, "dtype"):
            # scikit-learn's KMeans fails on rows less precise than its centres.
            X = X.astype(np.float64, copy=False)
        method = "auto" if self.oracle_.criterion in SET_CRITERIA else "predict"
        return self.oracle_.predict(get_response(self.estimator_, X, method))

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> NDArray:
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        tags.classifier_tags.multi_label = self.criterion in SET_CRITERIA
        return tags


def _fit_predict(estimator: Any, X: Any) -> NDArray:
    # Where there is a fit_predict, a pipeline computes its features only once.
    if hasattr(estimator, "fit_predict"):
        return estimator.fit_predict(X)
    return estimator.fit(X).predict(X)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What :func:`compare_methods` measured. It prints as a table.

    Attributes
    ----------
    runs : dict of ndarray
        One row per method, repeat and split. The columns are ``method``, ``repeat``,
        ``split``, each score, ``n_clusters`` (among the rows scored), ``n_rows`` (how
        many were scored) and ``fit_time`` (seconds).
    summary : dict of ndarray
        One row per method: ``method``, then ``<column>_mean`` and ``<column>_std``
        for each measured column of ``runs``. As in ``GridSearchCV``, the standard
        deviation divides by the number of runs.
    score_names : tuple of str
        The columns of ``runs`` that are scores.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from sklearn_odisc.model_selection import compare_methods
    >>> X, y = [[0], [1], [10], [11]], [0, 0, 1, 1]
    >>> result = compare_methods({"k-means": KMeans(2)}, X, y, scoring="purity")
    >>> result.runs["purity"][result.runs["method"] == "k-means"]
    array([1., 1., 1., 1., 1.])
    """

    runs: dict[str, NDArray]
    summary: dict[str, NDArray]
    score_names: tuple[str, ...]

    def __repr__(self) -> str:
        summary = self.summary
        columns = [["method", *map(str, summary["method"])]]
        for name in self.score_names:
            pairs = zip(summary[f"{name}_mean"], summary[f"{name}_std"], strict=True)
            columns.append([name, *(f"{mean:z.3f} ± {std:.3f}" for mean, std in pairs)])
        columns.append(
            ["n_clusters", *map("{:.1f}".format, summary["n_clusters_mean"])]
        )
        columns.append(["fit_time", *map("{:.3f} s".format, summary["fit_time_mean"])])
        widths = [max(map(len, column)) for column in columns]
        return "\n".join(
            "  ".join([method.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
            for method, *cells in zip(*columns, strict=True)
        )


def compare_methods(
    estimators: Mapping[str, Any],
    X: Any,
    y: ArrayLike,
    *,
    scoring: Any = None,
    cv: Any = None,
    groups: ArrayLike | None = None,
    n_repeats: int = 5,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: bool = False,
) -> Comparison:
    """Score several clusterers on the same rows, splits and seeds, beside chance.

    No ``fit`` gets the labels, and a method that fails raises its error. The row
    named ``"chance"`` scores random labels, with as many clusters as the median
    method found. To set that row yourself, give a method that name.

    Parameters
    ----------
    estimators : dict of str to estimator
        Clusterers or pipelines, from any library. They are cloned, never changed.
    X : array-like, sparse matrix or sequence of length n_samples
        Whatever the clusterers take.
    y : array-like of shape (n_samples,) or (n_samples, n_classes)
        The classes, or an indicator matrix of them.
    scoring : str, list of str or dict, default=None
        Names of scorers, ours or scikit-learn's, or a dict from column names to such
        names or to scorers. The default is purity and conditional entropy, plain and
        through the oracle; for an indicator ``y``, oracle F1 and Hamming accuracy.
    cv : int, splitter or iterable of (train, test) indices, default=None
        With ``None``, each method clusters all rows by ``fit_predict``. Otherwise it
        predicts held-out rows. An integer gives shuffled, stratified folds.
    groups : array-like of shape (n_samples,), default=None
        Related rows, passed to the splitter and to the oracle scorers.
    n_repeats : int, default=5
        How often to run each method on each split. Each repeat sets every
        ``random_state`` of every method, nested ones too, to a new seed.
    n_jobs : int, default=None
        How many runs joblib does at once.
    random_state : int, RandomState instance or None, default=0
        The source of the repeats' seeds.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    Comparison
        The ``runs`` and their ``summary``, each ready for ``pandas.DataFrame``.

    Examples
    --------
    >>> from sklearn.cluster import AgglomerativeClustering, KMeans
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_odisc.model_selection import compare_methods
    >>> methods = {"k-means": KMeans(3), "Ward": AgglomerativeClustering(3)}
    >>> compare_methods(methods, *load_iris(return_X_y=True), scoring="purity")
    method          purity  n_clusters  fit_time
    k-means  0.8... ± 0...         3.0     ... s
    Ward     0.893 ± 0.000         3.0     ... s
    chance   0.4... ± 0...         3.0   0.000 s
    """
    _check_methods(estimators, needs_predict=cv is not None)
    check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
    labels = as_array(y)
    encode_strata(labels)  # bad labels should fail before the first fit
    X, labels, related = indexable(
        X, labels, None if groups is None else as_array(groups)
    )
    scorers = _make_scorers(scoring, has_sets=labels.ndim == 2)
    splits: list[Any] = [None] if cv is None else list(make_splits(cv, labels, related))
    seeds = check_random_state(random_state).randint(2**31 - 1, size=n_repeats).tolist()
    trials = [(r, s) for r in range(n_repeats) for s in range(len(splits))]

    def run_all(methods: Mapping[str, Any]) -> list[dict[str, Any]]:
        # Dask would keep array arguments on one worker, and lose them with it. Bound
        # to the function, they travel with each task, which can then be run again.
        run = partial(_run, X, labels, related, splits, scorers)
        keys = [(name, *trial) for name in methods for trial in trials]
        results = Parallel(n_jobs, return_as="generator")(
            delayed(run)(name, methods[name], seeds[repeat], split)
            for name, repeat, split in keys
        )
        rows = []
        for result, key in zip(results, keys, strict=True):
            rows.append(dict(zip(_RUN_KEYS, key, strict=True)) | result)
            advance(1)
        return rows

    names = list({**estimators, _CHANCE: None})
    n_runs = len(names) * len(trials)
    with progress(n_runs, "Comparing", unit="run", show=verbose) as advance:
        rows = run_all(estimators)
        if _CHANCE not in estimators:
            n_clusters = round(np.median([row["n_clusters"] for row in rows]))
            rows += run_all({_CHANCE: _RandomLabels(n_clusters)})

    runs = {column: np.array([row[column] for row in rows]) for column in rows[0]}
    summary = {"method": np.array(names)}
    for column in (*scorers, *_RUN_FACTS):
        by_method = runs[column].reshape(len(names), -1)
        summary[f"{column}_mean"] = by_method.mean(axis=1)
        summary[f"{column}_std"] = by_method.std(axis=1)
    return Comparison(runs, summary, tuple(scorers))


def _check_methods(estimators: Mapping[str, Any], *, needs_predict: bool) -> None:
    if not isinstance(estimators, Mapping):
        raise TypeError("estimators must be a dict from names to clusterers.")
    if not estimators:
        raise ValueError("estimators is empty.")
    for name, estimator in estimators.items():
        if needs_predict and not hasattr(estimator, "predict"):
            raise ValueError(
                f"{name!r} has no predict, so it cannot label held-out rows. With "
                "cv=None, every method clusters all rows by fit_predict."
            )


def _make_scorers(scoring: Any, *, has_sets: bool) -> dict[str, Callable[..., float]]:
    if scoring is None:
        scoring = _SET_SCORING if has_sets else _LABEL_SCORING
    if callable(scoring):
        scoring = {"score": scoring}
    if isinstance(scoring, str):
        scoring = [scoring]
    if not isinstance(scoring, Mapping):
        scoring = {name: name for name in scoring}
    if not scoring:
        raise ValueError("scoring is empty.")
    scorers = {}
    for column, scorer in scoring.items():
        if not isinstance(column, str) or column in _RUN_KEYS + _RUN_FACTS:
            raise ValueError(
                f"{column!r} cannot name a score. Pass scorers in a dict, under names "
                f"other than {_RUN_KEYS + _RUN_FACTS}."
            )
        if scorer in metrics.get_scorer_names() or callable(scorer):
            scorers[column] = metrics.get_scorer(scorer)
        else:
            check_option(scorer, "A score's name", get_scorer_names())
            scorers[column] = get_scorer(scorer)
    return scorers


def _run(
    X: Any,
    y: Any,
    groups: NDArray | None,
    splits: list[Any],
    scorers: dict[str, Callable[..., float]],
    name: str,
    estimator: Any,
    seed: int,
    split: int,
) -> dict[str, Any]:
    """Fit one method once, and score it."""
    try:
        estimator = _reseeded(estimator, seed)
        if splits[split] is None:
            start = perf_counter()
            labels = _fit_predict(estimator, X)
            fit_time = perf_counter() - start
        else:
            train, test = splits[split]
            X_train, X = _split_rows(estimator, X, train, test)
            y, groups = y[test], None if groups is None else groups[test]
            start = perf_counter()
            estimator.fit(X_train)
            fit_time = perf_counter() - start
            labels = estimator.predict(X)
        answers = _Answers(estimator, X, labels)
        scores = {
            column: float(_call_scorer(scorer, answers, X, y, groups))
            for column, scorer in scorers.items()
        }
    except Exception as error:
        error.add_note(f"compare_methods was running {name!r} with seed {seed}.")
        raise
    facts = (len(np.unique(labels)), len(labels), fit_time)
    return scores | dict(zip(_RUN_FACTS, facts, strict=True))


def _reseeded(estimator: Any, seed: int) -> Any:
    estimator = clone(estimator, safe=False)
    if hasattr(estimator, "get_params"):
        names = [
            n for n in estimator.get_params() if n.split("__")[-1] == "random_state"
        ]
        estimator.set_params(**dict.fromkeys(names, seed))
    elif hasattr(estimator, "random_state"):
        estimator.random_state = seed
    return estimator


def _split_rows(estimator: Any, X: Any, train: NDArray, test: NDArray) -> list[Any]:
    if isinstance(estimator, BaseEstimator) and get_tags(estimator).input_tags.pairwise:
        X = X if sparse.issparse(X) else np.asarray(X)
        return [X[np.ix_(rows, train)] for rows in (train, test)]
    if hasattr(X, "shape"):
        return [getattr(X, "iloc", X)[rows] for rows in (train, test)]
    return [[X[row] for row in rows] for rows in (train, test)]


def _call_scorer(
    scorer: Callable[..., float], estimator: Any, X: Any, y: Any, groups: NDArray | None
) -> float:
    if groups is None or not get_routing_for_object(scorer).consumes(
        "score", ["groups"]
    ):
        return scorer(estimator, X, y)
    with config_context(enable_metadata_routing=True):
        return scorer(estimator, X, y, groups=groups)


class _Answers:
    """Stands in for a fitted clusterer, so that all scorers share its answers on X.

    It also gives ``predict`` to a clusterer that has only ``fit_predict``.
    """

    def __init__(self, estimator: Any, X: Any, labels: NDArray) -> None:
        self._estimator, self._X, self._answers = estimator, X, {"predict": labels}
        self.transform_returns_shares = declares_shares(estimator)

    def __getattr__(self, name: str) -> Any:
        if name != "predict":
            attribute = getattr(self._estimator, name)
            if name not in ("transform", "predict_proba"):
                return attribute

        def answer(X: Any) -> Any:
            if X is not self._X:
                return getattr(self._estimator, name)(X)
            if name not in self._answers:
                self._answers[name] = getattr(self._estimator, name)(X)
            return self._answers[name]

        answer.__name__ = name
        return answer

    def __sklearn_tags__(self) -> Tags:
        return BaseEstimator().__sklearn_tags__()


@dataclass
class _RandomLabels:
    """The chance row: labels drawn uniformly, whatever the rows hold."""

    n_clusters: int
    random_state: int = 0

    def fit(self, X: Any) -> Self:
        return self

    def predict(self, X: Any) -> NDArray:
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        rng = np.random.default_rng(self.random_state)
        return rng.integers(self.n_clusters, size=n_rows)
