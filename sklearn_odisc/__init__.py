"""Find the kinds of object in unlabelled images, and score the result honestly."""

__version__ = "0.1.0"
