"""ICC profiles, built here so that the right colours can be worked out by hand."""

import struct
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms
from sklearn.datasets import load_sample_image

from sklearn_odisc.image import read_image

RGB = np.ascontiguousarray(load_sample_image("china.jpg")[::8, ::8])
RAMP = np.arange(32, 256, dtype=np.uint8)[np.newaxis]

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# The same, with the red and blue primaries exchanged.
SBGR = b"bXYZ".join(part.replace(b"bXYZ", b"rXYZ") for part in SRGB.split(b"rXYZ"))


def profile_with(spaces, tag, content):
    """A version 2 profile of one tag. ``spaces`` is its class, device and PCS."""
    header = struct.pack(">I4xI12s", 144 + len(content), 0x02100000, spaces)
    table = struct.pack(">I4sII", 1, tag, 144, len(content))
    return header + SRGB[24:128] + table + content


def srgb_of(light):
    """The 8-bit grey that gives off this share of white's light, above 0.3%."""
    return np.dstack([255 * (1.055 * light ** (1 / 2.4) - 0.055)] * 3)


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [("png", "RGB"), ("png", "RGBA"), ("png", "P"), ("tif", "RGB"), ("jpg", "RGB")],
)
def test_other_primaries(tmp_path, suffix, mode):
    plain, tagged = tmp_path / f"plain.{suffix}", tmp_path / f"tagged.{suffix}"
    image = Image.fromarray(RGB).convert(mode)
    image.save(plain)
    image.save(tagged, icc_profile=SBGR)
    for side in (None, 10):
        expected = read_image(plain, max_side=side)[..., ::-1]
        assert_allclose(read_image(tagged, max_side=side), expected, atol=1)
    with Image.open(tagged) as opened:
        assert_array_equal(read_image(opened), read_image(tagged))


@pytest.mark.parametrize("mode", ["L", "LA"])
def test_linear_grey(tmp_path, mode):
    profile = profile_with(b"mntrGRAYXYZ ", b"kTRC", b"curv" + bytes(8))
    Image.fromarray(RAMP).convert(mode).save(tmp_path / "a.png", icc_profile=profile)
    assert_allclose(read_image(tmp_path / "a.png"), srgb_of(RAMP / 255), atol=1.5)


def test_inks(tmp_path):
    # On this press only the black ink shows, and L* falls evenly with it.
    corners = [(255 - k, 128, 128) for *_, k in product([0, 255], repeat=4)]
    table = (
        struct.pack(">4s4x3Bx9i", b"mft1", 4, 3, 2, *np.eye(3, dtype=int).ravel() << 16)
        + bytes(range(256)) * 4
        + np.uint8(corners).tobytes()
        + bytes(range(256)) * 3
    )
    inks = np.dstack([RAMP, 0 * RAMP, RAMP // 2, 255 - RAMP])
    Image.frombytes("CMYK", RAMP.shape[::-1], inks.tobytes()).save(
        tmp_path / "a.tif", icc_profile=profile_with(b"prtrCMYKLab ", b"A2B0", table)
    )
    expected = srgb_of(((RAMP / 2.55 + 16) / 116) ** 3)
    assert_allclose(read_image(tmp_path / "a.tif"), expected, atol=2)


@pytest.mark.parametrize(
    ("mode", "profile"),
    [("RGB", SRGB), ("RGB", SBGR[:200]), ("RGB", b"rubbish"), ("L", SBGR)],
    ids=["sRGB", "truncated", "rubbish", "for another mode"],
)
def test_profiles_that_change_nothing(tmp_path, mode, profile):
    image = Image.fromarray(RGB).convert(mode)
    image.save(tmp_path / "a.png", icc_profile=profile)
    assert_array_equal(read_image(tmp_path / "a.png"), image.convert("RGB"))
