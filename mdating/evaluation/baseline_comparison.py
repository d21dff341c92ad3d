"""Whether a model is significantly better than its baselines, with the sentences that open a report."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from mdating.corpus.validation import MIN_GROUP_COUNT
from mdating.evaluation.method_names import (
    BASE_MODEL_BASELINE,
    MEDIAN_BASELINE,
    NO_TRANSFER_BASELINE,
    THUMBNAIL_BASELINE,
)
from mdating.evaluation.significance import PairedComparison, compare_paired_scores
from mdating.inference.model_card import JsonObject

_BASELINE_DESCRIPTIONS = {
    MEDIAN_BASELINE: "always giving the median date",
    THUMBNAIL_BASELINE: "a thumbnail too small to read",
    BASE_MODEL_BASELINE: "its base alone",
    NO_TRANSFER_BASELINE: "training without the base's manuscripts",
}
_OUTCOME_DESCRIPTIONS = {"better": "better than", "worse": "worse than", "undecided": "within chance of"}

#: The baselines that a model must beat to show that it dates writing. Reports call them controls.
_CONTROLS = (MEDIAN_BASELINE, THUMBNAIL_BASELINE)


@dataclass(frozen=True)
class BaselineComparison:
    """A model's interval error against that of each baseline.

    Attributes:
        beats_controls: Whether the model is significantly better than the median baseline, and than the thumbnail
            baseline if that was evaluated.
        headline: The conclusion, in one sentence.
        details: One sentence for each baseline.
        by_baseline: The paired comparison with each baseline, by its name.
    """

    beats_controls: bool
    headline: str
    details: list[str]
    by_baseline: dict[str, PairedComparison]

    def to_dict(self) -> JsonObject:
        """Convert to the value of `verdict` in `metrics.json`.

        Returns:
            The keys `beats_controls`, `headline`, `details` and `against`.
        """
        return {
            "beats_controls": self.beats_controls,
            "headline": self.headline,
            "details": self.details,
            "against": {name: comparison.to_dict() for name, comparison in self.by_baseline.items()},
        }


def compare_with_baselines(
    errors: Tensor, errors_by_method: Mapping[str, Tensor], groups: Tensor
) -> BaselineComparison:
    """Compare a model's interval errors with those of the baselines, on the same pages.

    Args:
        errors: The model's interval error for each page in years, float `(N,)`.
        errors_by_method: Other methods' interval errors `(N,)`, by method name. It must contain `MEDIAN_BASELINE`.
            Methods that are not baselines are ignored.
        groups: The group ID of each page, int32 or int64 `(N,)`. Dependent pages share an ID.

    Returns:
        The paired comparisons, and their description.
    """
    by_baseline = {}
    details = []
    for name, description in _BASELINE_DESCRIPTIONS.items():
        if name not in errors_by_method:
            continue
        baseline_errors = errors_by_method[name]
        comparison = compare_paired_scores(errors, baseline_errors, groups)
        by_baseline[name] = comparison
        details.append(
            f"Its interval error of {errors.mean():.1f} years is {_OUTCOME_DESCRIPTIONS[comparison.outcome]} "
            f"{description} ({baseline_errors.mean():.1f}; {comparison.format_difference()})."
        )

    beats_controls = all(by_baseline[name].outcome == "better" for name in _CONTROLS if name in by_baseline)
    headline = _format_headline(by_baseline, beats_controls=beats_controls)
    return BaselineComparison(beats_controls, headline, details, by_baseline)


def _format_headline(by_baseline: Mapping[str, PairedComparison], *, beats_controls: bool) -> str:
    if beats_controls and THUMBNAIL_BASELINE in by_baseline:
        return "The model beats both controls by more than chance."
    if beats_controls:
        return "The model beats the control by more than chance."
    median_comparison = by_baseline[MEDIAN_BASELINE]
    if not median_comparison.has_enough_groups:
        return f"Fewer than {MIN_GROUP_COUNT} manuscripts were scored: too few to tell the model from chance."
    if median_comparison.outcome == "better":
        return "The model does not beat the thumbnail by more than chance: it may date photographs, not writing."
    return "The model does not beat the median date by more than chance: these pages show no skill in it."
