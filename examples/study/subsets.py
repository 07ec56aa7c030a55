"""The same defaults on random subsets of 20 classes: ``subsets.py [SET]``."""

import sys

import numpy as np
import pandas as pd
from protocol import SEEDS, count_words, entropies, load, methods, summarise

N_CLASSES = 20

name = sys.argv[1] if len(sys.argv) > 1 else "objects45"
data = load(name)
rng = np.random.default_rng(0)
subsets = {
    f"subset {letter}": rng.choice(len(data.target_names), N_CLASSES, replace=False)
    for letter in "ABCD"
}


def column(classes, seed):
    chosen = np.isin(data.target, classes)
    X = count_words(data.paths[chosen], seed)
    return entropies(methods(N_CLASSES), X, data.target[chosen], seed)


tables = [
    pd.DataFrame({title: column(classes, seed) for title, classes in subsets.items()})
    for seed in SEEDS
]
summarise(f"{name}_subsets", tables)
