from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sklearn_odisc.datasets import load_msrc2, read_msrc2_mask

GRASS, COW, HORSE, VOID = (0, 128, 0), (0, 0, 128), (128, 0, 128), (0, 0, 0)


@pytest.fixture(params=[("bmp", "bmp"), ("jpg", "png")])
def folder(tmp_path, request):
    scene_suffix, mask_suffix = request.param
    (tmp_path / "Images").mkdir()
    (tmp_path / "GroundTruth").mkdir()
    (tmp_path / "Images" / "Thumbs.db").touch()
    scenes = {"1_1_s": [GRASS, COW], "1_10_s": [HORSE, GRASS], "2_1_s": [VOID, VOID]}
    for name, colours in scenes.items():
        mask = Image.fromarray(np.array([colours], dtype=np.uint8))
        mask.save(tmp_path / "Images" / f"{name}.{scene_suffix}")
        mask.save(tmp_path / "GroundTruth" / f"{name}_GT.{mask_suffix}")
    return tmp_path


@pytest.mark.parametrize("shuffle", [False, True])
def test_labels_match_their_scenes(folder, shuffle):
    data = load_msrc2(folder, shuffle=shuffle)
    names = np.array([*data.target_names, "void"])
    found = {
        Path(path).stem: (
            set(names[:-1][row == 1]),
            list(names[read_msrc2_mask(mask)[0]]),
        )
        for path, mask, row in zip(
            data.paths, data.mask_paths, data.target, strict=True
        )
    }
    assert found == {
        "1_1_s": ({"grass", "cow"}, ["grass", "cow"]),
        "1_10_s": ({"grass"}, ["void", "grass"]),
        "2_1_s": (set(), ["void", "void"]),
    }


def test_a_scene_without_labels_is_named(folder):
    next((folder / "GroundTruth").glob("2_1_s*")).unlink()
    with pytest.raises(FileNotFoundError, match="2_1_s_GT"):
        load_msrc2(folder)


def test_labels_in_a_lossy_format_are_refused(tmp_path):
    path = tmp_path / "1_1_s_GT.jpg"
    Image.new("RGB", (16, 16), GRASS).save(path)
    with pytest.raises(ValueError, match=r"100% of .*1_1_s_GT.jpg.*lossless"):
        read_msrc2_mask(path)
