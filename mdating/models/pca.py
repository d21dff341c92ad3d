"""Principal component analysis (PCA) of one view, with optional whitening and 8-bit components.

A fitted projection is a dict of tensors, whose keys are stored in model files. For D input columns, of which U are
used, and C components:

    power   ()      The exponent applied to the input: 0.5 for a histogram, else 1.
    mean    (D,)    The mean of the input after `power`.
    spread  ()      The total variance of the input after `power`.
    used    (U,)    The int32 indices of the columns whose variance is not negligible.
    axes    (C, U)  The principal axes, quantized to int8.
    gains   (C,)    The factor for each component that undoes the quantization, whitens and normalizes.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.models.estimator import State
from mdating.models.linear_algebra import Eigendecomposition, compute_eigendecomposition, compute_gram_matrix
from mdating.models.sampling import sample_indices

#: A projection is fitted on a random subset of at most this many samples.
MAX_PROJECTION_SAMPLES = 2048

# Columns below this fraction of the mean variance are dropped. Many bins of a histogram are always empty.
_MIN_RELATIVE_VARIANCE = 1e-3
_VARIANCE_EPSILON = 1e-20  # Avoids division by 0 for constant input.
_MIN_WITHIN_VARIANCE_FRACTION = 1e-9  # Less is the rounding error of identical copies.
_MAX_INT8 = 127
_CHUNK_ROW_COUNT = 4096  # Bounds the size of the centered copy in `apply_projection`.


def fit_projection(values: Tensor, *, is_histogram: bool, component_count: int, whitening: float = 0.0) -> State:
    """Fit a PCA projection.

    Args:
        values: The features of N samples, of shape (N, D).
        is_histogram: Whether to take square roots first, which turns Euclidean into Hellinger distance.
        component_count: The number of output columns. Those beyond the rank of `values` are always 0.
        whitening: Each component is divided by its standard deviation to this power: 0 for none, 1 for full whitening.

    Returns:
        The projection, for `apply_projection`.
    """
    power = torch.tensor(0.5 if is_histogram else 1.0, device=values.device)
    subset_indices = sample_indices(len(values), MAX_PROJECTION_SAMPLES, seed=0, device=values.device)
    values = values[subset_indices] ** power
    column_variances, mean = torch.var_mean(values, 0, correction=0)
    min_variance = _MIN_RELATIVE_VARIANCE * column_variances.mean()
    used_columns = (column_variances >= min_variance).nonzero()[:, 0]
    centered = (values - mean)[:, used_columns]

    squared_singular_values, left_singular_vectors = _decompose_gram_matrix(centered)
    squared_singular_values = squared_singular_values[:component_count]
    left_singular_vectors = left_singular_vectors[:, :component_count]
    axes = (left_singular_vectors / squared_singular_values.sqrt()).T @ centered

    total_variance = column_variances.sum() + _VARIANCE_EPSILON
    explained_variance_ratios = squared_singular_values / (len(values) * total_variance)
    whitening_factors = explained_variance_ratios ** (-whitening / 2)
    gains = whitening_factors / total_variance.sqrt()
    statistics = {"power": power, "mean": mean, "spread": total_variance, "used": used_columns.int()}
    return statistics | _quantize_axes(axes, gains, component_count=component_count)


def fit_within_page_whitening(components: Tensor, page_indices: Tensor, *, strength: float) -> Tensor:
    """Fit a linear map that attenuates the directions in which the copies of one page differ.

    This is regularized within-class covariance normalization (Hatch, Kajarekar and Stolcke, Interspeech, 2006). A
    direction whose within-page variance is `v` times the mean over all directions is divided by
    `sqrt(1 + strength * v)`. The result is rescaled to the same total variance.

    Args:
        components: The result of `apply_projection` for N pages and copies, of shape (N, C).
        page_indices: The source page of each row, integers of shape (N,).
        strength: At least 0. With 0, distances do not change, and a large value approaches full whitening.

    Returns:
        A matrix of shape (C, C) by which to multiply the components. It is the identity if no page differs from its
        copies, and on the columns that are always 0.
    """
    _, page_indices, row_counts = page_indices.unique(return_inverse=True, return_counts=True)
    page_sums = torch.zeros_like(components).index_add_(0, page_indices, components)
    residuals = components - page_sums[page_indices] / row_counts[page_indices, None]
    matrix = torch.eye(components.shape[1], device=components.device)
    if residuals.square().sum() <= _MIN_WITHIN_VARIANCE_FRACTION * components.square().sum():
        return matrix

    active_columns = components.any(0).nonzero()[:, 0]
    residuals = residuals[:, active_columns].double()  # In float32, the small eigenvalues would depend on the device.
    within_variances, directions = torch.linalg.eigh(residuals.T @ residuals)
    relative_variances = (within_variances / within_variances.mean()).clamp(min=0)
    whitening = (directions * (1 + strength * relative_variances).rsqrt()).float()
    whitened_variance = (components[:, active_columns] @ whitening).var(0).sum()
    matrix[active_columns[:, None], active_columns] = whitening * (components.var(0).sum() / whitened_variance).sqrt()
    return matrix


def compose_projection(projection: State, matrix: Tensor) -> State:
    """Fold a linear map of the components into a projection.

    Args:
        projection: The result of `fit_projection`.
        matrix: The result of `fit_within_page_whitening` for its components, of shape (C, C).

    Returns:
        A projection of the same form, whose components are those of `projection` times `matrix`, up to quantization.
    """
    axes = matrix.T @ (projection["gains"][:, None] * projection["axes"])
    axes = axes[projection["gains"] != 0]
    return projection | _quantize_axes(axes, torch.ones_like(axes[:, 0]), component_count=len(matrix))


def apply_projection(projection: State, values: Tensor) -> Tensor:
    """Project samples onto the principal axes.

    Args:
        projection: The result of `fit_projection`.
        values: The features of N samples, float32 of shape (N, D).

    Returns:
        Components of shape (N, component_count). Before whitening, their unit is the square root of the total
        variance of the training samples.
    """
    used_columns = projection["used"]
    axes = projection["axes"].float()
    projected_chunks = []
    for chunk in values.split(_CHUNK_ROW_COUNT):
        centered = chunk.index_select(1, used_columns)
        centered.pow_(projection["power"])
        centered.sub_(projection["mean"][used_columns])
        projected_chunks.append(centered @ axes.T)
    return torch.cat(projected_chunks).mul_(projection["gains"])


def _quantize_axes(axes: Tensor, gains: Tensor, *, component_count: int) -> State:
    """Convert float `axes` (C, U) and `gains` (C,) to a projection's, padded with zeros to `component_count` rows."""
    # Quantization keeps model files small. The scale is signed, so that the largest element of each axis becomes +127
    # whichever sign the device's eigensolver chose.
    peak_columns = axes.abs().argmax(1, keepdim=True)
    quantization_scales = axes.gather(1, peak_columns) / _MAX_INT8
    missing_component_count = component_count - len(axes)
    quantized_axes = F.pad(axes / quantization_scales, (0, 0, 0, missing_component_count))
    return {
        "axes": quantized_axes.round().to(torch.int8),
        "gains": F.pad(gains * quantization_scales[:, 0], (0, missing_component_count)),
    }


def _decompose_gram_matrix(centered: Tensor) -> Eigendecomposition:
    """Return the eigenpairs of XXᵀ for X of shape (N, D), computed from XᵀX if that is the smaller matrix."""
    sample_count, column_count = centered.shape
    if sample_count <= column_count:
        return compute_eigendecomposition(compute_gram_matrix(centered))
    eigenvalues, right_singular_vectors = compute_eigendecomposition(centered.T @ centered)
    return Eigendecomposition(eigenvalues, centered @ (right_singular_vectors / eigenvalues.sqrt()))
