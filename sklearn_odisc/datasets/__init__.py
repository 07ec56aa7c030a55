"""Folder loaders and synthetic data."""
