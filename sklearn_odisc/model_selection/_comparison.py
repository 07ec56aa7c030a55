"""The results of a comparison: every run, their summary, and its table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

RUN_KEYS = ("method", "repeat", "split")
RUN_FACTS = ("n_clusters", "n_rows", "fit_time")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What :func:`compare_methods` measured. It prints as a table.

    Attributes
    ----------
    runs : dict of ndarray
        One row per method, repeat and split. The columns are ``method``, ``repeat``,
        ``split``, each score, ``n_clusters`` (among the rows scored), ``n_rows`` (how
        many were scored) and ``fit_time`` (seconds).
    summary : dict of ndarray
        One row per method: ``method``, then ``<column>_mean`` and ``<column>_std``
        for each measured column of ``runs``. As in ``GridSearchCV``, the standard
        deviation divides by the number of runs.
    score_names : tuple of str
        The columns of ``runs`` that are scores.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from sklearn_odisc.model_selection import compare_methods
    >>> X, y = [[0], [1], [10], [11]], [0, 0, 1, 1]
    >>> result = compare_methods({"k-means": KMeans(2)}, X, y, scoring="purity")
    >>> result.runs["purity"][result.runs["method"] == "k-means"]
    array([1., 1., 1., 1., 1.])
    """

    runs: dict[str, NDArray]
    summary: dict[str, NDArray]
    score_names: tuple[str, ...]

    def __repr__(self) -> str:
        summary = self.summary
        columns = [["method", *map(str, summary["method"])]]
        for name in self.score_names:
            pairs = zip(summary[f"{name}_mean"], summary[f"{name}_std"], strict=True)
            columns.append([name, *(f"{mean:z.3f} ± {std:.3f}" for mean, std in pairs)])
        columns.append(
            ["n_clusters", *map("{:.1f}".format, summary["n_clusters_mean"])]
        )
        columns.append(["fit_time", *map("{:.3f} s".format, summary["fit_time_mean"])])
        widths = [max(map(len, column)) for column in columns]
        return "\n".join(
            "  ".join([method.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
            for method, *cells in zip(*columns, strict=True)
        )


def summarize(rows: list[dict[str, Any]], score_names: tuple[str, ...]) -> Comparison:
    """Gather runs, equally many for each method and in its order, into columns."""
    runs = {column: np.array([row[column] for row in rows]) for column in rows[0]}
    methods = list(dict.fromkeys(row["method"] for row in rows))
    summary = {"method": np.array(methods)}
    for column in (*score_names, *RUN_FACTS):
        by_method = runs[column].reshape(len(methods), -1)
        summary[f"{column}_mean"] = by_method.mean(axis=1)
        summary[f"{column}_std"] = by_method.std(axis=1)
    return Comparison(runs, summary, score_names)
