"""Construction of the views, pipelines and ablations that a job's config specifies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch

from mdating.errors import MdatingError
from mdating.experiments.base_model import BaseModelFile
from mdating.experiments.config import JobConfig
from mdating.features.extraction.cache import FeatureCache
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.script.view import ScriptTileView, ScriptView
from mdating.features.view import View
from mdating.ink.preprocessing import PreprocessingConfig
from mdating.models.estimator import Estimator
from mdating.models.estimators.ordinal import OrdinalEstimator
from mdating.models.pipeline import Pipeline
from mdating.training.ablations import Ablation, make_augmentation_ablations, make_fusion_ablations, select_views
from mdating.training.base_model import PretrainedBase
from mdating.training.experiment import Experiment
from mdating.training.fold_networks import SCRIPT_VIEW_NAME
from mdating.training.networks.script.training import ScriptTrainingConfig


@dataclass(kw_only=True)
class _FeatureSetup:
    """The settings that a base model may override, and the notes that report such overrides."""

    available_views: dict[str, View]
    view_names: Sequence[str]
    preprocessing: PreprocessingConfig
    script_training: ScriptTrainingConfig | None
    base: PretrainedBase | None = None
    notes: list[str] = field(default_factory=list)


def build_experiment(config: JobConfig, *, device: torch.device, is_sweep: bool) -> Experiment:
    """Instantiate and cross-check the components of a dating run. No page is read.

    Args:
        config: The job's config.
        device: The device for feature extraction and fitting.
        is_sweep: Whether the job is part of a sweep, where `compare.enabled=auto` omits the comparisons.

    Returns:
        The experiment.

    Raises:
        MdatingError: If a view or an estimator is unknown, or the settings are incompatible with each other.
    """
    setup = _FeatureSetup(
        available_views=_build_views(config),
        view_names=config.views,
        preprocessing=config.ink,
        script_training=config.network,
    )
    estimator = Estimator.build(config.estimator)
    _apply_base_model(setup, config, estimator=estimator, device=device)

    # A bag view outputs a set of local descriptors, which needs a codebook to become a histogram.
    bag_views = [name for name, view in setup.available_views.items() if view.output_type == "bag"]
    template = Pipeline((), estimator, codebook_config=config.codebook, use_augmentation=config.augmentation.copies > 0)
    distinct_view_names = list(dict.fromkeys(setup.view_names))
    main_pipeline = select_views(template, distinct_view_names, bag_views=bag_views)

    run_comparisons = config.compare.enabled is True
    if config.compare.enabled == "auto":
        run_comparisons = not is_sweep
    ablations = []
    if run_comparisons:
        ablations = _build_ablations(config, main_pipeline, template=template, bag_views=bag_views)

    views = _select_used_views(setup.available_views, main_pipeline, ablations)
    if setup.script_training:
        views[SCRIPT_VIEW_NAME] = _make_script_tile_view(views)
        setup.script_training.load_initial_weights()  # rejects a file without a network before any work is done
    if run_comparisons:
        views["thumbnail"] = View.build({"kind": "thumbnail"})

    if config.validation.errors_from == "period":
        setup.notes.append("MAE, CS(25) and bias are measured from the median year of each page's period.")

    feature_pipeline = FeaturePipeline(
        setup.preprocessing, views, device, augmentation=config.augmentation, cache=FeatureCache(config.cache_dir)
    )
    return Experiment(
        name=config.name,
        feature_pipeline=feature_pipeline,
        main_pipeline=main_pipeline,
        split=config.split,
        validation=config.validation,
        seed=config.seed,
        ablations=ablations,
        run_controls=run_comparisons,
        credit=config.data.credit,
        script_training=setup.script_training,
        calendar=config.calendar,
        base=setup.base,
        notes=setup.notes,
        paper_settings=config.to_hydra() if config.protocol == "paper" else None,
    )


def _build_views(config: JobConfig) -> dict[str, View]:
    """Build a view for each section of `features`, and for each requested plugin that has no section."""
    requested_names = (*config.views, *config.compare.views)
    plugins = View.get_plugin_entry_points()
    plugin_sections = {name: {"kind": name} for name in requested_names if name in plugins}

    views = {}
    for name, section in (plugin_sections | config.features).items():
        views[name] = View.build({"kind": name, **section}, section=f"features.{name}")
    for name in requested_names:
        if name not in views:
            raise MdatingError(f"Unknown view {name!r}: use one of {', '.join(views | plugins)}.")
    if config.validation.likeness not in views | plugins:
        raise MdatingError(
            f"Invalid setting validation.likeness: use one of {', '.join(views | plugins)}; "
            f"got {config.validation.likeness!r}."
        )
    return views


def _apply_base_model(setup: _FeatureSetup, config: JobConfig, *, estimator: Estimator, device: torch.device) -> None:
    """Update `setup` in place with what `config.base` provides, if it is set."""
    if config.base is None:
        return
    can_fine_tune = isinstance(estimator, OrdinalEstimator) and config.network is None
    base_file = BaseModelFile.from_setting(
        config.base, device=device, view_names=config.views, can_fine_tune=can_fine_tune
    )
    setup.available_views |= base_file.get_view_overrides(setup.available_views)
    setup.notes = base_file.describe_overrides(config.views, config.ink)
    if config.network:
        setup.script_training = config.network.clone(initial_weights=base_file.path)

    base_model = base_file.model
    if base_file.reuses_estimator:
        setup.view_names = base_model.calibrated_pipeline.pipeline.view_names
        setup.preprocessing = base_model.feature_pipeline.preprocessing
        setup.base = PretrainedBase.for_transfer(base_model, use_augmentation=config.augmentation.copies > 0)
    else:
        setup.base = PretrainedBase(base_model)


def _build_ablations(
    config: JobConfig, main_pipeline: Pipeline, *, template: Pipeline, bag_views: list[str]
) -> list[Ablation]:
    """Build the tables of `compare.paper`, if the main pipeline uses that paper's method."""
    if config.compare.paper == "fusion" and main_pipeline.estimator.kind == "fusion":
        return make_fusion_ablations(main_pipeline, bag_views=bag_views)
    if config.compare.paper == "augmentation" and main_pipeline.use_augmentation:
        view_names = config.compare.views or main_pipeline.view_names
        return make_augmentation_ablations(template, view_names, bag_views=bag_views)
    return []


def _select_used_views(
    available_views: Mapping[str, View], main_pipeline: Pipeline, ablations: Sequence[Ablation]
) -> dict[str, View]:
    """Collect the views of all pipelines, and check that each pipeline's settings suit its views."""
    pipelines = [main_pipeline]
    for ablation in ablations:
        pipelines.extend(ablation.pipelines.values())

    used_views = {}
    for pipeline in pipelines:
        pipeline.list_candidates()  # raises MdatingError for unsuitable settings
        for name in pipeline.view_names:
            used_views[name] = available_views[name]
    return used_views


def _make_script_tile_view(views: Mapping[str, View]) -> ScriptTileView:
    """Return the view that extracts the input tiles of the script network, which is yet to be trained."""
    script_view = views.get(SCRIPT_VIEW_NAME)
    if not isinstance(script_view, ScriptView):
        raise MdatingError(
            f"Training the script network requires the view {SCRIPT_VIEW_NAME}, got views=[{','.join(views)}]."
        )
    return ScriptTileView(tiles=script_view.tiles)
