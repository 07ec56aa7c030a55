"""Folder loaders and synthetic data."""

from sklearn_odisc.datasets._folder import load_image_folder

__all__ = ["load_image_folder"]
