"""The model that a workbench currently uses for predictions."""

from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError

from mdating.errors import MdatingError
from mdating.inference.model import Model
from mdating.inference.model_file import SHIPPED_MODEL_PATH, load_model
from mdating.io.paths import compute_file_sha256, resolve_weights_file
from mdating.io.safetensors_reader import read_safetensors
from mdating.report.predictions.references import find_training_directory
from mdating.workbench.repositories.settings import RecentModel, SettingsRepository

_MODEL_FILE_ADVICE = "Choose the file model.safetensors that training wrote, or the folder of that run."


@dataclass(frozen=True, eq=False, kw_only=True)
class ActiveModel:
    """A loaded model and its origin. Instances are compared by identity, to detect that the selection has changed.

    Attributes:
        model: The loaded model, on the workbench's device.
        path: The absolute path of its file or run directory, or None for the shipped model.
        checksum: The SHA-256 of its file, under which its predictions are stored.
        corpus_directory: The directory of its training pages, or None if that is unknown.
    """

    model: Model
    path: Path | None
    checksum: str
    corpus_directory: Path | None


def activate_model(
    path: Path | None, settings: SettingsRepository, *, device: str, display_name: str = ""
) -> ActiveModel:
    """Load a model, and record it as the default for the next start.

    Args:
        path: A model file or a run directory, or None for the shipped model.
        settings: The settings of the workbench. They are unchanged if loading fails.
        device: The name of the device to load the model on, such as "auto" or "cuda:0".
        display_name: The name by which the user knows an uploaded file, or "" to use `path`.

    Returns:
        The model. Its corpus directory is the one that the user named, or else the one that its run recorded.

    Raises:
        MdatingError: If the model cannot be loaded.
    """
    if path is not None:
        path = path.expanduser().absolute()
    model = _load_model(path, device=device, display_name=display_name)
    checksum = compute_file_sha256(resolve_weights_file(path or SHIPPED_MODEL_PATH))
    settings.set_model(path=path, checksum=checksum)
    if path is not None:
        settings.add_recent_model(RecentModel(model.card.name, path, checksum, display_name))
    corpus_directory = settings.get_corpus_directory(checksum) or find_training_directory(path)
    return ActiveModel(model=model, path=path, checksum=checksum, corpus_directory=corpus_directory)


def _load_model(path: Path | None, *, device: str, display_name: str) -> Model:
    """Call `load_model`, and describe a wrong file without the details of the file format."""
    try:
        return load_model(path, device=device)
    except MdatingError as error:
        if path is None:
            raise
        name = display_name or path.name
        weights_path = resolve_weights_file(path)
        if path.is_dir() and not weights_path.exists():
            raise MdatingError(f"The folder {name} holds no model. {_MODEL_FILE_ADVICE}") from error
        if weights_path.is_file() and _is_format_error(error, weights_path):
            message = f"{name} is not a model file of mdating, or is damaged. {_MODEL_FILE_ADVICE}"
            raise MdatingError(message) from error
        raise MdatingError(str(error).replace(str(path), display_name or str(path))) from error


def _is_format_error(error: MdatingError, weights_path: Path) -> bool:
    """Test whether `load_model` failed because the file is corrupt, or holds tensors that are not a dating model."""
    if isinstance(error.__cause__, SafetensorError | KeyError | TypeError | ValueError):
        return True
    return error.__cause__ is None and "sha256" not in read_safetensors(weights_path)[0]
