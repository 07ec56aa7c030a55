"""The digit experiment of Han et al. on MNIST. Writes doc/papers/han_mnist.png."""

import os
import runpy
from pathlib import Path

import numpy as np

from sklearn_odisc.image import GradientDirections

ROOT = Path(__file__).resolve().parents[2]
gallery = runpy.run_path(str(ROOT / "examples" / "plot_han_digits.py"))

with np.load(Path(os.environ["ODISC_DATA"]) / "mnist.npz") as mnist:
    features = GradientDirections().fit_transform
    figure = gallery["plot_experiment"](
        features(mnist["x_train"]),
        mnist["y_train"],
        features(mnist["x_test"]),
        mnist["y_test"],
        {"2,000 rows a class": [2000], "2,000, 200 and 20 in turn": [2000, 200, 20]},
        [3, 8, 16, 32, 64, 144, 400],
    )
figure.savefig(ROOT / "doc" / "papers" / "han_mnist.png", dpi=90)
