"""
Compare clusterers, and cross-validate one
==========================================

Labels serve only to score. Here the pixels of the bundled digits are read as word
counts, so that a topic model can be compared with k-means and with Ward.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold, cross_validate

from sklearn_odisc.cluster import KMeansDiscovery, LDADiscovery
from sklearn_odisc.metrics import get_scorer
from sklearn_odisc.model_selection import compare_methods

X, y = load_digits(return_X_y=True)

# %%
# Each method clusters all rows, with three seeds. The last row is random labels.

methods = {
    "k-means": KMeansDiscovery(10),
    "LDA": LDADiscovery(10),
    "Ward": AgglomerativeClustering(10),
}
scores = ["oracle_purity", "oracle_entropy_gain"]
print(compare_methods(methods, X, y, scoring=scores, n_repeats=3))

# %%
# The scores also work in scikit-learn's tools, on rows that the fit never saw. Plain
# purity keeps rising with the number of clusters, while the oracle's peaks and falls.

sizes = [5, 10, 20, 40, 80, 160, 320]
scoring = {name: get_scorer(name) for name in ["purity", "oracle_purity"]}
folds = StratifiedKFold(3, shuffle=True, random_state=0)
results = [
    cross_validate(KMeansDiscovery(k, random_state=0), X, y, scoring=scoring, cv=folds)
    for k in sizes
]

_, ax = plt.subplots(layout="constrained")
for name in scoring:
    values = np.array([result[f"test_{name}"] for result in results])
    ax.errorbar(sizes, values.mean(axis=1), values.std(axis=1), marker="o", label=name)
ax.set(xscale="log", xlabel="Clusters", ylabel="Mean and deviation over three folds")
ax.set_xticks(sizes, sizes)
ax.minorticks_off()
ax.legend()
plt.show()
