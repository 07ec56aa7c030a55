"""DinoFeatures against ``transformers``: speed, start-up, accuracy and the cache.

Name the parts to run, or none for all of them: speed large startup accuracy cache.
"""

import io
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from harness import data_dir, load_embeddings, report, report_speedup, run_parts, timed
from PIL import Image

from sklearn_odisc.cluster import GraphDiscovery
from sklearn_odisc.image import DinoFeatures
from sklearn_odisc.metrics import clustering_accuracy

MODEL = "facebook/dinov2-small"
SETS = ("objects20", "objects45")

STOPWATCH = """
import time
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
OUR_FIRST_ROW = """
import sys
from sklearn_odisc.image import DinoFeatures
DinoFeatures().fit_transform(sys.argv[1:])
"""
PEER_FIRST_ROW = f"""
import sys, torch
from PIL import Image
from transformers import AutoModel, BitImageProcessorPil
processor = BitImageProcessorPil.from_pretrained({MODEL!r}, local_files_only=True)
model = AutoModel.from_pretrained({MODEL!r}, local_files_only=True)
with torch.inference_mode():
    model(**processor(Image.open(sys.argv[1]), return_tensors="pt"))
"""


def reference_paths(name):
    """The files of a set, in the order of its reference embeddings."""
    with np.load(data_dir() / "embeddings" / f"{name}.npz") as stored:
        return [data_dir() / name / file for file in stored["files"]]


def make_peer(dtype_name):
    """``transformers`` on every core, decoding ahead in a thread."""
    import torch
    from transformers import AutoModel, BitImageProcessorPil

    dtype = getattr(torch, dtype_name)
    processor = BitImageProcessorPil.from_pretrained(MODEL)
    model = AutoModel.from_pretrained(MODEL, dtype=dtype)

    def prepare(paths):
        images = [Image.open(path).convert("RGB") for path in paths]
        return processor(images, return_tensors="pt").pixel_values.to(dtype)

    def embed(paths, batch_size=8):
        batches = [
            paths[at : at + batch_size] for at in range(0, len(paths), batch_size)
        ]
        with ThreadPoolExecutor(1) as pool, torch.inference_mode():
            rows = [model(x).pooler_output for x in pool.map(prepare, batches)]
        return torch.cat(rows).float().numpy()

    return embed


def speed():
    paths = reference_paths("objects20")[::16]
    contenders = {
        "DinoFeatures()": DinoFeatures().fit_transform,
        "DinoFeatures, float32": DinoFeatures(precision="float32").fit_transform,
        "transformers": make_peer("float32"),
        "transformers, bfloat16": make_peer("bfloat16"),
    }
    seconds = {}
    for name, embed in contenders.items():
        embed(paths[:8])
        seconds[name], _ = timed(partial(embed, paths))
        report(f"Images a second: {name}", len(paths) / seconds[name])
    ours = seconds["DinoFeatures()"]
    report_speedup(f"{len(paths)} files", ours, seconds["transformers"], at_least=2)
    report_speedup(
        "The same, peer in bfloat16", ours, seconds["transformers, bfloat16"]
    )


def startup():
    path = reference_paths("objects20")[0]
    make_peer("float32")  # Downloads what the timed scripts expect on disk.

    def seconds(script, before=""):
        command = [sys.executable, "-c", before + STOPWATCH.format(script), path]
        # As after an installation, modules are compiled only once.
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
        runs = (subprocess.check_output(command, env=environment) for _ in range(4))
        return min(map(float, runs))

    ours, peer = seconds(OUR_FIRST_ROW), seconds(PEER_FIRST_ROW)
    report_speedup("Import to first embedding", ours, peer, at_least=4)
    report("Seconds to import scikit-learn alone", seconds("import sklearn.base"))
    ours, peer = (
        seconds(script, before="import sklearn.base")
        for script in (OUR_FIRST_ROW, PEER_FIRST_ROW)
    )
    report_speedup("The same, scikit-learn already imported", ours, peer)


def neighbor_accuracy(X, y):
    cosines = X @ X.T
    np.fill_diagonal(cosines, -1)
    return np.mean(y[cosines.argmax(axis=1)] == y)


def discovery_accuracies(X, y):
    """With k given, on the whole set and on 100 random subsets of its classes."""
    classes, rng = np.unique(y), np.random.default_rng(0)
    subsets = [rng.permutation(classes)[: rng.integers(5, 20)] for _ in range(100)]
    for subset in [classes, *subsets]:
        rows = np.isin(y, subset)
        labels = GraphDiscovery(len(subset), random_state=0).fit_predict(X[rows])
        yield clustering_accuracy(y[rows], labels)


def accuracy(cache_dir=None):
    ours, peer = [], []
    for name in SETS:
        paths, (reference, y) = reference_paths(name), load_embeddings(name)
        exact = DinoFeatures(crop=True, precision="float32").fit_transform(paths[::40])
        cosine = (exact * reference[::40]).sum(axis=1).min()
        report(f"{name}: 1 - least cosine, published setting", 1 - cosine, at_most=1e-3)
        rounded = DinoFeatures(crop=True, precision="int8").fit_transform(paths[::40])
        report(f"{name}: mean cosine, int8", (rounded * exact).sum(axis=1).mean())

        X = DinoFeatures(cache_dir=cache_dir).fit_transform(paths)
        theirs = neighbor_accuracy(reference, y)
        report(
            f"{name}: nearest-neighbour accuracy (peer {theirs:.4f})",
            neighbor_accuracy(X, y),
            at_least=theirs - 0.01,
        )
        ours += discovery_accuracies(X, y)
        peer += discovery_accuracies(reference, y)
    what = f"Mean discovery accuracy on {len(ours)} sets (peer {np.mean(peer):.4f})"
    report(what, np.mean(ours), at_least=np.mean(peer) - 0.01)


def write_distinct_files(folder, photos, n_files):
    paths = [Path(folder, f"{number}.jpg") for number in range(n_files)]
    for number, path in enumerate(paths):
        # Decoders ignore what follows the picture, but it makes each file new.
        path.write_bytes(photos[number % len(photos)] + str(number).encode())
    return paths


def large():
    with Image.open(reference_paths("objects20")[0]) as photo:
        pixels = np.array(photo.convert("RGB").resize((4000, 3000)))
    grain = np.random.default_rng(0).integers(8, size=pixels.shape, dtype=np.uint8)
    encoded = io.BytesIO()
    Image.fromarray(pixels ^ grain).save(encoded, "JPEG", quality=95)
    with tempfile.TemporaryDirectory() as folder:
        paths = write_distinct_files(folder, [encoded.getvalue()], 64)
        features = DinoFeatures().fit(paths)
        seconds, _ = timed(lambda: features.transform(paths))
    what = f"Images a second, 12 megapixels in {encoded.tell() / 1e6:.1f} MB"
    report(what, len(paths) / seconds)
    small = reference_paths("objects20")[:1]
    report("Seconds for one small image", timed(lambda: features.transform(small))[0])


def cache(n_files=40_000):
    photos = [path.read_bytes() for path in reference_paths("objects20")[::10]]
    with tempfile.TemporaryDirectory() as folder:
        paths = write_distinct_files(folder, photos, n_files)
        # A small size shortens the first run, and leaves the second one the same.
        features = DinoFeatures(size=14, cache_dir=Path(folder, "cache"))
        features.fit_transform(paths)
        seconds, _ = timed(lambda: features.fit_transform(paths))
    report(f"Seconds for a second run on {n_files} files", seconds)


if __name__ == "__main__":
    run_parts(speed, large, startup, accuracy, cache)
