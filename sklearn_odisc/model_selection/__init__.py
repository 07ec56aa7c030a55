"""Clusterers as classifiers, and comparing clusterers on equal terms."""

from sklearn_odisc.model_selection._compare import compare_methods
from sklearn_odisc.model_selection._comparison import Comparison
from sklearn_odisc.model_selection._oracle_classifier import OracleClassifier

__all__ = ["Comparison", "OracleClassifier", "compare_methods"]
