"""Group the pages that are not statistically independent, such as those of one manuscript or writer."""

from collections.abc import Iterable, Sequence

import numpy as np


def compute_group_ids(*label_columns: Sequence[str | None], links: Iterable[tuple[int, int]] = ()) -> np.ndarray:
    """Find the connected components of the graph in which pages with an equal label are adjacent.

    Args:
        *label_columns: One or more sequences of N labels, such as the manuscript and the writer of each page.
            Labels are compared only within a column. None and the empty string connect no pages.
        links: The indices of further pairs of adjacent pages.

    Returns:
        The group of each page, numbered from 0, as int32 of shape `(N,)`.

    Examples:
        >>> compute_group_ids(["a", "a", None, "b"], ["x", "y", "y", None]).tolist()
        [0, 0, 0, 1]
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # One edge from each page to the first page with the same label is enough to connect them all.
    edges = list(links)
    for labels in label_columns:
        first_index_by_label: dict[str, int] = {}
        for page_index, label in enumerate(labels):
            if label:
                first_index = first_index_by_label.setdefault(label, page_index)
                edges.append((page_index, first_index))

    page_count = len(label_columns[0])
    edge_indices = np.array(edges, dtype=int).reshape(-1, 2)  # The shape is (0, 2) if there are no edges.
    edge_weights = np.ones(len(edges))
    adjacency = coo_array((edge_weights, edge_indices.T), shape=(page_count, page_count))
    _group_count, group_ids = connected_components(adjacency, directed=False)
    return group_ids
