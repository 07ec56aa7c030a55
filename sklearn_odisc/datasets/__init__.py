"""Folder loaders and synthetic data."""

from sklearn_odisc.datasets._folder import load_image_folder
from sklearn_odisc.datasets._i_lambda import make_i_lambda
from sklearn_odisc.datasets._msrc2 import load_msrc2, read_msrc2_mask
from sklearn_odisc.datasets._visual_words import make_visual_words

__all__ = [
    "load_image_folder",
    "load_msrc2",
    "make_i_lambda",
    "make_visual_words",
    "read_msrc2_mask",
]
