"""Purity, entropy and oracle-mapped scores, as functions and as scorers."""
