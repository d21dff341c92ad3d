"""Loading the pretrained model that the setting `base` names, and resolving the settings that it overrides.

`BaseModelFile` exists only while a config is converted to an experiment, and needs the model's path and the config.
The experiment then holds a `mdating.training.base_model.PretrainedBase`, which knows neither, and does the transfer
learning. A view is a named feature extractor; the script network is the neural network of the view `script`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import torch

from mdating.errors import MdatingError
from mdating.features.view import View
from mdating.inference.model import Model
from mdating.inference.model_file import SHIPPED_MODEL_PATH, load_model
from mdating.ink.preprocessing import PreprocessingConfig
from mdating.models.estimators.ordinal import OrdinalEstimator
from mdating.training.fold_networks import SCRIPT_VIEW_NAME


@dataclass(frozen=True)
class BaseModelFile:
    """The pretrained model for transfer learning, and how much of it a run reuses.

    Attributes:
        path: The model file, or its run directory.
        model: The model that was loaded from `path`.
        reuses_estimator: Whether the run fine-tunes the model's estimator. If not, it reuses only the script network.
    """

    path: Path
    model: Model
    reuses_estimator: bool

    @classmethod
    def from_setting(
        cls, source: Literal["latin"] | Path, *, device: torch.device, view_names: Sequence[str], can_fine_tune: bool
    ) -> Self:
        """Load a base model, and determine what a run can reuse of it.

        Args:
            source: The value of `base`: `latin` for the shipped model, a model file, or a run directory.
            device: The device to load the model on.
            view_names: The names of the run's views.
            can_fine_tune: Whether the run uses the ordinal estimator and trains no network.

        Returns:
            The base model.

        Raises:
            MdatingError: If the file cannot be loaded, or the run can reuse neither its estimator nor its network.
        """
        path = SHIPPED_MODEL_PATH if source == "latin" else source
        model = load_model(path, device=str(device))
        base_estimator = model.calibrated_pipeline.pipeline.estimator
        base_view_names = list(model.feature_pipeline.views)
        reuses_estimator = can_fine_tune and isinstance(base_estimator, OrdinalEstimator)
        reuses_network = SCRIPT_VIEW_NAME in view_names and SCRIPT_VIEW_NAME in base_view_names
        if not (reuses_estimator or reuses_network):
            raise MdatingError(
                f"base={source} is incompatible with this run. Fine-tuning requires estimator=ordinal in both the "
                f"run and the base model, and no network training; the base model has estimator={base_estimator.kind}. "
                f"Reusing only its network requires the view {SCRIPT_VIEW_NAME} in both; the run has "
                f"views=[{','.join(view_names)}], and the base model has views=[{','.join(base_view_names)}]."
            )
        return cls(path, model, reuses_estimator)

    def get_view_overrides(self, configured_views: Mapping[str, View]) -> dict[str, View]:
        """Select the views of the base model that replace configured ones.

        A configured view with equal settings is kept, because it may hold the path of a local file. The exception
        is a view with embedded weights: settings omit the weights, so equal settings do not imply equal features.

        Args:
            configured_views: The views of the run's config, by name.

        Returns:
            The replacements, by name. Unless `reuses_estimator` is set, only the script view is replaced.
        """
        base_views = self.model.feature_pipeline.views
        if not self.reuses_estimator:
            script_weights = base_views[SCRIPT_VIEW_NAME].export_weights()
            if script_weights is None:  # The base model's view of this name is of a kind that embeds no network.
                return {}
            return {SCRIPT_VIEW_NAME: configured_views[SCRIPT_VIEW_NAME].clone_with_weights(script_weights)}

        overrides = {}
        for name, view in base_views.items():
            has_equal_settings = name in configured_views and view.to_dict() == configured_views[name].to_dict()
            has_embedded_weights = bool(view.export_weights())
            if has_embedded_weights or not has_equal_settings:
                overrides[name] = view
        return overrides

    def describe_overrides(self, view_names: Sequence[str], preprocessing: PreprocessingConfig) -> list[str]:
        """Describe the settings of a run that the base model overrides.

        Args:
            view_names: The names of the views in the run's config.
            preprocessing: The preprocessing of the run's config.

        Returns:
            A list with one note for the report, or an empty list if no setting is overridden.
        """
        if not self.reuses_estimator:
            return [
                "Only the base model's script network is reused. Fine-tuning its estimator requires "
                "estimator=ordinal in both the run and the base model, and no network training."
            ]

        base_pipeline = self.model.feature_pipeline
        preprocessing = preprocessing.clone(int8=False)  # Model files do not store this setting.
        overridden_settings = []
        for name, base_value in base_pipeline.preprocessing:
            if base_value == getattr(preprocessing, name):
                continue
            if isinstance(base_value, Path):
                overridden_settings.append(f"ink.{name} (the base model's file)")
            else:
                overridden_settings.append(f"ink.{name}={base_value}")
        if set(view_names) != set(base_pipeline.views):
            overridden_settings.append(f"views=[{','.join(base_pipeline.views)}]")
        if not overridden_settings:
            return []
        return [f"The base model overrides these preprocessing and feature settings: {', '.join(overridden_settings)}."]
