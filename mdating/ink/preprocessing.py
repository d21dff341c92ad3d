"""Preprocessing: from a decoded image to the upright, rescaled text and ink mask that features read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from mdating.config.settings import Settings, UserPath
from mdating.corpus.pages import DecodedImage, Page
from mdating.errors import MdatingError
from mdating.ink.background import normalize_background
from mdating.ink.binet.inference import binarize_pages_with_binet
from mdating.ink.binet.weights import BINET_WEIGHTS_PATH
from mdating.ink.enhancement import enhance_writing
from mdating.ink.layout import find_layout, find_layout_task
from mdating.ink.page_analysis.analysis import analyze_page_task
from mdating.ink.page_analysis.line_analysis import DEFAULT_LINE_PITCH, analyze_page_by_lines, estimate_line_pitch
from mdating.ink.page_analysis.result import PageAnalysis, TextCrop, TextSamples
from mdating.ink.page_analysis.script_classifier import classify_script
from mdating.ink.page_transform import FULL_PAGE_BOX, Box, PageTransform
from mdating.ink.resampling import resize_mask
from mdating.ink.thresholds import binarize_pages_with_otsu, binarize_pages_with_sauvola
from mdating.ink.tile_sampling import sample_text_tiles
from mdating.ops.batch_scheduler import BatchedCall, PageTask, batched_property, request_attribute, run_tasks
from mdating.ops.tensor_ops import is_less_than
from mdating.runtime.devices import supports_onednn

_MAX_DECODED_PIXELS = 24_000_000  # Enough for any page that is then rescaled to a fixed line pitch.
_MAX_TEXT_PIXELS = 8_000_000  # Of the rescaled text area.
_LETTER_COUNT_ROW_STRIDE = 3
_TWO_LEVEL_ROW_STRIDE = 101


class PreprocessingConfig(Settings):
    """The `ink` settings: how a page is preprocessed. They are stored in every model.

    Attributes:
        binarizer: The method that makes the ink mask.
        binet_weights: A weights file for BiNet. None means the shipped weights.
        extent: "text" keeps only the text area. "page" keeps the whole page, but still detects blank pages and
            negatives. "raw" skips page analysis, cropping and rescaling.
        line_pitch: The distance between lines after rescaling, in pixels. None keeps the image's scale.
        scale_by: With "lines", the measured line pitch becomes `line_pitch`. With "letters", the letters get the height
            that is typical at `line_pitch`, however widely their lines are spaced.
        enhance: Whether faint writing gets more contrast, and enlarged writing is sharpened, before binarization.
            It has no effect if `extent` is "raw".
        survey: Whether to run the page analysis networks on every page. If false, pages are assumed to be upright, text
            is detected by its evenly spaced lines, and the networks run only where no lines are found. This applies to
            training only: a stored model always runs them. The same pages have no text with either value.
        int8: Whether the shipped BiNet may run in 8-bit integers on an x86 CPU. This applies to training only.
    """

    binarizer: Literal["otsu", "sauvola", "binet"] = "otsu"
    binet_weights: UserPath | None = None
    extent: Literal["text", "page", "raw"] = "raw"
    line_pitch: int | None = Field(default=None, ge=8, le=200)
    scale_by: Literal["lines", "letters"] = "lines"
    enhance: bool = False
    survey: bool = True
    int8: bool = False

    @property
    def max_decoded_pixels(self) -> int | None:
        """The number of pixels to which a larger image may be reduced when it is decoded, or None for no limit."""
        return _MAX_DECODED_PIXELS if self.line_pitch else None

    def read_binet_weights(self) -> bytes:
        """Read BiNet's weights file.

        Returns:
            The content of `binet_weights`, or of the shipped file.

        Raises:
            MdatingError: If the file cannot be read.
        """
        try:
            return (self.binet_weights or BINET_WEIGHTS_PATH).read_bytes()
        except OSError as error:
            raise MdatingError(f"Cannot read the binarizer weights {error.filename}: {error.strerror}.") from error

    def uses_int8(self, device: torch.device) -> bool:
        """Return whether binarization runs in 8-bit integers.

        Args:
            device: The device that holds the pages.

        Returns:
            True if `int8` is set, the binarizer is the shipped BiNet, and `device` is a CPU with oneDNN.
        """
        return self.int8 and self.binarizer == "binet" and not self.binet_weights and supports_onednn(device)

    def binarize_pages(self, grey_pages: Sequence[Tensor]) -> list[Tensor]:
        """Binarize pages with `binarizer`.

        Args:
            grey_pages: uint8 tensors of shape (1, 1, h, w), on one device.

        Returns:
            For each page, a bool tensor of its shape, true on ink.

        Raises:
            MdatingError: If BiNet's weights file is unreadable or corrupt.
        """
        if self.binarizer == "otsu":
            return binarize_pages_with_otsu(grey_pages)
        if self.binarizer == "sauvola":
            return binarize_pages_with_sauvola(grey_pages)
        return binarize_pages_with_binet(
            grey_pages, weights=self.binet_weights, int8=self.uses_int8(grey_pages[0].device)
        )


@dataclass(frozen=True)
class PreprocessedPage:
    """The part of a page that features read: upright, dark on light, and rescaled.

    Its properties are computed on first use. `get_batched_attribute` computes one for many pages together.

    Attributes:
        page: The source page.
        config: The settings that it was preprocessed with.
        grey: uint8 tensor of shape (1, 1, H, W).
        text_area: Bool map of shape (1, 1, h, w) that spans `grey`, true on text. None if it is unknown.
        ink_region: A map of the same kind. Ink outside it is removed from `mask`. None keeps all ink.
        box: The position of `grey` on the upright page.
        precomputed_mask: An ink mask to use instead of binarizing `grey`.
        transform: The transform from the upright page to the source image.
        script_probabilities: The result of `classify_script`. Empty without page analysis.
        text_samples: See `PageAnalysis.text_samples`.
        known_line_pitch: The value of `line_pitch`, if it needs no measuring.
        zoom: The factor by which the source image was rescaled to `grey`.
        source_text_size: The `PageAnalysis.text_size`, in pixels of the source image. It is infinite if it is unknown.
    """

    page: Page
    config: PreprocessingConfig
    grey: Tensor
    _: KW_ONLY
    text_area: Tensor | None = None
    ink_region: Tensor | None = None
    box: Box = FULL_PAGE_BOX
    precomputed_mask: Tensor | None = None
    transform: PageTransform = field(default_factory=PageTransform)
    script_probabilities: Mapping[str, float] = field(default_factory=dict)
    text_samples: TextSamples | None = None
    known_line_pitch: float | None = None
    zoom: float = 1
    source_text_size: float = math.inf

    @batched_property
    def line_pitch(self) -> PageTask[float]:
        """The distance between lines in `grey`, or the distance that is typical for its letters, in pixels."""
        if self.known_line_pitch:
            return self.known_line_pitch
        layout = yield from find_layout_task(self.grey)
        return layout.pitch if layout else DEFAULT_LINE_PITCH

    @cached_property
    def augmented_grey(self) -> Tensor:
        """The grey pixels that features read: `grey` itself, or its distortion in an augmented copy."""
        return self.grey

    @batched_property
    def mask(self) -> PageTask[Tensor]:
        """The ink mask, a bool tensor of shape (1, 1, H, W)."""
        return self._compute_mask()

    @batched_property
    def letter_count_tensor(self) -> PageTask[Tensor]:
        """The approximate number of letters as a float64 scalar tensor, from the strokes that rows of pixels cross."""
        mask = yield request_attribute(self, "mask")
        line_pitch = yield request_attribute(self, "line_pitch")
        rows = mask[..., ::_LETTER_COUNT_ROW_STRIDE, :]
        is_stroke_start = rows[..., 1:] > rows[..., :-1]
        crossing_count = is_stroke_start.count_nonzero()
        return crossing_count.double() * (_LETTER_COUNT_ROW_STRIDE / line_pitch)

    @cached_property
    def letter_count(self) -> float:
        """The value of `letter_count_tensor`. Reading it synchronizes with a GPU."""
        return float(self.letter_count_tensor)

    def crop_rectangle(self, rows: slice, columns: slice) -> PreprocessedPage:
        """Crop a rectangle, which shares this page's ink mask.

        Args:
            rows: The rows of `grey` to keep.
            columns: The columns of `grey` to keep.

        Returns:
            The rectangle, as a page without a `text_area`. Its `box` is still that of this page.
        """
        return replace(
            self,
            grey=self.grey[..., rows, columns],
            text_area=None,
            ink_region=None,
            precomputed_mask=self.mask[..., rows, columns],
        )

    def extract_tiles(self, tile_count: int, tile_size: int) -> Tensor:
        """Extract square tiles of `augmented_grey`, spread over the text, with normalized brightness and contrast.

        Args:
            tile_count: Number of tiles.
            tile_size: Width and height of a tile, in pixels.

        Returns:
            A uint8 tensor of shape (tile_count, 1, tile_size, tile_size).
        """
        text_area = self.text_area
        if text_area is None:
            layout = find_layout(self.augmented_grey)
            if layout is not None:
                text_area = layout.area[None, None]
        return sample_text_tiles(self.augmented_grey, text_area, tile_count=tile_count, tile_size=tile_size)

    def _compute_mask(self) -> PageTask[Tensor]:
        mask = self.precomputed_mask
        if mask is None:
            grey = yield request_attribute(self, "augmented_grey")
            if self.config.enhance and self.text_area is not None and self.config.extent != "raw":
                grey = enhance_writing(grey, self.text_area, zoom=self.zoom)
            mask = yield BatchedCall(self.config.binarize_pages, grey)
        return self._restrict_to_ink_region(mask)

    def _restrict_to_ink_region(self, mask: Tensor) -> Tensor:
        if self.ink_region is None:
            return mask
        return mask & resize_mask(self.ink_region, mask.shape[-2:])


class _UploadedPage(NamedTuple):
    """A decoded page on its device."""

    page: Page
    grey: Tensor  # uint8 (1, 1, H, W).
    region_mask: Tensor | None  # bool (1, 1, H, W): the text regions of its ALTO or PAGE file.


def preprocess_page(
    page: Page, image: DecodedImage, config: PreprocessingConfig, *, device: torch.device
) -> PreprocessedPage | None:
    """Preprocess one page.

    Args:
        page: The source page, which supplies the orientation if that is known.
        image: Its decoded pixels.
        config: The preprocessing settings.
        device: Device of the computation and of the result.

    Returns:
        The preprocessed page, or None if it has no text.
    """
    return preprocess_pages([page], [image], config, device=device)[0]


def preprocess_pages(
    pages: Sequence[Page], images: Sequence[DecodedImage], config: PreprocessingConfig, *, device: torch.device
) -> list[PreprocessedPage | None]:
    """Preprocess several pages, sharing tensor operations among them.

    Args:
        pages: The source pages, which supply their orientations if those are known.
        images: The decoded pixels of each page.
        config: The preprocessing settings.
        device: Device of the computation and of the results.

    Returns:
        For each page, the preprocessed page, or None if it has no text.
    """
    uploads = []
    for page, image in zip(pages, images, strict=True):
        region_mask = None if image.text_mask is None else _upload_array(image.text_mask, device)
        uploads.append(_UploadedPage(page, _upload_array(image.grey, device), region_mask))
    if config.extent == "raw":
        return run_tasks(_wrap_raw_page(upload, config) for upload in uploads)

    analyses: Sequence[PageAnalysis | None] = [None] * len(pages)
    if config.survey:
        analyses = run_tasks(
            analyze_page_task(upload.grey, region_mask=image.text_mask, orientation=upload.page.orientation)
            for upload, image in zip(uploads, images, strict=True)
        )
    results = run_tasks(
        _rectify_page(upload, analysis, config) for upload, analysis in zip(uploads, analyses, strict=True)
    )
    if config.survey:
        return results

    # A stored model dates a page if either the networks or line detection find text, so training must keep it too.
    network_config = config.clone(survey=True)
    return [
        result or preprocess_page(page, image, network_config, device=device)
        for result, page, image in zip(results, pages, images, strict=True)
    ]


def _upload_array(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.from_numpy(array).to(device, non_blocking=True)[None, None]


def _wrap_raw_page(upload: _UploadedPage, config: PreprocessingConfig) -> PageTask[PreprocessedPage]:
    mask = yield from _extract_two_level_mask(upload.grey)
    return PreprocessedPage(
        upload.page,
        config,
        upload.grey,
        text_area=upload.region_mask,
        ink_region=upload.region_mask,
        precomputed_mask=mask,
    )


def _extract_two_level_mask(grey: Tensor) -> PageTask[Tensor | None]:
    """Return the dark pixels of an image that is already binarized, or None if it has over 2 grey levels."""
    # A few rows are enough to reject nearly every photograph.
    for pixels in (grey[..., ::_TWO_LEVEL_ROW_STRIDE, :], grey):
        dark_level, light_level = pixels.aminmax()
        max_distance_from_levels = yield torch.minimum(pixels - dark_level, light_level - pixels).max()
        if max_distance_from_levels > 0:
            return None
    # A uniform image is all ink if it is darker than middle grey.
    threshold = torch.where(dark_level == light_level, 128, light_level)
    return is_less_than(grey, threshold)


def _rectify_page(
    upload: _UploadedPage, network_analysis: PageAnalysis | None, config: PreprocessingConfig
) -> PageTask[PreprocessedPage | None]:
    """Crop, rectify and rescale a page. Without a `network_analysis`, its text is detected by its lines."""
    page, grey, region_mask = upload
    scale_by_letters = config.scale_by == "letters"
    analysis = network_analysis
    if analysis is None:
        analysis = yield from analyze_page_by_lines(
            grey, region_mask=region_mask, orientation=page.orientation, scale_by_letters=scale_by_letters
        )
    if analysis is None:
        return None

    source_pitch = analysis.text_size
    if network_analysis is not None and not scale_by_letters:
        source_pitch = yield from estimate_line_pitch(grey, analysis)
    zoom = (config.line_pitch or source_pitch) / source_pitch
    text_area, box = _select_extent(grey, analysis, config, zoom=zoom)

    ink_region = text_area if config.extent == "text" else None
    if region_mask is not None:
        in_region = analysis.transform.rectify_image(region_mask.view(torch.uint8) * 255, box=box, zoom=min(1, zoom))
        in_region = in_region > 127
        if ink_region is not None:
            in_region = in_region & resize_mask(ink_region, in_region.shape[-2:])
        ink_region = in_region

    grey = analysis.transform.rectify_image(grey, box=box, zoom=zoom)
    if analysis.is_negative:
        grey = 255 - grey
    if network_analysis is not None:
        grey = yield from normalize_background(grey, text_area)
    script_probabilities = {}
    if config.survey:
        script_probabilities = yield from classify_script(grey, text_area, text_size=analysis.text_size * zoom)

    known_line_pitch: float | None = config.line_pitch
    if known_line_pitch is None and not scale_by_letters:
        known_line_pitch = source_pitch
    return PreprocessedPage(
        page,
        config,
        grey,
        text_area=text_area,
        ink_region=ink_region,
        box=box,
        transform=analysis.transform,
        script_probabilities=script_probabilities,
        text_samples=analysis.text_samples,
        known_line_pitch=known_line_pitch,
        zoom=zoom,
        source_text_size=analysis.text_size,
    )


def _select_extent(grey: Tensor, analysis: PageAnalysis, config: PreprocessingConfig, *, zoom: float) -> TextCrop:
    """Select the part of the upright page that `config.extent` keeps."""
    if config.extent == "page":
        return TextCrop(_upload_array(analysis.text_area, grey.device), FULL_PAGE_BOX)
    max_cell_count = math.inf
    if config.line_pitch:
        zoomed_pixel_count = analysis.transform.compute_page_size(grey).prod() * zoom**2
        pixels_per_cell = zoomed_pixel_count / analysis.text_area.size
        max_cell_count = _MAX_TEXT_PIXELS / pixels_per_cell
    return analysis.crop_text_area(device=grey.device, max_cell_count=max_cell_count)
