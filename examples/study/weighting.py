"""Methods by the weighting of the counts: ``weighting.py [SET]``."""

import sys

import pandas as pd
from protocol import SEEDS, count_words, entropies, load, methods, summarise
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, Normalizer

# What comes before the method, and the method's metric.
WEIGHTINGS = {
    "counts": ("passthrough", "euclidean"),
    "binary": (Binarizer(), "euclidean"),
    "L1": (Normalizer("l1"), "euclidean"),
    "L2": (Normalizer("l2"), "euclidean"),
    "tf-idf": (TfidfTransformer(), "euclidean"),
    "Hellinger": ("passthrough", "hellinger"),
}

name = sys.argv[1] if len(sys.argv) > 1 else "objects20"
data = load(name)


def pipelines(step, metric):
    return {
        title: make_pipeline(step, method.set_params(metric=metric))
        for title, method in methods(len(data.target_names)).items()
        if "metric" in method.get_params()
    }


def table(seed):
    X = count_words(data.paths, seed)
    return pd.DataFrame(
        {
            title: entropies(pipelines(*weighting), X, data.target, seed)
            for title, weighting in WEIGHTINGS.items()
        }
    )


summarise(f"{name}_weighting", map(table, SEEDS))
