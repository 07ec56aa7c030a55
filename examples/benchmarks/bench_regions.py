"""RegionDiscovery on MSRC2: oracle F1, pixel accuracy and time.

The defaults were chosen on the even scenes, in name order. The odd ones confirm them.
"""

import tempfile

import numpy as np
from harness import data_dir, report, timed

from sklearn_odisc.datasets import load_msrc2, read_msrc2_mask
from sklearn_odisc.image import RegionDiscovery
from sklearn_odisc.metrics import oracle_f1

TARGETS = {21: 0.80, 63: 0.87}
N_SEEDS = 5


def pixel_accuracy(maps, truths, n_clusters, n_classes):
    """Name each cluster on half of the scenes, score the other half, and swap."""
    tables = np.zeros((2, n_clusters * n_classes))
    halves = np.random.default_rng(0).permutation(len(maps)) % 2
    for half, found, truth in zip(halves, maps, truths, strict=True):
        pairs = (found * n_classes + truth)[truth >= 0]
        tables[half] += np.bincount(pairs, minlength=tables.shape[1])
    tables = tables.reshape(2, n_clusters, n_classes)
    names = tables[::-1].argmax(axis=2, keepdims=True)
    return np.take_along_axis(tables, names, axis=2).sum() / tables.sum()


def main(cache_dir):
    data = load_msrc2(data_dir() / "msrc2", shuffle=False)
    truths = [read_msrc2_mask(path) for path in data.mask_paths]
    regions = RegionDiscovery(21, cache_dir=cache_dir, random_state=0)
    for run in ("first", "second"):
        seconds, _ = timed(lambda: regions.fit(data.paths), repeats=1)
        report(f"Seconds to fit {len(data.paths)} scenes, {run} run", seconds)

    parts = {"all": slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}
    for n_clusters, target in TARGETS.items():
        for name, part in parts.items():
            scores = []
            for seed in range(N_SEEDS):
                regions.set_params(n_clusters=n_clusters, random_state=seed)
                shares = regions.fit_transform(data.paths[part])
                scores.append(oracle_f1(data.target[part], shares))
            what = f"{n_clusters} clusters, {name} scenes"
            report(
                f"{what}: oracle F1 ({min(scores):.3f} to {max(scores):.3f})",
                np.mean(scores),
                at_least=target if name == "all" else None,
            )
            maps = regions.segment(data.paths[part])
            accuracy = pixel_accuracy(
                maps, truths[part], n_clusters, len(data.target_names)
            )
            report(f"{what}: pixel accuracy", accuracy)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
