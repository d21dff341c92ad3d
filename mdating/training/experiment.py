"""The specification of a training run: its main pipeline, its splits, and what it is compared with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from mdating.corpus.calendars import Calendar
from mdating.evaluation.method_names import MEDIAN_BASELINE, NON_AUGMENTED, THUMBNAIL_BASELINE, make_main_method_name
from mdating.evaluation.splits import SplitConfig
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.models.estimators.median import MedianEstimator
from mdating.models.estimators.ordinal import OrdinalEstimator
from mdating.models.pipeline import Pipeline
from mdating.training.ablations import Ablation
from mdating.training.base_model import PretrainedBase
from mdating.training.model_selection import ValidationConfig
from mdating.training.networks.script.training import ScriptTrainingConfig


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """The specification of a training run, except for its corpus.

    Attributes:
        name: The name of the model.
        feature_pipeline: Extracts the views of all pipelines of the run.
        main_pipeline: The unfitted pipeline that becomes the model.
        split: The settings of the outer folds.
        validation: The settings of the validation inside each outer fold.
        seed: The seed of all folds and of network training.
        ablations: Tables of further pipelines to evaluate on the same folds.
        run_controls: Whether to also evaluate the thumbnail baseline, a split by page, the baselines of `base`,
            and the learning curve.
        credit: Attribution for the training data.
        script_training: If given, a separate script network is trained for each fold with these settings.
        calendar: The calendar in which the model shows years.
        base: The pretrained model for transfer learning.
        notes: Caveats about the settings, for readers of the metrics.
        paper_settings: With `protocol=paper`, the run's whole config, which is compared with the paper's settings.
    """

    name: str
    feature_pipeline: FeaturePipeline
    main_pipeline: Pipeline
    split: SplitConfig
    validation: ValidationConfig
    seed: int = 0
    ablations: Sequence[Ablation] = ()
    run_controls: bool = True
    credit: str = ""
    script_training: ScriptTrainingConfig | None = None
    calendar: Calendar = "auto"
    base: PretrainedBase | None = None
    notes: Sequence[str] = ()
    paper_settings: Mapping[str, Any] | None = None

    @property
    def main_method_name(self) -> str:
        """The name of the main pipeline's row in the results."""
        return make_main_method_name(self.name, other_names=self.ablation_pipelines)

    @property
    def ablation_pipelines(self) -> dict[str, Pipeline]:
        """The pipelines of all ablations, by method name."""
        pipelines: dict[str, Pipeline] = {}
        for ablation in self.ablations:
            pipelines |= ablation.pipelines
        return pipelines

    @property
    def comparison_pipelines(self) -> dict[str, Pipeline]:
        """The ablations and baselines that are evaluated on the main pipeline's folds, by method name."""
        pipelines = self.ablation_pipelines
        pipelines[MEDIAN_BASELINE] = Pipeline(self.main_pipeline.view_names[:1], MedianEstimator())
        if self.run_controls:
            pipelines[THUMBNAIL_BASELINE] = Pipeline(("thumbnail",), OrdinalEstimator())
        return pipelines

    @property
    def augmentation_ablation_views(self) -> list[str]:
        """The names of the views that are evaluated both without and with augmentation."""
        view_names = []
        for ablation in self.ablations:
            view_names += [row_name for row_name, row in ablation.rows.items() if NON_AUGMENTED in row]
        return view_names

    def with_note(self, note: str) -> Self:
        """Copy the experiment with one more note.

        Args:
            note: A caveat for readers of the metrics.

        Returns:
            The copy.
        """
        return replace(self, notes=[*self.notes, note])
