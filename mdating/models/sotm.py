"""The self-organizing time map (SOTM): a codebook that encodes bags of local descriptors as histograms.

The codebook has one self-organizing map for each period, initialized from the map of the previous period. It follows
Algorithm 1 of Koopmans, Dhali and Schomaker, "The Effects of Character-Level Data Augmentation on Style-Based Dating of
Historical Manuscripts" (2023), with sampled batches instead of full epochs.

A bag is a tensor of shape (K, D) with one unnormalized descriptor in each row, such as the D ray lengths of a stroke
junction. Rows of zeros are padding. Every other row is scaled to unit L1 norm before it is compared with the nodes.
"""

import math
import statistics
from typing import Annotated

import torch
from pydantic import Field, NonNegativeInt, PositiveInt, field_validator
from torch import Tensor

from mdating.config.settings import Settings
from mdating.models.estimator import get_candidate_values
from mdating.models.linear_algebra import compute_squared_distances
from mdating.models.sampling import sample_indices
from mdating.models.som import compute_batch_size, find_nearest_nodes, train_som
from mdating.ops.tensor_ops import normalize_counts, select_flat
from mdating.ops.validation import FLOAT_DTYPES, INDEX_DTYPES, check_dtype, check_finite
from mdating.runtime.default_precision import with_default_precision
from mdating.runtime.devices import check_device

_NUMERIC_DTYPES = (torch.uint8, torch.int8, torch.int16, *INDEX_DTYPES, *FLOAT_DTYPES)
_BAGS_PER_CHUNK = 512
_DESCRIPTORS_PER_CHUNK = {"cpu": 1 << 13, "cuda": 1 << 20}  # Converted to float at a time, by device type.

# The approximate search compares a descriptor with the pivots, a random subset of the nodes. It then searches only the
# shortlist of the nearest pivot: the nodes closest to that pivot's Voronoi cell.
_PIVOT_COUNT = 256
_SHORTLIST_DIVISOR = 8  # A shortlist has an eighth of the nodes, or `_PIVOT_COUNT` if that is more.
_MIN_NODES_FOR_APPROXIMATE_SEARCH = 4 * _PIVOT_COUNT


class SotmConfig(Settings):
    """The settings of a self-organizing time map. The fields are stored in model files.

    Attributes:
        size: The number of nodes in the map of one period, a perfect square. Validation selects among several.
        samples_per_node: The number of descriptors that an epoch draws for each node.
        epochs: The number of batches for each map.
        rate: The initial learning rate.
        seed: The seed for the first map's initial nodes and for the sample of descriptors.
    """

    size: PositiveInt | Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (25, 100, 225, 400, 625, 900)
    samples_per_node: PositiveInt = 4
    epochs: PositiveInt = 20
    rate: float = Field(default=0.99, gt=0, le=1)
    seed: NonNegativeInt = 0

    @field_validator("size")
    @classmethod
    def _validate_size(cls, size: int | tuple[int, ...]) -> int | tuple[int, ...]:
        for node_count in get_candidate_values(size):
            if math.isqrt(node_count) ** 2 != node_count:
                raise ValueError(f"size must be a square number, got {node_count}")
        return size

    @with_default_precision
    def learn_codebook(self, bags: Tensor, classes: Tensor) -> Tensor:
        """Train one map for each period, in chronological order.

        Only validation can select among several values of `size`. If there are several, this uses their median.

        Args:
            bags: The bags of N pages, of shape (N, K, D).
            classes: The period index of each page, of shape (N,).

        Returns:
            The nodes of all maps, float32 of shape (period_count * size, D). Periods without pages have no map.

        Raises:
            TypeError: If an argument has another type or dtype.
            ValueError: If `bags` is empty or not finite, or the shapes do not match.
        """
        check_bags(bags)
        check_periods(classes, bags, name="classes")
        classes = classes.to(bags.device)
        node_count = statistics.median_low(get_candidate_values(self.size))
        grid_size = math.isqrt(node_count)
        generator = torch.Generator().manual_seed(self.seed)
        random_descriptors = 1 + torch.rand(grid_size, grid_size, bags.shape[-1], generator=generator, device="cpu")
        nodes = _normalize_descriptors(random_descriptors).to(bags.device)

        is_descriptor = _find_descriptors(bags)
        max_descriptor_count = self.epochs * compute_batch_size(node_count, self.samples_per_node)
        period_maps = []
        for period_index in classes.unique():
            is_in_period = (classes == period_index)[:, None]
            positions = (is_descriptor & is_in_period).nonzero()
            sampled_indices = sample_indices(len(positions), max_descriptor_count, seed=self.seed, device=bags.device)
            bag_indices, row_indices = positions[sampled_indices].T
            nodes = train_som(
                _normalize_descriptors(bags[bag_indices, row_indices]),
                nodes,
                epochs=self.epochs,
                samples_per_node=self.samples_per_node,
                rate=self.rate,
            )
            period_maps.append(nodes)
        return torch.cat(period_maps).flatten(0, 1)


