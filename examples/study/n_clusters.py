"""From one cluster per class up to one per image: ``n_clusters.py [SET]``."""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from protocol import SEEDS, count_words, load, save_figure, summarise

from sklearn_odisc import metrics
from sklearn_odisc.cluster import KMeansDiscovery

SCORES = {
    "purity": metrics.purity_score,
    "oracle purity": metrics.oracle_purity,
    "entropy": metrics.conditional_entropy,
    "oracle entropy": metrics.oracle_conditional_entropy,
}

name = sys.argv[1] if len(sys.argv) > 1 else "objects20"
data = load(name)
n_images, n_classes = len(data.paths), len(data.target_names)
counts = [
    n_classes * 2**power for power in range(int(np.log2(n_images / n_classes)) + 1)
]
counts = [k for k in counts if k < n_images]


def table(seed):
    X = count_words(data.paths, seed)
    labels = {k: KMeansDiscovery(k, random_state=seed).fit_predict(X) for k in counts}
    labels[n_images] = np.arange(n_images)
    return pd.DataFrame(
        [
            [score(data.target, found) for score in SCORES.values()]
            for found in labels.values()
        ],
        index=pd.Index(labels, name="clusters"),
        columns=SCORES,
    )


mean, spread = summarise(f"{name}_n_clusters", map(table, SEEDS), digits=3)

_, axes = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for ax, score, label in zip(
    axes, ["purity", "entropy"], ["Purity", "Conditional entropy (bits)"], strict=True
):
    for column, legend in [(score, "plain"), (f"oracle {score}", "oracle")]:
        ax.errorbar(mean.index, mean[column], spread[column], label=legend, marker="o")
    ax.set(xscale="log", xlabel="Clusters", ylabel=label)
    ax.legend(frameon=False)
save_figure(f"{name}_n_clusters")
