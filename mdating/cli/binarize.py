"""`mdating binarize`: write the ink masks of pages."""

import io
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from mdating.cli.page_processing import (
    exclude_previous_outputs,
    make_overwrite_guard,
    print_skipped_pages,
    track_progress,
)
from mdating.corpus.pages import list_pages, make_output_names
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.ink.preprocessing import PreprocessedPage, PreprocessingConfig
from mdating.ops.tensor_ops import to_numpy_arrays
from mdating.runtime.devices import resolve_device


def run_command(
    *,
    inputs: list[str],
    output_directory: Path,
    binarizer: str,
    binet_weights: Path | None,
    device: str,
    force: bool,
) -> bool:
    """Write `NAME.png` for each page, with black ink on white.

    Args:
        inputs: Paths of images, PDFs or directories, or IIIF manifests.
        output_directory: The directory for the masks.
        binarizer: `binet`, `sauvola` or `otsu`.
        binet_weights: A weights file for BiNet, or None for the shipped weights.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        force: Whether to replace files that are not unmodified outputs of mdating.

    Returns:
        Whether every page was readable.

    Raises:
        MdatingError: If an option is invalid, or an output path is unwritable or protected.
    """
    pages = exclude_previous_outputs(list_pages(inputs), output_directory, name_pattern="*.png")
    output_paths = [output_directory / f"{name}.png" for name in make_output_names(pages)]
    guard = make_overwrite_guard(inputs, pages, other_paths=[binet_weights], force=force)
    guard.check_paths(output_paths)
    preprocessing = PreprocessingConfig.from_mapping({"binarizer": binarizer, "binet_weights": binet_weights})

    def encode_masks(batch: list[PreprocessedPage]) -> list[bytes]:
        ink_masks = preprocessing.binarize_pages([page.grey for page in batch])
        background_masks = to_numpy_arrays([~ink_mask[0, 0] for ink_mask in ink_masks])
        return [_encode_png(background_mask) for background_mask in background_masks]

    feature_pipeline = FeaturePipeline(preprocessing, {}, resolve_device(device), compute_signatures=False)
    encoded_pages = track_progress(feature_pipeline.map_pages(pages, encode_masks), len(pages))
    results = []
    with closing(encoded_pages):
        for output_path, (result, png_content) in zip(output_paths, encoded_pages, strict=True):
            if png_content is not None:
                guard.write_png(output_path, png_content)
            results.append(result)
    print_skipped_pages(results)
    return all(result.status != "unreadable" for result in results)


def _encode_png(mask: np.ndarray) -> bytes:
    """Encode a bool `(H, W)` mask as a 1-bit PNG, in which true is white."""
    png_file = io.BytesIO()
    Image.fromarray(mask).save(png_file, "PNG", compress_level=1)
    return png_file.getvalue()
