import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from sklearn_odisc.metrics import (
    _matching,
    clustering_accuracy,
    conditional_entropy,
    entropy_gain,
    purity_score,
)

PLAIN = [purity_score, conditional_entropy, entropy_gain, clustering_accuracy]
pairs = st.lists(
    st.tuples(st.integers(0, 5), st.integers(-1, 8)), min_size=1, max_size=60
).map(lambda rows: np.array(rows).T)


@given(pairs)
def test_agrees_with_scikit_learn_and_scipy(pair):
    table = contingency_matrix(*pair)
    gain = mutual_info_score(*pair) / np.log(2)
    matched = table[linear_sum_assignment(table, maximize=True)].sum()
    expected = [
        table.max(axis=0).sum() / table.sum(),
        entropy(table.sum(axis=1), base=2) - gain,
        gain,
        matched / table.sum(),
    ]
    assert [score(*pair) for score in PLAIN] == pytest.approx(expected, abs=1e-12)


@given(pairs)
def test_sparse_matching_agrees_with_dense(pair):
    expected = clustering_accuracy(*pair)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_matching, "MAX_DENSE_CELLS", 0)
        assert clustering_accuracy(*pair) == expected


@pytest.mark.parametrize("score", PLAIN)
@pytest.mark.parametrize(
    "rename",
    [
        lambda labels: [f"class {-label}" for label in labels],
        lambda labels: labels * 10**15,
        lambda labels: (labels * 28 - 100).astype(np.int8),
        lambda labels: (labels + 1).astype(np.uint64) + np.uint64(2**63),
        lambda labels: labels / 2,
        lambda labels: labels[:, None],
        lambda labels: pd.Series(labels.astype(str), index=labels, dtype="category"),
    ],
)
def test_ignores_label_names_and_row_order(score, rename):
    rng = np.random.default_rng(0)
    classes, clusters = rng.integers(-1, 9, (2, 200))
    order = rng.permutation(200)
    renamed = score(rename(classes[order]), rename(clusters[order]))
    assert renamed == pytest.approx(score(classes, clusters))


@given(pairs, st.integers(0, 99))
def test_splitting_clusters_never_hurts_purity_or_entropy(pair, seed):
    classes, clusters = pair
    finer = 2 * clusters + np.random.default_rng(seed).integers(2, size=len(clusters))
    assert purity_score(classes, finer) >= purity_score(classes, clusters)
    assert entropy_gain(classes, finer) >= entropy_gain(classes, clusters) - 1e-12


def test_one_stray_row_in_a_thousand():
    classes, clusters = [0] * 999 + [1], [7] * 1000
    assert purity_score(classes, clusters) == 0.999
    assert conditional_entropy(classes, clusters) == pytest.approx(0.0114, abs=5e-5)


def test_a_million_rows_whose_dense_table_would_not_fit():
    clusters = np.arange(1_000_000) % 100_000
    classes = clusters // 2
    scores = [score(classes, clusters) for score in PLAIN]
    assert scores == pytest.approx([1, 0, np.log2(50_000), 0.5])


@pytest.mark.parametrize("score", PLAIN)
@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ([], "empty"),
        ([0, 1], "inconsistent numbers"),
        ([0, 1, np.nan], "NaN"),
        (["a", "b", None], "missing"),
        (["a", "b", np.nan], "missing"),
        (pd.Series(["a", "b", None], dtype="string"), "missing"),
        ([1, "1", 2], "all numbers or all strings"),
        (np.eye(3), "one label per row"),
    ],
)
def test_refuses_bad_labels(score, classes, message):
    with pytest.raises(ValueError, match=message):
        score(classes, [0, 1, 2])


def test_importing_loads_no_optional_package():
    code = (
        "import sys, sklearn_odisc.metrics, sklearn_odisc.model_selection;"
        "print({'PIL', 'matplotlib', 'onnxruntime', 'tqdm'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.strip() == "set()"
