"""Reading images and turning them into rows."""

from sklearn_odisc.image._decoding import UnreadableImageError
from sklearn_odisc.image._dino import DinoFeatures
from sklearn_odisc.image._gradient import GradientDirections
from sklearn_odisc.image._reading import find_unreadable, read_image
from sklearn_odisc.image._regions import RegionDiscovery
from sklearn_odisc.image._words import BagOfVisualWords

__all__ = [
    "BagOfVisualWords",
    "DinoFeatures",
    "GradientDirections",
    "RegionDiscovery",
    "UnreadableImageError",
    "find_unreadable",
    "read_image",
]
