"""
Lay regions over a photo
========================

``RegionDisplay`` draws any label map over its image. The maps here come from k-means
on colour and position, so that this example needs no model. For regions that follow
objects, fit a :class:`~sklearn_odisc.image.RegionDiscovery` on your photos and call
``RegionDisplay.from_estimator(model, photo)``.

The photos come with scikit-learn. They are by danielbuechele and vultilion, CC BY 2.0.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_sample_images

from sklearn_odisc.cluster import KMeansDiscovery
from sklearn_odisc.image import read_image
from sklearn_odisc.report import RegionDisplay

_, axes = plt.subplots(1, 2, figsize=(10, 3.5), layout="constrained")
for photo, ax in zip(load_sample_images().images, axes, strict=True):
    colours = gaussian_filter(read_image(photo, max_side=160), (3, 3, 0))
    height, width, _ = colours.shape
    pixels = np.dstack([colours, *np.indices((height, width))]).reshape(-1, 5)
    labels = KMeansDiscovery(4, random_state=0).fit_predict(pixels)
    RegionDisplay.from_predictions(photo, labels.reshape(height, width), ax=ax)
plt.show()
