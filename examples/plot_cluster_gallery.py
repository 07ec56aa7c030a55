"""
Look at the clusters
====================

Group handwritten digits without their labels. Then look at the most typical and the
most doubtful images of each cluster, and see where each digit went.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

from sklearn_odisc.cluster import GraphDiscovery
from sklearn_odisc.report import ClusterGalleryDisplay, ContingencyDisplay

digits = load_digits()
model = GraphDiscovery(random_state=0).fit(digits.data)

# %%
# Similar clusters are neighbours. Mistakes gather on the right.

ClusterGalleryDisplay.from_estimator(model, digits.data, images=1 - digits.images / 16)
plt.show()

# %%
# Only now are the labels used. A frame marks the digit that the oracle would name the
# cluster after, so every count outside a frame is a mistake.

ContingencyDisplay.from_estimator(model, digits.data, digits.target)
plt.show()
