"""Input past a stated limit is refused by name, within caps on memory and time."""

import subprocess
import sys

import pytest

# One process tries them all, since starting it takes longer than any refusal.
PROGRAM = """
import io, resource, struct, zlib
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

import numpy as np
from PIL import Image
from sklearn_odisc import classify, cluster, image

file = io.BytesIO()
Image.new("L", (1, 1)).save(file, "png")
png = bytearray(file.getvalue())
png[16:24] = struct.pack(">II", 100_000, 100_000)
png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
open("huge.png", "wb").write(png)

rows = np.random.default_rng(0).normal(size=(30_000, 4))
photo = [np.zeros((32, 32))]
wide = np.broadcast_to(np.arange(10_001, dtype=np.float32), (10_001, 10_001))
attempts = [
    lambda: image.read_image("huge.png"),
    lambda: image.BagOfVisualWords(100_001).fit(photo),
    lambda: image.BagOfVisualWords(size=1025).fit(photo),
    lambda: cluster.GraphDiscovery(5001).fit(rows),
    lambda: cluster.SpectralDiscovery(5001).fit(rows),
    lambda: cluster.KernelPCADiscovery(n_components=5001).fit(rows),
    lambda: cluster.KernelPCADiscovery(n_landmarks=20_001).fit(rows),
    lambda: classify.BayesianTClassifier().fit(wide, np.arange(10_001) % 2),
]
for attempt in attempts:
    try:
        attempt()
        print("accepted")
    except (ValueError, image.UnreadableImageError) as error:
        print(str(error).replace(",", ""))
print(cluster.GraphDiscovery(5000).fit(rows[:8000]).n_clusters_)
"""
EXPECTED = [
    "500 megapixels",
    "<= 100000",
    "<= 1024",
    "<= 5000",
    "<= 5000",
    "<= 5000",
    "<= 20000",
    "10000",
    "5000",
]


@pytest.mark.skipif(sys.platform != "linux", reason="The caps are Linux's.")
def test_limits_hold_under_caps(tmp_path, monkeypatch):
    # Each BLAS thread reserves memory that would count against the cap.
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    output = subprocess.check_output(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, text=True
    )
    for line, expected in zip(output.splitlines(), EXPECTED, strict=True):
        assert expected in line
