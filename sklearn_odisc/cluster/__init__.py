"""Discovery methods: estimators that group rows without labels."""

from sklearn_odisc.cluster._kmeans import KMeansDiscovery, PCADiscovery
from sklearn_odisc.cluster._random import RandomDiscovery

__all__ = ["KMeansDiscovery", "PCADiscovery", "RandomDiscovery"]
