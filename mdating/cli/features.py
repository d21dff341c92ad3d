"""`mdating features`: write the features of pages to a NumPy file."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mdating.cli.page_processing import make_overwrite_guard, print_skipped_pages, track_progress
from mdating.corpus.pages import list_pages
from mdating.errors import MdatingError
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.extraction.result import ExtractionResult
from mdating.features.resnet import configure_resnet_weights
from mdating.features.view import View
from mdating.ink.preprocessing import PreprocessingConfig
from mdating.io.atomic_write import write_atomically
from mdating.runtime.devices import resolve_device


def run_command(
    *,
    inputs: list[str],
    output_path: Path,
    feature_names: str,
    binarizer: str,
    binet_weights: Path | None,
    line_pitch: int | None,
    resnet_weights: Path | None,
    device: str,
    force: bool,
) -> bool:
    """Write one array for each feature, with one row per page, and the arrays `files` and `pages` that name the rows.

    Args:
        inputs: Paths of images, PDFs or directories, or IIIF manifests.
        output_path: The `.npz` file to write.
        feature_names: The kinds of the views to compute, separated by commas.
        binarizer: `binet`, `sauvola` or `otsu`.
        binet_weights: A weights file for BiNet, or None for the shipped weights.
        line_pitch: If given, each page is cropped to its text area, and rescaled to this line pitch in pixels. If
            None, the whole image is used without rescaling.
        resnet_weights: A directory with the weights of ResNet-18, or None to download them if they are needed.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        force: Whether to replace a file that is not an unmodified output of mdating.

    Returns:
        Whether every page was readable, and at least one had features. If none had, no file is written.

    Raises:
        MdatingError: If an option is invalid, or the output path is unwritable or protected.
    """
    if output_path.suffix.lower() != ".npz":
        raise MdatingError(f"--out must end in .npz, got {output_path.name}.")
    view_names = [name.strip() for name in feature_names.split(",")]
    views = {name: configure_resnet_weights(View.build({"kind": name}), resnet_weights) for name in view_names}
    preprocessing = PreprocessingConfig.from_mapping(
        {
            "binarizer": binarizer,
            "binet_weights": binet_weights,
            "extent": "raw" if line_pitch is None else "text",
            "line_pitch": line_pitch,
        }
    )

    pages = list_pages(inputs)
    guard = make_overwrite_guard(inputs, pages, other_paths=[binet_weights, resnet_weights], force=force)
    guard.check_paths([output_path])

    feature_pipeline = FeaturePipeline(
        preprocessing, views, resolve_device(device), count_letters=False, compute_signatures=False
    )
    results = [result for _, result in track_progress(feature_pipeline.extract_features(pages), len(pages))]
    successful_results = [result for result in results if result.status == "ok"]
    if successful_results:
        with guard.track_write(output_path):
            _write_features(output_path, successful_results, view_names=views.keys())
    print_skipped_pages(results)
    return bool(successful_results) and all(result.status != "unreadable" for result in results)


def _write_features(path: Path, results: Sequence[ExtractionResult], *, view_names: Iterable[str]) -> None:
    arrays: dict[str, Any] = {}
    for view_name in view_names:
        # Row 0 of a page's features is the original. Further rows would be augmented copies.
        arrays[view_name] = np.stack([result.features[view_name][0] for result in results])
    file_names = [result.page.file for result in results]
    page_numbers = [result.page.number for result in results]
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as npz_file:
        np.savez(npz_file, **arrays, files=file_names, pages=page_numbers)
