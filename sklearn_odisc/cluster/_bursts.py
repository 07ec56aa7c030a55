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


def find_bursts(graph: NeighborGraph, background: Background) -> np.ndarray:
    """Number the groups of near-copies from zero; a row with no copy is a group too."""
    limit = BURST_DIAMETER * background.distance
    distances = graph.distances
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


def collapse_bursts(graph: NeighborGraph, bursts: np.ndarray) -> NeighborGraph:
    """Put each burst's mean in place of its rows, and search again where that tells."""
    n_neighbors = graph.neighbors.shape[1]
    points = group_means(graph.points, bursts)
    if len(points) < n_neighbors**2:
        return NeighborGraph.of(points, n_neighbors)
    _, first_rows, sizes = np.unique(bursts, return_index=True, return_counts=True)
    neighbors, distances = (
        bursts[graph.neighbors[first_rows]],
        graph.distances[first_rows],
    )
    is_burst = sizes > 1
    stale = np.flatnonzero(is_burst | is_burst[neighbors].any(axis=1))
    neighbors[stale], distances[stale] = nearest_neighbors(points, n_neighbors, stale)
    return NeighborGraph(points, neighbors, distances)