def check_bags(bags: Tensor) -> None:
    """Check a batch of bags.

    Args:
        bags: The argument: integers or finite floats, of shape (N, K, D).

    Raises:
        TypeError: If `bags` has another type or dtype.
        ValueError: If it has another shape or device type, is empty, or is not finite.
    """
    check_dtype(bags, _NUMERIC_DTYPES, name="bags")
    check_device(bags, name="bags")
    if bags.ndim != 3 or bags.numel() == 0:
        raise ValueError(f"bags must have shape (N, K, D), and must not be empty, got {tuple(bags.shape)}.")
    check_finite(bags, name="bags")


def check_periods(periods: Tensor, bags: Tensor, *, name: str) -> None:
    """Check the periods of a batch of bags.

    Args:
        periods: The argument: one integer or finite float for each bag.
        bags: The bags, of shape (N, K, D).
        name: The name of the parameter.

    Raises:
        TypeError: If `periods` has another type or dtype.
        ValueError: If it has another shape, or is not finite.
    """
    check_dtype(periods, _NUMERIC_DTYPES, name=name)
    if periods.shape != (len(bags),):
        raise ValueError(f"{name} must have shape ({len(bags)},), one value for each bag, got {tuple(periods.shape)}.")
    check_finite(periods, name=name)


def encode_bags(bags: Tensor, codebook: Tensor, *, exact: bool = True) -> Tensor:
    """Encode each bag as a histogram of the nearest nodes of its descriptors.

    Args:
        bags: Shape (..., K, D), with at least one leading axis.
        codebook: The nodes, of shape (node_count, D).
        exact: If false, a codebook of 1,024 nodes or more is searched approximately. That is several times as fast,
            and assigns about 1% of the descriptors to a node that is not the nearest.

    Returns:
        Histograms of shape (..., node_count). Each sums to 1, or is 0 for an empty bag.
    """
    node_count = len(codebook)
    find_nodes = _find_exact_nearest_nodes
    if not exact and node_count >= _MIN_NODES_FOR_APPROXIMATE_SEARCH:
        find_nodes = _find_approximate_nearest_nodes

    rows_per_bag = bags.shape[-2]
    histograms = []
    for chunk in bags.flatten(0, -3).split(_BAGS_PER_CHUNK):
        bag_indices, row_indices = _find_descriptors(chunk).nonzero().T
        flat_row_indices = bag_indices * rows_per_bag + row_indices
        node_indices = find_nodes(select_flat(chunk.flatten(0, 1), flat_row_indices), codebook)
        # Offset the bins of each bag, so that one `bincount` computes all histograms.
        bin_indices = node_indices + bag_indices * node_count
        counts = bin_indices.bincount(minlength=len(chunk) * node_count).view(len(chunk), -1)
        histograms.append(normalize_counts(counts))
    return torch.cat(histograms).view(*bags.shape[:-2], -1)


def _find_exact_nearest_nodes(descriptors: Tensor, nodes: Tensor) -> Tensor:
    """Return the index of the nearest node to each unnormalized descriptor."""
    chunks = descriptors.split(_DESCRIPTORS_PER_CHUNK[descriptors.device.type])
    return torch.cat([find_nearest_nodes(_normalize_descriptors(chunk), nodes) for chunk in chunks])


def _find_approximate_nearest_nodes(descriptors: Tensor, nodes: Tensor) -> Tensor:
    """Search only the shortlist of each descriptor's nearest pivot. The pivots are a random subset of the nodes."""
    pivots = nodes[sample_indices(len(nodes), _PIVOT_COUNT, seed=0, device=nodes.device)]
    pivot_distances = compute_squared_distances(pivots, nodes)
    # A shortlist holds the nodes closest to the pivot's Voronoi cell. This distance is 0 for a node inside the cell.
    cell_distances = pivot_distances - pivot_distances.amin(0)
    shortlist_size = max(_PIVOT_COUNT, len(nodes) // _SHORTLIST_DIVISOR)
    shortlists = cell_distances.topk(shortlist_size, largest=False).indices

    pivot_indices = _find_exact_nearest_nodes(descriptors, pivots)
    cell_sizes = pivot_indices.bincount(minlength=_PIVOT_COUNT).tolist()
    rows_by_pivot = pivot_indices.argsort().split(cell_sizes)
    node_indices = torch.empty_like(pivot_indices)
    for rows, shortlist in zip(rows_by_pivot, shortlists, strict=True):
        shortlist_positions = _find_exact_nearest_nodes(select_flat(descriptors, rows), select_flat(nodes, shortlist))
        node_indices[rows] = shortlist[shortlist_positions]
    return node_indices


def _find_descriptors(bags: Tensor) -> Tensor:
    """Mark the rows of `bags` (..., K, D) that are not padding, with shape (..., K)."""
    return bags.any(-1).bool()  # `any` keeps the dtype uint8.


def _normalize_descriptors(descriptors: Tensor) -> Tensor:
    """Convert to float32, and scale each descriptor to unit L1 norm."""
    descriptors = descriptors.float()
    return descriptors / descriptors.abs().sum(-1, keepdim=True)
