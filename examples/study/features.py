"""Methods by detector and by vocabulary size: ``features.py [SET]``."""

import sys
from functools import cache

import matplotlib.pyplot as plt
import pandas as pd
from protocol import (
    SEEDS,
    count_words,
    entropies,
    load,
    methods,
    save_figure,
    summarise,
)

DETECTORS = {
    "dense": "dense",
    "Harris-Laplace": "harris-laplace",
    "Hessian-Laplace": "hessian-laplace",
    "all three": ("dense", "harris-laplace", "hessian-laplace"),
}
VOCABULARY_SIZES = [250, 1000, 4000, 20000]

name = sys.argv[1] if len(sys.argv) > 1 else "objects20"
data = load(name)
estimators = methods(len(data.target_names))


@cache
def column(seed, n_words, detector):
    X = count_words(data.paths, seed, n_words, detector)
    return entropies(estimators, X, data.target, seed)


by_detector = [
    pd.DataFrame({title: column(seed, 1000, d) for title, d in DETECTORS.items()})
    for seed in SEEDS
]
summarise(f"{name}_detectors", by_detector)

by_size = [
    pd.DataFrame({f"{n:,}": column(seed, n, "dense") for n in VOCABULARY_SIZES})
    for seed in SEEDS
]
mean, spread = summarise(f"{name}_vocabulary", by_size)

_, ax = plt.subplots(figsize=(6, 4))
for method in estimators:
    ax.errorbar(
        VOCABULARY_SIZES, mean.loc[method], spread.loc[method], label=method, marker="o"
    )
ax.set(xscale="log", xlabel="Words", ylabel="Conditional entropy (bits)")
ax.set_xticks(VOCABULARY_SIZES, mean.columns)
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
save_figure(f"{name}_vocabulary")
