"""Reading images and turning them into rows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sklearn_odisc.image._decoding import UnreadableImageError
from sklearn_odisc.image._dino import DinoFeatures
from sklearn_odisc.image._gradient import GradientDirections
from sklearn_odisc.image._reading import find_unreadable, read_image

if TYPE_CHECKING:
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

# These load all the clustering code, which the first DINOv2 row need not wait for.
_LOADED_ON_USE = {"BagOfVisualWords": "_words", "RegionDiscovery": "_regions"}


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LOADED_ON_USE[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_LOADED_ON_USE]
