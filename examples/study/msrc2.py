"""Several objects in an image: held-out oracle F1 and Hamming accuracy on MSRC2."""

import numpy as np
import pandas as pd
from protocol import SEEDS, count_words, load, methods, run, summarise
from sklearn.base import BaseEstimator
from sklearn.model_selection import KFold

from sklearn_odisc.datasets import load_msrc2
from sklearn_odisc.metrics import get_scorer

SCORING = {
    "F1, one label": get_scorer("oracle_f1", response_method="predict"),
    "F1": get_scorer("oracle_f1"),
    "Hamming": get_scorer("oracle_hamming_accuracy"),
}


class EqualShares(BaseEstimator):
    """A baseline that sees nothing. The oracle maps it to the commonest classes."""

    def __init__(self, n_clusters):
        self.n_clusters = n_clusters

    def fit(self, X, y=None):
        return self

    def predict(self, X):
        return np.zeros(X.shape[0], dtype=int)

    def predict_proba(self, X):
        return np.full((X.shape[0], self.n_clusters), 1 / self.n_clusters)


data = load("msrc2", load_msrc2)


def table(seed):
    X = count_words(data.paths, seed)
    cv = KFold(2, shuffle=True, random_state=seed)
    parts = []
    for k in (21, 63):
        estimators = methods(k) | {"equal shares": EqualShares(k)}
        scores = run(estimators, X, data.target, seed, scoring=SCORING, cv=cv)
        parts.append(scores.add_prefix(f"k = {k}: "))
    return pd.concat(parts, axis=1)


summarise("msrc2", map(table, SEEDS), digits=3)
