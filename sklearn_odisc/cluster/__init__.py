"""Discovery methods: estimators that group rows without labels."""

from sklearn_odisc.cluster._random import RandomDiscovery

__all__ = ["RandomDiscovery"]
