"""What the benchmarks share: the data, timers and the table of targets."""

import os
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
from joblib import Memory

# Holds features between benchmarks. Delete it after changing how they are computed.
memory = Memory(Path.home() / ".cache" / "sklearn-odisc-benchmarks", verbose=0)


def data_dir():
    """The folder of public data sets."""
    if not os.environ.get("ODISC_DATA"):
        sys.exit("Set ODISC_DATA to the folder of public data sets.")
    return Path(os.environ["ODISC_DATA"]).resolve()


def load_embeddings(name):
    """The reference DINOv2 rows of a set, at unit length, and their classes."""
    with np.load(data_dir() / "embeddings" / f"{name}.npz") as stored:
        X, y = stored["X"].astype(np.float32), stored["y"]
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


@memory.cache
def load_words(name, **options):
    """The CSR word counts of a set of photos, and their classes."""
    from sklearn_odisc.datasets import load_image_folder
    from sklearn_odisc.image import BagOfVisualWords

    data = load_image_folder(data_dir() / name)
    words = BagOfVisualWords(random_state=0, **options)
    return words.fit_transform(data.paths), data.target


def timed(function, *, repeats=3, patience=2.0):
    """Return the best time in seconds, and the last result.

    Repeats stop once they have taken ``patience`` seconds in all.
    """
    times = []
    while len(times) < repeats and sum(times) < patience:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_megabytes(function):
    """The most memory that Python and NumPy held at once during a call."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def report(what, measured, *, at_least=None, at_most=None):
    """Print a measured figure beside its target, if it has one."""
    line = f"{what:<68} {measured:>10.4g}"
    if at_least is not None:
        line += f"  >= {at_least:<8.4g} {'met' if measured >= at_least else 'MISSED'}"
    if at_most is not None:
        line += f"  <= {at_most:<8.4g} {'met' if measured <= at_most else 'MISSED'}"
    print(line, flush=True)


def report_speedup(what, ours, peer, *, at_least=None):
    """Print how many times faster than the peer we were, given both in seconds."""
    report(f"{what} ({ours:.3g} s, peer {peer:.3g} s)", peer / ours, at_least=at_least)


def run_parts(*parts):
    """Call the functions named on the command line, or all of them."""
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        print(f"== {name}", flush=True)
        by_name[name]()
