"""
Choose a method and a number of clusters
========================================

Plain purity rewards every added cluster, so it cannot choose between models. The
oracle's purity is measured on held-out rows, so it can.
"""

import matplotlib.pyplot as plt
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_digits

from sklearn_odisc.cluster import GraphDiscovery, KMeansDiscovery, SpectralDiscovery
from sklearn_odisc.model_selection import compare_methods
from sklearn_odisc.report import ComparisonDisplay, OracleCurveDisplay

X, y = load_digits(return_X_y=True)
X, y = X[::2], y[::2]

# %%
# With a cluster for each image, plain purity is perfect and the oracle's is at chance.

OracleCurveDisplay.from_estimator(
    AgglomerativeClustering(), X, y, n_clusters=[3, 10, 20, 40, 100, 300, 600, len(X)]
)
plt.show()

# %%
# Each method runs with three seeds. The whiskers are one standard deviation.

methods = {
    "Graph": GraphDiscovery(10),
    "k-means": KMeansDiscovery(10),
    "Spectral": SpectralDiscovery(10),
    "Ward": AgglomerativeClustering(10),
}
comparison = compare_methods(methods, X, y, scoring="oracle_purity", n_repeats=3)
ComparisonDisplay.from_comparison(comparison)
plt.show()
