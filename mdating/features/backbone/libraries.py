"""Loading a backbone and its preprocessing with timm or transformers.

Only the code of those two libraries runs. Code that is distributed with a model is never downloaded or imported.
"""

import io
import json
import tempfile
import zipfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mdating.errors import MdatingError
from mdating.features.backbone.archive import ARCHIVE_MEMBER_NAMES, CONFIG_FILE_NAME, is_timm_config
from mdating.runtime.optional_dependencies import require_extra

#: A function from uint8 grey images of shape (B, 1, H, W) to embeddings of shape (B, D).
type ImageEncoder = Callable[[Tensor], Tensor]

#: The suffixes of the configuration keys by which transformers would fetch code: custom classes, or Hub kernels.
_REMOTE_CODE_KEY_SUFFIXES = ("auto_map", "implementation", "implementation_internal", "quantization_config")

_TRIAL_INPUT_SHAPE = (1, 1, 64, 64)
_MAX_CAUSE_LENGTH = 300


def load_encoder(archive: bytes, *, name: str, device: torch.device) -> ImageEncoder:
    """Load the backbone in an archive, and check that it can encode an image.

    Args:
        archive: The result of `create_archive`.
        name: The name of the backbone, for error messages.
        device: The device on which to run the network.

    Returns:
        A function that applies the backbone's own preprocessing, and then the network.

    Raises:
        MdatingError: If the library is not installed, or cannot load or run the backbone.
    """
    with tempfile.TemporaryDirectory(prefix="mdating-", ignore_cleanup_errors=True) as directory_name:
        directory = Path(directory_name)
        try:
            _extract_archive(archive, directory)
            return _load_from_directory(directory, device)
        except MdatingError, torch.OutOfMemoryError:
            raise
        except Exception as error:  # Each architecture raises its own types of error.
            message = str(error).replace(directory_name, name)
            single_line_message = " ".join(message.split())
            cause = single_line_message[:_MAX_CAUSE_LENGTH].rstrip(".")
            raise MdatingError(f"Cannot use the backbone {name}: {cause}.") from error


def _extract_archive(archive: bytes, directory: Path) -> None:
    """Extract the known members of `archive`, without the settings that refer to remote code."""
    with zipfile.ZipFile(io.BytesIO(archive)) as zip_file:
        zip_file.extractall(directory, set(ARCHIVE_MEMBER_NAMES).intersection(zip_file.namelist()))
    for path in directory.glob("*.json"):
        config = json.loads(path.read_bytes(), object_hook=_remove_remote_code_keys)
        path.write_text(json.dumps(config))


def _remove_remote_code_keys(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if not key.endswith(_REMOTE_CODE_KEY_SUFFIXES)}


def _load_from_directory(directory: Path, device: torch.device) -> ImageEncoder:
    config = json.loads((directory / CONFIG_FILE_NAME).read_bytes())
    # Both libraries first initialize the layers at random, which must not advance the caller's generator.
    with torch.device("cpu"), torch.random.fork_rng([]):
        if is_timm_config(config):
            encode_images = _load_timm_encoder(directory, device)
        else:
            encode_images = _load_transformers_encoder(directory, config.get("model_type"), device)
        encode_images(torch.zeros(_TRIAL_INPUT_SHAPE, dtype=torch.uint8, device=device))
    return encode_images


def _load_timm_encoder(directory: Path, device: torch.device) -> ImageEncoder:
    with require_extra("timm", purpose="This backbone"):
        import timm

    network = timm.create_model(f"local-dir:{directory}", pretrained=True, num_classes=0).eval().to(device)
    data_config = timm.data.resolve_model_data_config(network)
    transform = timm.data.create_transform(**data_config)
    channel_count = data_config["input_size"][0]

    @torch.no_grad()
    def encode_images(images: Tensor) -> Tensor:
        inputs = images.expand(-1, channel_count, -1, -1) / 255
        inputs = transform(inputs)
        return network(inputs)

    return encode_images


def _load_transformers_encoder(directory: Path, model_type: str | None, device: torch.device) -> ImageEncoder:
    with require_extra("transformers", purpose="This backbone"):
        import transformers

    if model_type not in transformers.CONFIG_MAPPING:
        raise ValueError(f"transformers has no model_type {model_type!r}, and a model's custom code is never run")
    load_options = {"trust_remote_code": False, "local_files_only": True}
    processor = transformers.AutoImageProcessor.from_pretrained(directory, **load_options)

    has_decoder = model_type == "vision-encoder-decoder"
    model_class = transformers.VisionEncoderDecoderModel if has_decoder else transformers.AutoModel
    model, loading_info = model_class.from_pretrained(
        directory, dtype=torch.float32, output_loading_info=True, **load_options
    )
    _check_missing_weights(loading_info["missing_keys"])
    # The weights of a classifier include no pooler. The pooler is then random, and must not be used.
    has_trained_pooler = not any("pooler" in key for key in loading_info["missing_keys"])

    # Of a text recognizer such as TrOCR, or of an image-text model such as CLIP, only the image encoder is used.
    network = model.encoder if has_decoder else getattr(model, "vision_model", model)
    network = network.eval().to(device)
    network.config.mask_ratio = 0.0  # A masked autoencoder would otherwise hide most of each image, at random.
    channel_count = getattr(network.config, "num_channels", 3)

    @torch.no_grad()
    def encode_images(images: Tensor) -> Tensor:
        image_list = list(images.expand(-1, channel_count, -1, -1))
        inputs = processor(image_list, return_tensors="pt", input_data_format="channels_first").to(device)
        return _pool_output(network(**inputs), use_pooler=has_trained_pooler)

    return encode_images


def _check_missing_weights(missing_keys: Collection[str]) -> None:
    """Raise `ValueError` if a weight is missing, other than those of the pooler and the decoder."""
    required_keys = [key for key in missing_keys if "pooler" not in key and not key.startswith("decoder")]
    if required_keys:
        raise ValueError(f"the tensor {min(required_keys)} is missing from the weights file")


def _pool_output(output: Any, *, use_pooler: bool) -> Tensor:
    """Reduce the `ModelOutput` of transformers to shape (B, D), by its pooler if possible and otherwise by the mean."""
    pooler_output = output.get("pooler_output")
    if use_pooler and pooler_output is not None:
        return pooler_output.flatten(1)
    hidden_state = output.last_hidden_state
    if hidden_state.ndim == 3:  # Tokens of shape (B, N, D).
        return hidden_state.mean(1)
    return hidden_state.mean((2, 3))  # Feature maps of shape (B, D, H, W).
