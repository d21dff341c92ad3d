"""Reading and writing model files.

A model file is in the safetensors format. Its metadata has three entries: `format_version`, a JSON description of the
model under `mdating`, and a `sha256` checksum of that description and the tensors. The keys of the description and
the names of the tensors are in users' files, and must never change.

A *view* is a feature extractor. Loading runs no pickle. The `kind` of each view and estimator is looked up among the
classes of mdating and of installed plugins, and is never imported as a module path.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError

from mdating.corpus.copies.serialization import SIGNATURES_TENSOR_KEY, read_signatures, serialize_signatures
from mdating.errors import MdatingError
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.precomputed.view import PrecomputedVectorView
from mdating.features.resnet import configure_resnet_weights
from mdating.features.script.view import SHIPPED_MODEL_PATH
from mdating.features.view import View
from mdating.inference.base_fallback import BaseFallback
from mdating.inference.calibrated_pipeline import CalibratedPipeline
from mdating.inference.calibration import Calibration
from mdating.inference.model import Model
from mdating.inference.model_card import ModelCard
from mdating.inference.results import ReferencePage
from mdating.ink.binet.weights import BINET_WEIGHTS_PATH
from mdating.ink.preprocessing import PreprocessingConfig
from mdating.io.atomic_write import write_bytes
from mdating.io.paths import get_default_cache_directory, resolve_weights_file, resolve_writable_cache
from mdating.io.redaction import redact_nested
from mdating.io.safetensors_reader import read_safetensors
from mdating.models.estimator import Estimator, State, add_key_prefix, select_by_prefix
from mdating.models.pipeline import Pipeline
from mdating.models.sotm import SotmConfig
from mdating.models.year_grid import YearGrid
from mdating.runtime.default_precision import with_default_precision
from mdating.runtime.devices import resolve_device

__all__ = ["FORMAT_VERSION", "SHIPPED_MODEL_PATH", "compute_model_checksum", "load_model", "save_model"]

FORMAT_VERSION = 3

# The attributes of `ReferencePage`, in the order in which a file stores their values. A file may omit the last ones.
_REFERENCE_ATTRIBUTES = (
    "manuscript",
    "file",
    "page",
    "not_before",
    "not_after",
    "pixel_hash",
    "shelfmark",
    "holder",
    "link",
)
# BiNet's weights are stored as a tensor, not as a path. `survey` (whether page analysis runs) and `int8` apply only
# to training, so a loaded model uses their defaults.
_UNSTORED_PREPROCESSING_FIELDS = {"binet_weights", "survey", "int8"}

# The parsed JSON under the metadata key `mdating`.
type _Description = dict[str, Any]
# Package names, by entry point group and then by kind.
type _PluginPackages = dict[str, dict[str, str]]


def save_model(model: Model, path: Path) -> None:
    """Write a model atomically to one file, including the weights of its binarizer and of its views' networks.

    Args:
        model: The model to save.
        path: The file to create or replace.

    Raises:
        MdatingError: If the file cannot be written.
    """
    tensors = _collect_tensors(model)
    description_json = json.dumps(_describe_model(model))
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "mdating": description_json,
        "sha256": compute_model_checksum(description_json, tensors),
    }
    write_bytes(path, safetensors.torch.save(tensors, metadata))


@with_default_precision
def load_model(
    path: Path | None = None,
    *,
    device: str = "auto",
    resnet_weights: Path | None = None,
    vectors: Path | None = None,
) -> Model:
    """Load a model file of this or any earlier format version.

    Args:
        path: A model file, or a run directory that contains one. The default is the shipped Latin-script model.
        device: `auto`, `cpu`, `cuda` or `cuda:N`. It need not be the device on which the model was trained.
        resnet_weights: A directory with the weights of ResNet-18, instead of a download, for a model that uses it.
        vectors: An `.npz` file with the vectors of the pages to date, for a model trained on precomputed vectors.

    Returns:
        The model, with its tensors on `device`.

    Raises:
        MdatingError: If the file is missing, unreadable, corrupt or of a later format version, if it needs a plugin
            that is not installed, if `device` is unavailable, or if `vectors` is given for a model that uses none.
    """
    path = resolve_weights_file(path or SHIPPED_MODEL_PATH)
    target_device = resolve_device(device)
    if not path.is_file():
        raise MdatingError(f"There is no model file {path}.")
    try:
        description, tensors = _read_model_file(path)
        _check_plugins_installed(description.get("packages", {}), path)
        if vectors and not _has_precomputed_view(description):
            raise MdatingError(f"{path} was not trained on precomputed vectors, so it cannot use vectors={vectors}.")
        feature_pipeline = FeaturePipeline(
            _build_preprocessing(description, tensors),
            _build_views(description, tensors, resnet_weights=resnet_weights, vectors=vectors),
            target_device,
        )
        calibrated_pipeline = _build_calibrated_pipeline(description, tensors, device=target_device)
        card = ModelCard.from_dict(redact_nested(description["card"]))
        return Model(feature_pipeline, calibrated_pipeline, card, read_signatures(tensors))
    except OSError as error:
        raise MdatingError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise MdatingError(f"{path} is corrupt, or is not a model file ({error}).") from error


def compute_model_checksum(description_json: str, tensors: State) -> str:
    """Compute the checksum that a model file stores under `sha256`.

    Args:
        description_json: The text of the metadata entry `mdating`.
        tensors: The file's tensors by name, on the CPU.

    Returns:
        The hexadecimal SHA-256 of the description and of each tensor's name, dtype, shape and bytes.
    """
    hasher = hashlib.sha256(description_json.encode())
    for name, tensor in sorted(tensors.items()):
        hasher.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        hasher.update(tensor.numpy().tobytes())
    return hasher.hexdigest()


def _collect_tensors(model: Model) -> State:
    """Gather the fitted tensors, and as uint8 each weights file and the signatures, as contiguous CPU copies."""
    pipeline = model.calibrated_pipeline.pipeline
    tensors = add_key_prefix("estimator", pipeline.estimator.state)
    tensors |= add_key_prefix("codebooks", pipeline.codebooks)
    tensors |= add_key_prefix("neighbours", model.calibrated_pipeline.neighbour_index)
    fallback = model.calibrated_pipeline.fallback
    if fallback:
        tensors |= add_key_prefix("fallback", fallback.select_unshared_tensors(pipeline.estimator.state))

    view_weights = {}
    for view_name, view in model.feature_pipeline.views.items():
        content = view.export_weights()
        if content:
            view_weights[view_name] = _to_byte_tensor(content)
    tensors |= add_key_prefix("weights", view_weights)
    if model.training_signatures:
        tensors[SIGNATURES_TENSOR_KEY] = _to_byte_tensor(serialize_signatures(model.training_signatures))

    preprocessing = model.feature_pipeline.preprocessing
    if preprocessing.binarizer == "binet":
        tensors["binet"] = _to_byte_tensor(preprocessing.read_binet_weights())
    return {name: tensor.cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()}


def _to_byte_tensor(content: bytes) -> torch.Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


def _describe_model(model: Model) -> _Description:
    preprocessing = model.feature_pipeline.preprocessing
    calibrated_pipeline = model.calibrated_pipeline
    return {
        "preparation": preprocessing.model_dump(mode="json", exclude=_UNSTORED_PREPROCESSING_FIELDS),
        "views": {view_name: view.to_dict() for view_name, view in model.feature_pipeline.views.items()},
        "pipeline": calibrated_pipeline.pipeline.to_dict(),
        "timeline": calibrated_pipeline.year_grid.model_dump(mode="json"),
        "calibration": calibrated_pipeline.calibration.to_dict(),
        "fallback": calibrated_pipeline.fallback.to_dict() if calibrated_pipeline.fallback else None,
        "neighbour_view": calibrated_pipeline.neighbour_view,
        "limit": calibrated_pipeline.novelty_threshold,
        "references": [_serialize_reference(reference) for reference in calibrated_pipeline.references],
        "card": model.card.to_dict(),
        "packages": _find_plugin_packages(model),
    }


def _serialize_reference(reference: ReferencePage) -> list[Any]:
    return [getattr(reference, attribute) for attribute in _REFERENCE_ATTRIBUTES]


def _deserialize_reference(values: list[Any]) -> ReferencePage:
    return ReferencePage(**dict(zip(_REFERENCE_ATTRIBUTES, values, strict=False)))


def _find_plugin_packages(model: Model) -> _PluginPackages:
    """Find the package that provides each of the model's views and estimators that is a plugin."""
    packages: _PluginPackages = {}
    for component in (*model.feature_pipeline.views.values(), model.calibrated_pipeline.pipeline.estimator):
        entry_point = component.get_plugin_entry_points().get(component.kind)
        if entry_point and entry_point.dist:
            packages.setdefault(component.entry_point_group, {})[component.kind] = entry_point.dist.name
    return packages


