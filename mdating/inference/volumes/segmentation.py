"""Segmentation of a volume into units, at the pages where the writer or the date changes.

A *unit* is a range of pages with one writer and one date. The method is agglomerative clustering. Adjacent clusters
of pages are merged, the most similar pair first, while they differ no more than the pages of one manuscript do. A
significance test would not work: the writing of a long book drifts, so the test would split every such book.
"""

import heapq
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple, Self

import numpy as np

from mdating.inference.results import Dating, stack_interval_widths, stack_years

# Ascending indices of the pages in one cluster. They are consecutive, except for outliers that a merge skipped.
# Only the ends of a cluster are ever compared, so a long one omits the indices in between.
type _Cluster = tuple[int, ...]
# Precedes the first cluster and follows the last one in a linked list.
_SENTINEL_CLUSTER: _Cluster = ()

# Two clusters are merged if their dissimilarity is at most this.
_MERGE_THRESHOLD = 2.5
# The same for clusters that are too short to be units, because their pages resemble no neighbour.
_SHORT_CLUSTER_MERGE_THRESHOLD = 8.0
# Clusters are also merged if the ratio of between- to within-cluster dissimilarity is at most this. That allows for
# noisy images, such as those of a poor microfilm.
_MIN_CONTRAST_RATIO = 1.5
# The dissimilarity that a difference in years of one interval width adds.
_YEAR_WEIGHT = 4.0
# The number of pages of each cluster that are compared, at the end that faces the other cluster.
_COMPARED_PAGE_COUNT = 6

# A unit needs two pages, or three if they are unfamiliar, since those may be print or a binding.
_PAGE_WEIGHT_BY_STATUS = {"ok": 3, "unfamiliar": 2}
_MIN_UNIT_WEIGHT = 6
# Fewer pages cannot form two units.
_MIN_SEGMENTED_PAGE_COUNT = 4


class DatedPage(NamedTuple):
    """The results that belong to one physical page: one for each region, or one for the whole page.

    Attributes:
        representative_index: The index of the result that represents the page: its largest region with a date.
        indices: The indices of all its results, which are consecutive.
    """

    representative_index: int
    indices: list[int]


@dataclass(frozen=True)
class PageDescriptors:
    """The values by which `N` dated pages are compared.

    Attributes:
        years: Astronomical years, of shape `(N,)`.
        squared_widths: The squared widths of the 80% intervals, of shape `(N,)`.
        embeddings: The writer embeddings, of shape `(N, D)`. `D` is 0 if they are not comparable.
    """

    years: np.ndarray
    squared_widths: np.ndarray
    embeddings: np.ndarray

    @classmethod
    def from_datings(cls, datings: Sequence[Dating]) -> Self:
        """Collect the descriptors of results.

        Args:
            datings: `N` results that all have a date. If they do not all have a `writer_embedding` of one length, as
                when they come from different models, only their dates are compared.

        Returns:
            The descriptors.
        """
        vectors = [dating.writer_embedding for dating in datings if dating.writer_embedding is not None]
        embeddings = np.empty((len(datings), 0))
        if len(vectors) == len(datings) and len({len(vector) for vector in vectors}) == 1:
            embeddings = np.array(vectors, float)
        squared_widths = np.square(stack_interval_widths(datings).astype(float))
        return cls(stack_years(datings), squared_widths, embeddings)

    def compute_dissimilarities(self, left_indices: Sequence[int], right_indices: Sequence[int]) -> np.ndarray:
        """Compute how much pages differ in date and in writer.

        Args:
            left_indices: The indices of `L` pages.
            right_indices: The indices of `R` pages.

        Returns:
            A float64 matrix of shape `(L, R)`. A value of about 1 is typical within one manuscript.
        """
        rows, columns = np.ix_(left_indices, right_indices)
        mean_squared_widths = (self.squared_widths[rows] + self.squared_widths[columns]) / 2
        year_dissimilarities = _YEAR_WEIGHT * np.square(self.years[rows] - self.years[columns]) / mean_squared_widths
        squared_distances = np.square(self.embeddings[rows] - self.embeddings[columns]).sum(-1)
        return year_dissimilarities + squared_distances


