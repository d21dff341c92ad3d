"""The pretrained model for transfer learning, as the training code uses it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from mdating.corpus.pages import Page
from mdating.inference.model import Model
from mdating.inference.results import Dating, ReferencePage
from mdating.models.estimators.transfer import TransferPipeline
from mdating.models.feature_dataset import FeatureDataset

#: The candidate weights of the base model's fit. Selection on a few manuscripts is noisy, so the first is used unless
#: another, or training without the base model, is significantly better.
BASE_FIT_WEIGHT_CANDIDATES = (0.95, 1.0, 0.7)


@dataclass(frozen=True)
class PretrainedBase:
    """A pretrained model, and the pipeline that fine-tunes its estimator on a new corpus.

    Attributes:
        model: The pretrained model. Training does not modify it.
        transfer_pipeline: The unfitted pipeline that fine-tunes the model's estimator. If None, only the model's
            feature network is reused.
    """

    model: Model
    transfer_pipeline: TransferPipeline | None = None

    @classmethod
    def for_transfer(cls, model: Model, *, use_augmentation: bool) -> Self:
        """Create a base whose estimator is fine-tuned on the new corpus.

        Args:
            model: A model with the ordinal estimator.
            use_augmentation: Whether fine-tuning also uses the new pages' augmented copies.

        Returns:
            A base with a `transfer_pipeline`.
        """
        calibrated_pipeline = model.calibrated_pipeline
        transfer_pipeline = TransferPipeline.from_pipeline(
            calibrated_pipeline.pipeline,
            calibrated_pipeline.year_grid,
            use_augmentation=use_augmentation,
            base_fit_weights=BASE_FIT_WEIGHT_CANDIDATES,
        )
        return cls(model, transfer_pipeline)

    @cached_property
    def fallback_pipeline(self) -> TransferPipeline:
        """The unfitted pipeline of a `BaseFallback`, which weights all pages equally. It needs `transfer_pipeline`."""
        assert self.transfer_pipeline is not None
        pipeline = replace(self.transfer_pipeline, base_fit_weights=(1.0,))
        calibrated_pipeline = self.model.calibrated_pipeline
        if calibrated_pipeline.fallback is None:
            return pipeline
        # The model was itself built on a base, and only its fallback is valid outside its collection.
        return TransferPipeline.from_pipeline(
            replace(pipeline, estimator=calibrated_pipeline.fallback.estimator),
            calibrated_pipeline.year_grid,
            use_augmentation=pipeline.use_augmentation,
            base_fit_weights=pipeline.base_fit_weights,
        )

    @property
    def inherited_references(self) -> Sequence[ReferencePage]:
        """The model's training pages that a model built on it uses: all, or none without a `transfer_pipeline`."""
        if self.transfer_pipeline is None:
            return ()
        return self.model.calibrated_pipeline.references

    def predict(self, pages: Sequence[Page], samples: FeatureDataset) -> list[Dating]:
        """Predict dates with the base model, without fine-tuning.

        Args:
            pages: The N pages of the new corpus, or a subset of them.
            samples: The features of `pages`, in the base model's views.

        Returns:
            The prediction for each page.
        """
        return self.model.calibrated_pipeline.predict(
            pages, samples.views, letter_counts=samples.letter_counts, text_sizes=samples.text_sizes
        )

    def is_in_distribution(
        self, pages: Sequence[Page], samples: FeatureDataset, *, page_scripts: Sequence[str] = ()
    ) -> bool:
        """Check whether most pages are in the base model's training distribution. Their labels are not used.

        Args:
            pages: The N pages of the new corpus, or a subset of them.
            samples: The features of `pages`, in the base model's views.
            page_scripts: The detected script of each page, or an empty string where none was detected. The default
                skips the check of scripts, as does a model card that lists none.

        Returns:
            True if at most half of the pages are in a script that the model card does not list, and more than half
            get the status `ok` from `predict`, whose only other status is `unfamiliar`. False if `pages` is empty.
        """
        if not pages:
            return False
        known_scripts = self.model.card.known_scripts
        if known_scripts:
            detected_scripts = [script for script in page_scripts if script]
            unknown_script_count = sum(script not in known_scripts for script in detected_scripts)
            if unknown_script_count > len(pages) / 2:
                return False
        datings = self.predict(pages, samples)
        in_distribution_count = sum(dating.status == "ok" for dating in datings)
        return in_distribution_count > len(pages) / 2
