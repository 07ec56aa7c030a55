"""Bursts of near-copies, which would each form a piece of the neighbour graph."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from sklearn_odisc._matrices import squared_norms
from sklearn_odisc.cluster._lloyd import group_means
from sklearn_odisc.cluster._neighbor_graph import Background, NeighborGraph
from sklearn_odisc.pairwise import nearest_neighbors

# Near-copies are closer than this share of the distance between unrelated rows.
BURST_DIAMETER = 0.15
# The first neighbour outside a burst is this many times farther than the last inside.
BURST_GAP = 2
# In fewer columns, or fewer in number, tight groups are kinds and not bursts.
MIN_COLUMNS, MIN_BURSTS = 32, 10


def without_bursts(
    graph: NeighborGraph,
    counts: np.ndarray,
    n_clusters: int | None,
    rng: np.random.RandomState,
) -> tuple[NeighborGraph, np.ndarray, Background]:
    """Collapse the bursts and add up their rows' counts, unless they are the kinds."""
    if graph.points.shape[1] >= MIN_COLUMNS:
        bursts = _find_bursts(graph, rng)
        n_bursts = bursts.max() + 1
        if max(n_clusters or MIN_BURSTS, 2) <= n_bursts < len(bursts):
            collapsed = _collapse(graph, bursts, rng)
            background = Background.of(collapsed.points, rng)
            is_mostly_single = 2 * n_bursts >= len(bursts)
            if n_clusters or is_mostly_single or _has_kinds(collapsed, background):
                return collapsed, np.bincount(bursts, counts), background
    return graph, counts, Background.of(graph.points, rng)


def _has_kinds(graph: NeighborGraph, background: Background) -> bool:
    """Say whether a typical row's nearest is nearer than chance would bring it."""
    by_chance = background.distance * np.clip(1 - 5 * background.spread, 0.5, 0.75)
    return bool(np.median(graph.distances[:, 0]) < by_chance)


def _find_bursts(graph: NeighborGraph, rng: np.random.RandomState) -> np.ndarray:
    """Number the groups of near-copies from zero; a row with no copy is a group too."""
    distances = graph.distances
    # Crowded rows are seldom drawn, or a flood of empty frames would set the scale.
    odds = distances[:, -1].astype(np.float64) + 1e-30
    limit = BURST_DIAMETER * Background.of(graph.points, rng, odds).distance
    ends_burst = distances < limit
    # The last neighbour needs no gap, because the burst may be longer than the list.
    ends_burst[:, :-1] &= distances[:, 1:] > BURST_GAP * distances[:, :-1]
    is_copy = np.logical_or.accumulate(ends_burst[:, ::-1], axis=1)[:, ::-1]
    links = graph.adjacency(is_copy.astype(np.float32))
    links.eliminate_zeros()
    n_groups, groups = connected_components(links, directed=False)

    # Links can chain across a dense kind of object, which is far wider than a burst.
    linked = np.flatnonzero(np.bincount(groups)[groups] > 1)
    if len(linked) == 0:
        return groups
    chains = np.unique(groups[linked], return_inverse=True)[1]
    points = graph.points[linked]
    offsets = squared_norms(points - group_means(points, chains)[chains])
    is_wide = 2 * np.bincount(chains, offsets) > limit * np.bincount(chains)
    released = linked[is_wide[chains]]
    groups[released] = n_groups + np.arange(len(released))
    return np.unique(groups, return_inverse=True)[1]


def _collapse(
    graph: NeighborGraph, bursts: np.ndarray, rng: np.random.RandomState
) -> NeighborGraph:
    """Put each burst's mean in place of its rows, and search again where that tells."""
    n_neighbors = graph.neighbors.shape[1]
    _, first_rows, sizes = np.unique(bursts, return_index=True, return_counts=True)
    points = graph.points[first_rows]
    copies = np.flatnonzero(sizes[bursts] > 1)
    collapsed, members = np.unique(bursts[copies], return_inverse=True)
    points[collapsed] = group_means(graph.points[copies], members)
    if 2 * len(points) < len(bursts) + n_neighbors:
        return NeighborGraph.of(points, n_neighbors, rng)
    neighbors, distances = (
        bursts[graph.neighbors[first_rows]],
        graph.distances[first_rows],
    )
    # A few repeats in a row's list do no harm.
    repeats = (1 - 1 / sizes)[neighbors].mean(axis=1)
    stale = np.flatnonzero((sizes > 1) | (repeats > 0.3))
    neighbors[stale], distances[stale] = nearest_neighbors(points, n_neighbors, stale)
    return NeighborGraph(points, neighbors, distances)
