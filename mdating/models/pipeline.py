"""The trainable part of a model: a selection of views, optional codebooks, and an estimator."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

from torch import Tensor

from mdating.models.estimator import Estimate, Estimator, get_candidate_values
from mdating.models.feature_dataset import FeatureDataset, Fold, Views
from mdating.models.sotm import SotmConfig, encode_bags

_BAG_VIEW_NDIM = 3  # (pages, descriptors, dimensions); other views are (pages, dimensions).


@dataclass(frozen=True)
class Pipeline:
    """Selects views, encodes bags of local descriptors as histograms, and passes the result to an estimator.

    A view is one kind of feature, such as "hinge". A bag view holds a set of local descriptors for each page.

    A pipeline is immutable: `fit` returns a fitted copy.

    Attributes:
        view_names: The views to use, in order.
        estimator: The estimator.
        codebook_config: The settings of the codebooks. None unless a view is a bag of descriptors.
        use_augmentation: Whether the estimator is also fitted on the augmented copies of the training pages.
        codebooks: The fitted codebook of each bag view, of shape (nodes, D).
    """

    view_names: tuple[str, ...]
    estimator: Estimator
    _: KW_ONLY
    codebook_config: SotmConfig | None = None
    use_augmentation: bool = False
    codebooks: dict[str, Tensor] = field(default_factory=dict)

    def list_candidates(self) -> list[Self]:
        """List one pipeline for each combination of a codebook size and a candidate of the estimator.

        Returns:
            Pipelines in which every setting has a single value. The codebook size varies slowest.

        Raises:
            MdatingError: If a setting of the estimator is incompatible with `view_names`.
        """
        estimators = self.estimator.list_candidates(self.view_names)
        candidates: list[Self] = []
        for pipeline in self._expand_codebook_sizes():
            candidates.extend(replace(pipeline, estimator=estimator) for estimator in estimators)
        return candidates

    def fit(self, samples: FeatureDataset) -> Self:
        """Fit the codebooks and the estimator.

        Args:
            samples: The training pages.

        Returns:
            A fitted copy of this pipeline.

        Raises:
            ValueError: If a setting has several candidate values.
            MdatingError: If a setting of the estimator is incompatible with `view_names`, or its solver does not
                converge.
        """
        pipeline = self._fit_codebooks(samples)
        estimator = self.estimator.clone().fit(pipeline._encode_training_set(samples))
        return replace(pipeline, estimator=estimator)

    def predict(self, views: Views) -> Estimate:
        """Predict the dates of pages.

        Args:
            views: The features of N pages. Views that are not in `view_names` are ignored.

        Returns:
            The uncalibrated prediction for each page.
        """
        return self.estimator.predict(self.encode_views(views))

    def predict_candidates(self, samples: FeatureDataset, views: Views) -> list[Estimate]:
        """Fit every candidate and predict with it.

        Args:
            samples: The training pages.
            views: The features of the pages to predict.

        Returns:
            One estimate for each candidate, in the order of `list_candidates`.

        Raises:
            MdatingError: As in `fit`.
        """
        estimates = []
        for unfitted_pipeline in self._expand_codebook_sizes():
            pipeline = unfitted_pipeline._fit_codebooks(samples)
            training_set = pipeline._encode_training_set(samples)
            estimates += self.estimator.predict_candidates(training_set, pipeline.encode_views(views, exact=False))
        return estimates

    def predict_folds(self, samples: FeatureDataset, folds: Sequence[Fold]) -> Iterable[list[Estimate]]:
        """Cross-validate every candidate.

        Args:
            samples: All pages.
            folds: Row indices into `samples`.

        Returns:
            For each fold, the result of `predict_candidates` on its held-out pages. It may be computed lazily.

        Raises:
            MdatingError: As in `fit`. A lazy result raises it during iteration.
        """
        # A codebook is refitted in each fold, so the folds have no features in common to share computation on.
        if self.codebook_config is None:
            fold_estimates = self.estimator.predict_folds(self._select_features(samples), folds)
            if fold_estimates:
                return fold_estimates
        return self._predict_folds_separately(samples, folds)

    def encode_views(self, views: Views, *, exact: bool = True) -> Views:
        """Select this pipeline's views, and encode each bag of descriptors as a histogram over its codebook.

        Args:
            views: Features by view name, with any leading axes.
            exact: If false, a large codebook is searched approximately. Only fitting and validation do this.

        Returns:
            The estimator's input, in the order of `view_names`.
        """
        encoded_views = {view_name: views[view_name] for view_name in self.view_names}
        for view_name in self.view_names:
            if view_name in self.codebooks:
                encoded_views[view_name] = encode_bags(views[view_name], self.codebooks[view_name], exact=exact)
        return encoded_views

    def to_dict(self) -> dict[str, Any]:
        """Serialize the settings.

        Returns:
            JSON values under the keys that model files and metrics.json use.
        """
        codebook_settings = None
        if self.codebook_config is not None:
            codebook_settings = self.codebook_config.model_dump(mode="json")
        return {
            "views": list(self.view_names),
            "estimator": self.estimator.to_dict(),
            "codebook": codebook_settings,
            "augmented": self.use_augmentation,
        }

    def _predict_folds_separately(self, samples: FeatureDataset, folds: Sequence[Fold]) -> Iterator[list[Estimate]]:
        for train, held_out in folds:
            yield self.predict_candidates(samples.select_rows(train), samples.select_rows(held_out).views)

    def _expand_codebook_sizes(self) -> list[Self]:
        if self.codebook_config is None:
            return [self]
        sizes = get_candidate_values(self.codebook_config.size)
        return [replace(self, codebook_config=self.codebook_config.clone(size=size)) for size in sizes]

    def _select_features(self, samples: FeatureDataset) -> FeatureDataset:
        return samples.select_features(self.view_names, include_augmented=self.use_augmentation)

    def _fit_codebooks(self, samples: FeatureDataset) -> Self:
        """Return a copy with a codebook for each bag view, learned from the original pages only."""
        if self.codebook_config is None:
            return self
        codebooks = {}
        for view_name, features in self._select_features(samples).views.items():
            if features.dim() == _BAG_VIEW_NDIM:
                codebooks[view_name] = self.codebook_config.learn_codebook(features, samples.classes)
        return replace(self, codebooks=codebooks)

    def _encode_training_set(self, samples: FeatureDataset) -> FeatureDataset:
        """Return the estimator's training input: encoded views, with one row for each original and each copy."""
        selected_samples = self._select_features(samples)
        encoded_features = self.encode_views(selected_samples.features, exact=False)
        return replace(selected_samples, features=encoded_features).flatten_augmentations()
