"""The outcome of a training run: its model, and the held-out results of every method."""

from dataclasses import dataclass, field

from mdating.evaluation.scored_pages import ScoredPages
from mdating.evaluation.splits import OuterFolds
from mdating.inference.model import Model
from mdating.models.feature_dataset import FeatureDataset
from mdating.training.cross_validation import CrossValidationResult
from mdating.training.dataset import TrainingDataset
from mdating.training.experiment import Experiment
from mdating.training.learning_curve import LearningCurve


@dataclass(kw_only=True)
class RunSummary:
    """The model and the evaluation results of a training run.

    Attributes:
        experiment: The run's specification, with any adjustment to its corpus.
        dataset: The usable pages. If the run trained script networks, its features are those of the final network.
        outer_folds: The folds that give the metrics.
        first_fold_samples: The features of all pages, as the first fold's models saw them.
        results: Each method's cross-validation by method name, with the main pipeline's first.
        scored_pages: The main pipeline's predictions for the held-out pages.
        learning_curve: The main pipeline's error on fewer manuscripts, if that was computed.
        model: The main pipeline, fitted on all pages, or on the training pages of the catalogue's split.
        is_validation_unseen: Whether every fold had validation pages that no network was trained on. If not, the
            validation scores are biased, and are not reported.
        durations: The seconds that each stage took, by stage name.
    """

    experiment: Experiment
    dataset: TrainingDataset
    outer_folds: OuterFolds
    first_fold_samples: FeatureDataset
    results: dict[str, CrossValidationResult]
    scored_pages: ScoredPages
    learning_curve: LearningCurve | None
    model: Model
    is_validation_unseen: bool
    durations: dict[str, float] = field(default_factory=dict)

    @property
    def main_result(self) -> CrossValidationResult:
        """The cross-validation of the main pipeline."""
        return self.results[self.experiment.main_method_name]
