"""Classifiers for small and unequal classes."""
