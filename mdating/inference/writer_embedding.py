"""An embedding of pages in which distance indicates a change of writer."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mdating.inference.calibrated_pipeline import CalibratedPipeline
from mdating.models.feature_dataset import Views
from mdating.models.pca import apply_projection

# The prior of the within-manuscript covariance, which matters if few training manuscripts have several pages.
# Its fraction of the total variance was measured on the Latin corpus. It has the weight of `_PRIOR_PAGE_COUNT` pages.
_PRIOR_WITHIN_VARIANCE_FRACTION = 0.1
_PRIOR_PAGE_COUNT = 30
# Added to the variance along every axis before whitening, as a fraction of the mean variance.
_VARIANCE_FLOOR_FRACTION = 0.1
_EPSILON = 1e-12


@dataclass(frozen=True)
class WriterEmbedding:
    """Whitens the neighbour index's coordinates by the within-manuscript covariance of the training pages.

    The scale is such that the squared distance between two pages of one manuscript is 1 on average.

    Attributes:
        calibrated_pipeline: Supplies the view and the projection in which pages are compared.
        whitening_matrix: Maps projected coordinates to embeddings, float64 of shape `(components, components)`.
    """

    calibrated_pipeline: CalibratedPipeline
    whitening_matrix: np.ndarray

    @classmethod
    def from_pipeline(cls, calibrated_pipeline: CalibratedPipeline) -> Self:
        """Fit the embedding to the training pages' coordinates and manuscripts, which every model file holds.

        Args:
            calibrated_pipeline: A fitted pipeline. If it has no references, each page counts as one manuscript.

        Returns:
            The fitted embedding.
        """
        training_coordinates = calibrated_pipeline.neighbour_index["pages"]
        coordinates = training_coordinates.double().cpu().numpy()
        manuscripts = np.arange(len(coordinates))
        if calibrated_pipeline.references:
            manuscripts = np.array([reference.manuscript for reference in calibrated_pipeline.references])

        within_covariance = _estimate_within_covariance(coordinates, manuscripts)
        variances, eigenvectors = np.linalg.eigh(within_covariance)
        floored_variances = variances + _VARIANCE_FLOOR_FRACTION * variances.mean() + _EPSILON
        whitened_total_variance = max(1, (variances / floored_variances).sum())
        # The difference between two pages has twice the variance of one page.
        axis_scales = np.sqrt(2 * floored_variances * whitened_total_variance)
        return cls(calibrated_pipeline, eigenvectors / axis_scales)

    def embed_pages(self, features: Views) -> np.ndarray:
        """Compute the embeddings of a batch of pages.

        Args:
            features: The features of `N` pages by view name, each of shape `(N, ...)`. Only the pipeline's
                `neighbour_view` is needed.

        Returns:
            The embeddings, float32 of shape `(N, components)`.
        """
        view_name = self.calibrated_pipeline.neighbour_view
        single_view_pipeline = replace(self.calibrated_pipeline.pipeline, view_names=(view_name,))
        view_features = single_view_pipeline.encode_views(features)[view_name]
        coordinates = apply_projection(self.calibrated_pipeline.neighbour_index, view_features)
        embeddings = coordinates.cpu().numpy() @ self.whitening_matrix
        return embeddings.astype(np.float32)


def _estimate_within_covariance(coordinates: np.ndarray, manuscripts: np.ndarray) -> np.ndarray:
    """Pool the `(D, D)` covariance of `(N, D)` pages around their manuscripts' means, shrunk toward the prior."""
    _, manuscript_indices, page_counts = np.unique(manuscripts, return_inverse=True, return_counts=True)
    manuscript_sums = np.zeros((len(page_counts), coordinates.shape[1]))
    np.add.at(manuscript_sums, manuscript_indices, coordinates)
    manuscript_means = manuscript_sums / page_counts[:, None]
    residuals = coordinates - manuscript_means[manuscript_indices]

    prior_scatter = _PRIOR_PAGE_COUNT * _PRIOR_WITHIN_VARIANCE_FRACTION * np.diag(coordinates.var(0))
    degrees_of_freedom = len(coordinates) - len(page_counts) + _PRIOR_PAGE_COUNT
    return (residuals.T @ residuals + prior_scatter) / degrees_of_freedom