def _has_precomputed_view(description: _Description) -> bool:
    return any(view["kind"] == PrecomputedVectorView.kind for view in description["views"].values())


def _check_plugins_installed(packages: _PluginPackages, path: Path) -> None:
    for base_class in (View, Estimator):
        for kind, package_name in packages.get(base_class.entry_point_group, {}).items():
            if kind in base_class.get_plugin_entry_points() or kind in base_class.get_registered_classes():
                continue
            component_type = base_class.__name__.lower()
            raise MdatingError(
                f"{path} needs the {component_type} {kind} of the package {package_name}: install that package."
            )


def _read_model_file(path: Path) -> tuple[_Description, State]:
    """Read and verify the description and the tensors, and migrate them to `FORMAT_VERSION`."""
    metadata, tensors = read_safetensors(path)
    if "sha256" not in metadata:
        raise MdatingError(f"{path} is not a dating model written by mdating.train: its metadata has no sha256 entry.")
    format_version = int(metadata["format_version"])
    if format_version > FORMAT_VERSION:
        raise MdatingError(
            f"{path} has format version {format_version}, and this release supports up to {FORMAT_VERSION}: "
            "upgrade mdating to open it."
        )
    if metadata["sha256"] != compute_model_checksum(metadata["mdating"], tensors):
        raise ValueError(f"the stored checksum {metadata['sha256']} does not match the content")

    description = json.loads(metadata["mdating"])
    if format_version == 1:
        description, tensors = _migrate_from_version_1(description, tensors)
    if format_version <= 2:
        _migrate_from_version_2(description)
    return description, tensors


