"""Classifiers for small and unequal classes."""

from sklearn_odisc.classify._bayesian_t import BayesianTClassifier
from sklearn_odisc.classify._projection import ProjectionDistanceClassifier

__all__ = ["BayesianTClassifier", "ProjectionDistanceClassifier"]
