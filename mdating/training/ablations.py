"""The pipelines that Adam et al. (fusion) and Koopmans et al. (augmentation) compare, arranged as in their tables."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from mdating.evaluation.method_names import AUGMENTED, NON_AUGMENTED, SUPERVISED, UNSUPERVISED, format_method_name
from mdating.evaluation.published_results import AblationKind
from mdating.models.estimators.fusion_hierarchy import HIERARCHY_PRESETS
from mdating.models.pipeline import Pipeline

#: The hierarchy presets are trees over this many views.
_PRESET_VIEW_COUNT = 4


@dataclass(frozen=True)
class Ablation:
    """A table of pipelines that are evaluated on the same folds.

    Attributes:
        kind: Which of the papers' tables it is.
        rows: The pipelines by row name, and then by column name.
    """

    kind: AblationKind
    rows: dict[str, dict[str, Pipeline]]

    @property
    def pipelines(self) -> dict[str, Pipeline]:
        """All pipelines, by the names that `format_method_name` returns."""
        pipelines = {}
        for row_name, row in self.rows.items():
            for column_name, pipeline in row.items():
                pipelines[format_method_name(row_name, column_name)] = pipeline
        return pipelines


def select_views(pipeline: Pipeline, view_names: Sequence[str], *, bag_views: Collection[str]) -> Pipeline:
    """Copy a pipeline for other views.

    Args:
        pipeline: An unfitted pipeline.
        view_names: The views of the copy.
        bag_views: The names of all views that are bags of descriptors.

    Returns:
        The copy, which keeps the codebook settings only if one of `view_names` is a bag.
    """
    needs_codebook = any(name in bag_views for name in view_names)
    codebook_config = pipeline.codebook_config if needs_codebook else None
    return replace(pipeline, view_names=tuple(view_names), codebook_config=codebook_config)


def make_fusion_ablations(main_pipeline: Pipeline, *, bag_views: Collection[str]) -> list[Ablation]:
    """Make the comparisons of Adam et al., each without and with supervision.

    Args:
        main_pipeline: A pipeline with the fusion estimator.
        bag_views: The names of all views that are bags of descriptors.

    Returns:
        Their Table 2: each view alone, all concatenated, and all fused. For four views also their Table 3: the
        five hierarchies.
    """

    def make_row(view_names: Sequence[str], **estimator_settings: str) -> dict[str, Pipeline]:
        pipeline = select_views(main_pipeline, view_names, bag_views=bag_views)
        estimator = main_pipeline.estimator
        return {
            UNSUPERVISED: replace(pipeline, estimator=estimator.clone(supervised=False, **estimator_settings)),
            SUPERVISED: replace(pipeline, estimator=estimator.clone(supervised=True, **estimator_settings)),
        }

    all_views = main_pipeline.view_names
    view_rows = {view_name: make_row([view_name], hierarchy="a1") for view_name in all_views}
    view_rows["concatenated"] = make_row(all_views, hierarchy="concatenated")
    view_rows["fused"] = make_row(all_views)
    ablations = [Ablation("views", view_rows)]
    if len(all_views) == _PRESET_VIEW_COUNT:
        hierarchy_rows = {preset: make_row(all_views, hierarchy=preset) for preset in HIERARCHY_PRESETS}
        ablations.append(Ablation("hierarchies", hierarchy_rows))
    return ablations


def make_augmentation_ablations(
    main_pipeline: Pipeline, view_names: Sequence[str], *, bag_views: Collection[str]
) -> list[Ablation]:
    """Make the comparison of Koopmans et al.: each feature alone, trained without and with augmented copies.

    Args:
        main_pipeline: The pipeline whose estimator and codebook settings are used.
        view_names: The features to compare.
        bag_views: The names of all views that are bags of descriptors.

    Returns:
        One ablation, with a row for each of `view_names`.
    """
    rows = {}
    for view_name in view_names:
        pipeline = select_views(main_pipeline, [view_name], bag_views=bag_views)
        rows[view_name] = {
            NON_AUGMENTED: replace(pipeline, use_augmentation=False),
            AUGMENTED: replace(pipeline, use_augmentation=True),
        }
    return [Ablation("augmentation", rows)]
