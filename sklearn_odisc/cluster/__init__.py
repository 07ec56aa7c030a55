"""Discovery methods: estimators that group rows without labels."""

from sklearn_odisc.cluster._gamma_poisson import GammaPoissonDiscovery
from sklearn_odisc.cluster._graph import GraphDiscovery
from sklearn_odisc.cluster._kernel import KernelPCADiscovery, SpectralDiscovery
from sklearn_odisc.cluster._kmeans import KMeansDiscovery, PCADiscovery
from sklearn_odisc.cluster._lda import LDADiscovery
from sklearn_odisc.cluster._nmf import NMFDiscovery
from sklearn_odisc.cluster._random import RandomDiscovery

__all__ = [
    "GammaPoissonDiscovery",
    "GraphDiscovery",
    "KMeansDiscovery",
    "KernelPCADiscovery",
    "LDADiscovery",
    "NMFDiscovery",
    "PCADiscovery",
    "RandomDiscovery",
    "SpectralDiscovery",
]
