"""Reading images and turning them into rows."""

from sklearn_odisc.image._reading import find_unreadable, read_image

__all__ = ["find_unreadable", "read_image"]
