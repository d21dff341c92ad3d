"""The public functions `mdating.load` and `mdating.pool`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from mdating.inference.model import Model
from mdating.inference.model_file import load_model
from mdating.inference.results import Dating
from mdating.inference.volumes.pooling import Volume, pool_pages


def load(
    path: str | PathLike[str] | None = None,
    device: str = "auto",
    resnet_weights: str | PathLike[str] | None = None,
    vectors: str | PathLike[str] | None = None,
) -> Model:
    """Load a dating model.

    Args:
        path: A model file that `mdating.train` wrote, or its run directory. The default is the shipped
            Latin-script model.
        device: `cpu`, `cuda`, `cuda:N`, or `auto` for CUDA when it is available.
        resnet_weights: For a model that uses ResNet-18, a directory with its `model.safetensors`. By default, the
            weights are downloaded from Hugging Face.
        vectors: For a model that was trained on precomputed vectors, the `.npz` file of the pages to be dated.

    Returns:
        The model, on `device`.

    Raises:
        MdatingError: If the file is missing, corrupt or of a newer format, or the device is not available.
    """
    return load_model(
        _expand_path(path),
        device=device,
        resnet_weights=_expand_path(resnet_weights),
        vectors=_expand_path(vectors),
    )


def pool(pages: Sequence[Dating], name: str = "manuscript") -> Volume:
    """Combine the dates of a volume's pages, and divide it into units where the hand or the date changes.

    Args:
        pages: The results of `Model.predict`, in the order of the volume.
        name: The name of the volume, which becomes the `file` of its date.

    Returns:
        The volume, with its date, its units, and the pages that disagree with their unit.
    """
    return pool_pages(pages, name=name)


def _expand_path(path: str | PathLike[str] | None) -> Path | None:
    return None if path is None else Path(path).expanduser()