def _migrate_from_version_1(description: _Description, tensors: State) -> tuple[_Description, State]:
    """Rename the keys of format version 1, and add the settings that reproduce its dates."""
    for view in description["views"].values():
        if view["kind"] == "quadhinge":
            view["arc"] = "steps"
    description["calibration"]["kind"] = "smoothing"
    description["neighbour_view"] = description["likeness"]
    description["pipeline"] = description["method"]
    renamed_tensors = {re.sub("^places/", "neighbours/", name): tensor for name, tensor in tensors.items()}
    return description, renamed_tensors


def _migrate_from_version_2(description: _Description) -> None:
    """Record in place that an ordinal estimator was fitted without `invariance`. The other new keys are optional."""
    estimator = description["pipeline"]["estimator"]
    if estimator["kind"] == "ordinal":
        estimator["invariance"] = 0


def _build_preprocessing(description: _Description, tensors: State) -> PreprocessingConfig:
    settings = {**description["preparation"], "binet_weights": _extract_binet_weights(tensors)}
    return PreprocessingConfig.from_mapping(settings)


def _extract_binet_weights(tensors: State) -> Path | None:
    """Write the embedded BiNet weights to the cache. Return None if there are none, or they are the shipped ones."""
    if "binet" not in tensors:
        return None
    content = tensors["binet"].numpy().tobytes()
    if content == BINET_WEIGHTS_PATH.read_bytes():
        return None
    cache_directory = resolve_writable_cache(get_default_cache_directory() / "binet")
    weights_path = cache_directory / f"{hashlib.sha256(content).hexdigest()}.safetensors"
    write_bytes(weights_path, content)
    return weights_path


def _build_views(
    description: _Description, tensors: State, *, resnet_weights: Path | None, vectors: Path | None
) -> Mapping[str, View]:
    views = {}
    for view_name, view_description in description["views"].items():
        view = configure_resnet_weights(View.build(view_description), resnet_weights)
        if isinstance(view, PrecomputedVectorView):
            view = view.clone(file=vectors)
        views[view_name] = view
    for view_name, byte_tensor in select_by_prefix("weights", tensors).items():
        views[view_name] = views[view_name].clone_with_weights(byte_tensor.numpy().tobytes())
    return views


def _build_calibrated_pipeline(
    description: _Description, tensors: State, *, device: torch.device
) -> CalibratedPipeline:
    tensors = {name: tensor.to(device, copy=True) for name, tensor in tensors.items()}
    year_grid = YearGrid.from_mapping(description["timeline"])
    fallback = None
    if description.get("fallback"):
        fallback_state = select_by_prefix("estimator", tensors) | select_by_prefix("fallback", tensors)
        fallback = BaseFallback.from_stored(description["fallback"], fallback_state, year_grid)
    return CalibratedPipeline(
        pipeline=_build_pipeline(description["pipeline"], tensors, year_grid),
        year_grid=year_grid,
        calibration=Calibration.build(description["calibration"]),
        neighbour_view=description["neighbour_view"],
        neighbour_index=select_by_prefix("neighbours", tensors),
        novelty_threshold=float(description["limit"]),
        references=[_deserialize_reference(values) for values in description["references"]],
        fallback=fallback,
    )


def _build_pipeline(pipeline_description: Mapping[str, Any], tensors: State, year_grid: YearGrid) -> Pipeline:
    estimator = Estimator.build(pipeline_description["estimator"])
    codebook_config = None
    if pipeline_description["codebook"]:
        codebook_config = SotmConfig.from_mapping(pipeline_description["codebook"])
    return Pipeline(
        tuple(pipeline_description["views"]),
        estimator.load_state(select_by_prefix("estimator", tensors), year_grid),
        codebook_config=codebook_config,
        use_augmentation=pipeline_description["augmented"],
        codebooks=select_by_prefix("codebooks", tensors),
    )
