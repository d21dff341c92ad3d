"""`mdating augment`: write elastically morphed copies of pages."""

from pathlib import Path

import imagecodecs
import numpy as np
import torch

from mdating.cli.page_processing import (
    exclude_previous_outputs,
    make_overwrite_guard,
    print_skipped_pages,
    track_progress,
)
from mdating.corpus.pages import DecodedImage, compute_pixel_hash, list_pages, make_output_names
from mdating.errors import MdatingError, UnreadablePageError
from mdating.features.extraction.batch_loader import stream_batches
from mdating.features.extraction.result import ExtractionResult
from mdating.ink.augmentation import AugmentationConfig
from mdating.runtime.devices import resolve_device


def run_command(
    *,
    inputs: list[str],
    output_directory: Path,
    copies: int,
    displacement: float,
    radius: float,
    seed: int,
    device: str,
    force: bool,
) -> bool:
    """Write `NAME-morph1.png`, `NAME-morph2.png` and so on for each page.

    Args:
        inputs: Paths of images, PDFs or directories, or IIIF manifests.
        output_directory: The directory for the copies.
        copies: The number of copies of each page.
        displacement: The mean displacement of a pixel, in pixels.
        radius: The smoothing radius of the displacement field, in pixels.
        seed: The random seed.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        force: Whether to replace files that are not unmodified outputs of mdating.

    Returns:
        Whether every page was readable.

    Raises:
        MdatingError: If an option is invalid, or an output path is unwritable or protected.
    """
    augmentation = AugmentationConfig.from_mapping(
        {"copies": copies, "displacement": displacement, "radius": radius, "seed": seed}
    )
    target_device = resolve_device(device)
    if not augmentation.copies:
        raise MdatingError(f"--copies must be at least 1, got {copies}.")

    pages = exclude_previous_outputs(list_pages(inputs), output_directory, name_pattern="*-morph[0-9]*.png")
    copy_paths_by_page = [_make_copy_paths(output_directory, name, copies) for name in make_output_names(pages)]
    guard = make_overwrite_guard(inputs, pages, other_paths=[], force=force)
    guard.check_paths(path for copy_paths in copy_paths_by_page for path in copy_paths)

    def write_copies(page_index: int) -> ExtractionResult:
        page = pages[page_index]
        try:
            image = page.read(colour=True)
        except UnreadablePageError as error:
            return ExtractionResult(page, status="unreadable", reason=str(error))
        pixels = _to_tensor(image, target_device)
        pixel_hash = compute_pixel_hash(image)
        for copy_index, path in enumerate(copy_paths_by_page[page_index]):
            morphed = augmentation.distort_page(pixels, copy_index=copy_index, pixel_hash=pixel_hash)
            guard.write_png(path, _encode_png(morphed))
        return ExtractionResult(page)

    # Decoding and PNG compression dominate the time, so whole pages go to CPU threads even if morphing runs on a GPU.
    result_stream = stream_batches(
        range(len(pages)), load=write_copies, compute=list, get_shape=lambda _: (), device=torch.device("cpu")
    )
    results = list(track_progress(result_stream, len(pages)))
    print_skipped_pages(results)
    return all(result.status != "unreadable" for result in results)


def _make_copy_paths(output_directory: Path, page_name: str, copy_count: int) -> list[Path]:
    return [output_directory / f"{page_name}-morph{copy_number}.png" for copy_number in range(1, copy_count + 1)]


def _to_tensor(image: DecodedImage, device: torch.device) -> torch.Tensor:
    """Convert an image to uint8 of shape `(1, C, H, W)`, with one channel if it has no colour and three otherwise."""
    pixels = np.asarray(image.colour)
    is_grey = (pixels[..., 1:] == pixels[..., :1]).all()
    if is_grey:
        pixels = image.grey[..., None]
    channels_last = torch.from_numpy(pixels).to(device)
    return channels_last.permute(2, 0, 1)[None]


def _encode_png(image: torch.Tensor) -> bytes:
    """Encode a uint8 `(1, C, H, W)` image. A fixed row filter is three times faster than Pillow's adaptive one."""
    channels_last = image[0].permute(1, 2, 0).squeeze(2)  # `(H, W)` for one channel.
    pixels = channels_last.contiguous().cpu().numpy()
    return bytes(imagecodecs.png_encode(pixels, level=1, filter=imagecodecs.PNG.FILTER.UP))
