"""What the parts of the study share: features, methods, seeds and output files."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from sklearn_odisc import cluster
from sklearn_odisc.datasets import load_image_folder
from sklearn_odisc.image import BagOfVisualWords
from sklearn_odisc.model_selection import compare_methods

sys.path.append(str(Path(__file__).resolve().parents[1] / "benchmarks"))
from harness import data_dir, memory

RESULTS = Path(__file__).resolve().parents[2] / "doc" / "study"
SEEDS = range(3)
METHODS = {
    "k-means": "KMeansDiscovery",
    "PCA": "PCADiscovery",
    "NMF": "NMFDiscovery",
    "LDA": "LDADiscovery",
    "Gamma-Poisson": "GammaPoissonDiscovery",
    "kernel PCA": "KernelPCADiscovery",
    "spectral": "SpectralDiscovery",
    "graph": "GraphDiscovery",
}


def load(name, loader=load_image_folder):
    """List one of the public sets. Put your own folder beside them to study it."""
    return loader(data_dir() / name)


def methods(n_clusters):
    """Every method at its defaults, told only how many clusters to find."""
    return {name: getattr(cluster, kind)(n_clusters) for name, kind in METHODS.items()}


@memory.cache
def count_words(paths, seed, n_words=1000, detector="dense"):
    """Word counts, from a vocabulary that is learnt on the same images."""
    words = BagOfVisualWords(
        n_words, detector=detector, random_state=seed, verbose=True
    )
    return words.fit_transform(paths)


def run(estimators, X, y, seed, *, scoring="neg_conditional_entropy", cv=None):
    """Run each method once, and return a table of its scores."""
    result = compare_methods(
        estimators, X, y, scoring=scoring, cv=cv, n_repeats=1, random_state=seed
    )
    table = pd.DataFrame(result.runs).groupby("method", sort=False).mean()
    return table[list(result.score_names)].abs()


def entropies(estimators, X, y, seed):
    """Each method's conditional entropy, in bits."""
    return run(estimators, X, y, seed).iloc[:, 0]


def summarise(name, per_seed, *, digits=2):
    """Write and print the mean ± standard deviation of one table per seed."""
    runs = pd.concat(per_seed).groupby(level=0, sort=False)
    mean, spread = runs.mean(), runs.std()
    text = f"{{:.{digits}f}}".format
    table = (mean.map(text) + " ± " + spread.map(text)).where(mean.notna(), "")
    table.to_csv(RESULTS / f"{name}.csv")
    print(f"\n{name}\n{table.to_string()}", flush=True)
    return mean, spread


def save_figure(name):
    """Write the current figure beside the tables."""
    plt.savefig(RESULTS / f"{name}.png", dpi=90, bbox_inches="tight")
    plt.close()