def find_unit_ranges(datings: Sequence[Dating]) -> list[range]:
    """Segment a volume into units.

    Args:
        datings: The results of the volume's pages or regions, in reading order.

    Returns:
        For each unit, its indices in `datings`. A unit starts and ends with a dated page, and includes the undated
        pages in between. The regions of one page are in one unit. The list is empty if no page has a date.
    """
    dated_pages = group_dated_pages(datings)
    if not dated_pages:
        return []
    representatives = [datings[page.representative_index] for page in dated_pages]
    boundaries = [0, *_find_unit_starts(representatives), len(dated_pages)]

    unit_ranges = []
    for start, stop in pairwise(boundaries):
        first_index = dated_pages[start].indices[0]
        last_index = dated_pages[stop - 1].indices[-1]
        unit_ranges.append(range(first_index, last_index + 1))
    return unit_ranges


def group_dated_pages(datings: Sequence[Dating]) -> list[DatedPage]:
    """Group consecutive regions by their page, and omit the pages that have no date.

    Args:
        datings: The results of pages or regions, in reading order.

    Returns:
        One entry for each page with a date, in order.
    """

    def get_page_key(index: int) -> Hashable:
        dating = datings[index]
        # Whole pages are never grouped, even if they have the same name and number.
        return (dating.file, dating.page) if dating.region else index

    dated_pages = []
    for _, group in groupby(range(len(datings)), key=get_page_key):
        indices = list(group)
        dated_indices = [index for index in indices if datings[index].distribution]
        if dated_indices:
            representative_index = max(dated_indices, key=lambda index: datings[index].box_area)
            dated_pages.append(DatedPage(representative_index, indices))
    return dated_pages


def _find_unit_starts(datings: Sequence[Dating]) -> list[int]:
    """Find the index at which each unit but the first starts. Each of `datings` is one dated page."""
    if len(datings) < _MIN_SEGMENTED_PAGE_COUNT:
        return []
    merger = _ClusterMerger(PageDescriptors.from_datings(datings))

    def is_long_enough(cluster: _Cluster) -> bool:
        return sum(_PAGE_WEIGHT_BY_STATUS[datings[index].status] for index in cluster) >= _MIN_UNIT_WEIGHT

    initial_clusters = merger.merge_clusters([(index,) for index in range(len(datings))], threshold=_MERGE_THRESHOLD)

    # Consecutive short clusters get a second pass with a higher threshold. Those that stay short are outliers.
    long_clusters: list[_Cluster] = []
    for are_long_enough, consecutive_clusters in groupby(initial_clusters, key=is_long_enough):
        if are_long_enough:
            long_clusters.extend(consecutive_clusters)
        else:
            merged_clusters = merger.merge_clusters(
                list(consecutive_clusters), threshold=_SHORT_CLUSTER_MERGE_THRESHOLD
            )
            long_clusters.extend(cluster for cluster in merged_clusters if is_long_enough(cluster))

    # Clusters that only outliers separated are now adjacent.
    units = merger.merge_clusters(long_clusters, threshold=_MERGE_THRESHOLD)
    return [merger.find_boundary(left_cluster, right_cluster) for left_cluster, right_cluster in pairwise(units)]


def _join_clusters(left_cluster: _Cluster, right_cluster: _Cluster) -> _Cluster:
    indices = left_cluster + right_cluster
    if len(indices) <= 2 * _COMPARED_PAGE_COUNT:
        return indices
    return indices[:_COMPARED_PAGE_COUNT] + indices[-_COMPARED_PAGE_COUNT:]


def _find_merge_partners(cluster: _Cluster, neighbours: dict[_Cluster, _Cluster]) -> list[_Cluster]:
    """List the neighbour of `cluster` in one direction, and the next one too if that neighbour is a single page."""
    neighbour = neighbours[cluster]
    partners = [neighbour]
    if len(neighbour) == 1:
        partners.append(neighbours[neighbour])
    return [partner for partner in partners if partner != _SENTINEL_CLUSTER]


