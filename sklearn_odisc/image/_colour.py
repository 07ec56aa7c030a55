"""From any pixel format to 8-bit grey or RGB."""

import io

import numpy as np
from PIL import Image

# Bicubic and Lanczos resampling ring past the range by less than this share of it.
OVERSHOOT = 0.25


def picture_from_array(array: np.ndarray) -> Image.Image:
    """Wrap a grey, RGB or RGBA array of any numeric type as an 8-bit image."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    has_channels = array.ndim == 3 and array.shape[2] <= 4
    if not (array.ndim == 2 or has_channels) or array.size == 0:
        raise ValueError(
            "an image array has shape (height, width) or (height, width, channels) "
            f"with up to 4 channels, not {array.shape}"
        )
    return Image.fromarray(np.ascontiguousarray(_to_uint8(array)))


def _to_uint8(array: np.ndarray) -> np.ndarray:
    kind = array.dtype.kind
    if array.dtype == np.uint8:
        return array
    if kind == "b":
        return np.where(array, np.uint8(255), np.uint8(0))
    if kind not in "uif":
        raise ValueError(f"pixels must be numbers, not {array.dtype}")
    low, high = float(array.min()), float(array.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("it contains NaN or infinity")
    if kind == "f":
        white = 1 if high <= 1 + OVERSHOOT else 255
        if low >= -OVERSHOOT * max(high, 1e-3) and high <= white * (1 + OVERSHOOT):
            scaled = array.astype(np.float32) * (255 / white)
            return np.rint(scaled.clip(0, 255)).astype(np.uint8)
    elif low >= 0 and high < 2**16:
        is_16_bit = high > 255 or (kind == "u" and array.itemsize == 2)
        return (array >> 8 if is_16_bit else array).astype(np.uint8)
    raise ValueError(
        f"its values run from {low:g} to {high:g}; floats must lie in 0-1 or 0-255, "
        "and integers in 0-255 or 0-65535"
    )


def to_grey_or_rgb(image: Image.Image) -> Image.Image:
    """Convert to mode ``L`` or ``RGB``, with anything transparent laid on white."""
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips these modes instead of scaling them.
        values = np.asarray(image)
        if "transparency" in image.info:
            values = np.where(values == image.info["transparency"], 2**16 - 1, values)
        return picture_from_array(values)
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        paper = Image.new("RGB", image.size, "white")
        paper.paste(layer, mask=layer)
        return paper
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        return _inks_to_rgb(image)
    mode = "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _inks_to_rgb(image: Image.Image) -> Image.Image:
    from PIL import ImageCms

    profile, screen = (
        io.BytesIO(image.info["icc_profile"]),
        ImageCms.createProfile("sRGB"),
    )
    try:
        converted = ImageCms.profileToProfile(image, profile, screen, outputMode="RGB")
    except ImageCms.PyCMSError:
        converted = None  # Viewers, too, ignore a damaged profile.
    return converted or image.convert("RGB")
