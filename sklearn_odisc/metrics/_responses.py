"""Asking a clusterer for its shares or, failing that, its labels."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from sklearn_odisc.metrics._labels import SHARE_SUM_TOLERANCE

RESPONSE_METHODS = ("auto", "predict", "predict_proba", "transform")


def declares_shares(estimator: Any) -> bool:
    """Tell whether the estimator, or its last step, says ``transform`` gives shares."""
    if isinstance(estimator, Pipeline):
        return declares_shares(estimator[-1])
    if hasattr(estimator, "best_estimator_"):
        return declares_shares(estimator.best_estimator_)
    return getattr(estimator, "transform_returns_shares", False)


def get_response(estimator: Any, X: Any, method: str = "auto") -> Any:
    """Return the shares or the cluster labels of ``X``, and never distances."""
    if method == "auto":
        if declares_shares(estimator):
            method = "transform"
        else:
            method = (
                "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
            )
    response = getattr(estimator, method)(X)
    if method == "transform" and not declares_shares(estimator):
        sums = np.asarray(response.sum(axis=1))
        if not np.allclose(sums[sums != 0], 1, atol=SHARE_SUM_TOLERANCE):
            raise ValueError(
                "transform did not return shares, whose rows sum to 1. It may return "
                'distances: use response_method="predict".'
            )
    return response


def fit_predict(estimator: Any, X: Any) -> Any:
    """Fit the clusterer without labels, and return the cluster of each row."""
    # Where there is a fit_predict, a pipeline computes its features only once.
    if hasattr(estimator, "fit_predict"):
        return estimator.fit_predict(X)
    return estimator.fit(X).predict(X)