class _ClusterMerger:
    """Agglomerative clustering of adjacent clusters, with median linkage. `N` pages take `O(N)` comparisons."""

    def __init__(self, descriptors: PageDescriptors) -> None:
        self._descriptors = descriptors
        self._linkage_cache: dict[tuple[_Cluster, _Cluster], float] = {}
        self._dispersion_cache: dict[_Cluster, float] = {}

    def merge_clusters(self, clusters: Sequence[_Cluster], *, threshold: float) -> list[_Cluster]:
        """Merge the most similar pair of neighbours until every pair differs by more than `threshold`.

        A merge may skip a cluster of one page, which is then an outlier, and is in none of the returned clusters.
        """
        # The current clusters form a circular doubly linked list.
        successors = dict(pairwise([_SENTINEL_CLUSTER, *clusters, _SENTINEL_CLUSTER]))
        predecessors = {successor: cluster for cluster, successor in successors.items()}
        candidate_heap: list[tuple[float, _Cluster, _Cluster]] = []

        def push_candidate(left_cluster: _Cluster, right_cluster: _Cluster) -> None:
            merge_cost = self._compute_merge_cost(left_cluster, right_cluster, threshold)
            if merge_cost <= 1:
                heapq.heappush(candidate_heap, (merge_cost, left_cluster, right_cluster))

        for cluster in clusters:
            for partner in _find_merge_partners(cluster, successors):
                push_candidate(cluster, partner)

        while candidate_heap:
            _, left_cluster, right_cluster = heapq.heappop(candidate_heap)
            if left_cluster not in successors or right_cluster not in successors:
                continue  # An earlier merge has consumed one of the two.
            predecessor = predecessors[left_cluster]
            successor = successors[right_cluster]
            # The cluster after `left_cluster` is either `right_cluster` or a skipped outlier.
            for consumed_cluster in {left_cluster, successors[left_cluster], right_cluster}:
                del successors[consumed_cluster], predecessors[consumed_cluster]

            merged_cluster = _join_clusters(left_cluster, right_cluster)
            successors |= {predecessor: merged_cluster, merged_cluster: successor}
            predecessors |= {successor: merged_cluster, merged_cluster: predecessor}
            for partner in _find_merge_partners(merged_cluster, predecessors):
                push_candidate(partner, merged_cluster)
            for partner in _find_merge_partners(merged_cluster, successors):
                push_candidate(merged_cluster, partner)
        return sorted(successors.keys() - {_SENTINEL_CLUSTER})

    def find_boundary(self, left_cluster: _Cluster, right_cluster: _Cluster) -> int:
        """Find the first page of the right unit, so that outliers between the clusters join the more similar one."""
        outlier_indices = range(left_cluster[-1] + 1, right_cluster[0])
        left_assignment_costs = [
            self._compute_linkage(left_cluster, (index,)) - self._compute_linkage((index,), right_cluster)
            for index in outlier_indices
        ]
        left_outlier_count = int(np.cumsum([0, *left_assignment_costs]).argmin())
        return outlier_indices.start + left_outlier_count

    def _compute_merge_cost(self, left_cluster: _Cluster, right_cluster: _Cluster, threshold: float) -> float:
        """Divide the dissimilarity of two clusters by the largest value at which they are merged."""
        left_end = left_cluster[-_COMPARED_PAGE_COUNT:]
        right_end = right_cluster[:_COMPARED_PAGE_COUNT]
        mean_dispersion = (self._compute_dispersion(left_end) + self._compute_dispersion(right_end)) / 2
        return self._compute_linkage(left_end, right_end) / max(threshold, _MIN_CONTRAST_RATIO * mean_dispersion)

    def _compute_linkage(self, left_cluster: _Cluster, right_cluster: _Cluster) -> float:
        """Compute the median dissimilarity between the facing ends of two clusters."""
        key = (left_cluster[-_COMPARED_PAGE_COUNT:], right_cluster[:_COMPARED_PAGE_COUNT])
        if key not in self._linkage_cache:
            self._linkage_cache[key] = float(np.median(self._descriptors.compute_dissimilarities(*key)))
        return self._linkage_cache[key]

    def _compute_dispersion(self, cluster: _Cluster) -> float:
        """Compute the median dissimilarity among the pages of a cluster, which is 0 for one page."""
        if len(cluster) == 1:
            return 0.0
        if cluster not in self._dispersion_cache:
            dissimilarities = self._descriptors.compute_dissimilarities(cluster, cluster)
            pair_dissimilarities = dissimilarities[np.triu_indices(len(cluster), 1)]
            self._dispersion_cache[cluster] = float(np.median(pair_dissimilarities))
        return self._dispersion_cache[cluster]
