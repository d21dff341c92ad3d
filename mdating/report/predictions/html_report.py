"""The self-contained HTML report of predicted dates, which shows the evidence for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps

from mdating import __version__
from mdating.corpus.calendars import to_astronomical_year
from mdating.corpus.pages import DecodedImage, Page
from mdating.inference.explanation import Explanation, OutlierPart
from mdating.inference.model import Model
from mdating.inference.results import Dating, ReferencePage
from mdating.inference.volumes.pooling import Volume
from mdating.report.html import write_html
from mdating.report.image_encoding import make_jpeg_data_url
from mdating.report.predictions.annotations import UserAnnotation
from mdating.report.predictions.distribution_plot import DistributionPlot, build_distribution_plot
from mdating.report.predictions.model_summary import format_century_accuracy, format_model_summary
from mdating.report.predictions.references import load_reference_page
from mdating.report.predictions.statements import format_bounds, format_model_version
from mdating.report.predictions.tables import format_prediction_name
from mdating.report.predictions.thumbnails import get_detected_orientation, orient_image, read_colour_image
from mdating.report.predictions.timeline import VolumeTimeline, build_volume_timeline
from mdating.report.predictions.year_axis import collect_interval_years

#: The number of pages that get a section with images. Later pages only get a row in the table.
MAX_DETAILED_PAGES = 100

# Limits on width times height when a page is decoded.
_MAX_DETAIL_PIXELS = 900_000
_MAX_THUMBNAIL_PIXELS = 16_000
_THUMBNAIL_SIZE = (150, 150)

# With these limits, a report of 250 pages stays under 10 MB for any image content.
_MAX_THUMBNAIL_BYTES = 3_600
_TOTAL_DETAIL_BYTES = 4_000_000  # Divided equally among the detailed pages.

# The relative sizes of the images in one page's section.
_PHOTOGRAPH_WEIGHT = 0.55
_INK_MASK_WEIGHT = 0.45
_REFERENCE_CROP_WEIGHT = 0.08
_REFERENCE_CROPS_PER_PAGE = 4

# The crop of a training page shows a few lines of text. In pixels.
_REFERENCE_CROP_WIDTH = 420
_REFERENCE_CROP_HEIGHT = 130


@dataclass(frozen=True, kw_only=True)
class _PageDetails:
    """The content of one page's section. Images are data URLs, or None if they are unavailable."""

    photograph_url: str | None
    ink_mask_url: str | None
    outlier_parts: Sequence[OutlierPart]
    distribution_plot: DistributionPlot | None
    century_accuracy: str
    reference_crop_urls: dict[ReferencePage, str | None]


@dataclass(frozen=True, kw_only=True)
class _ReportPage:
    """One page or region of the report."""

    name: str
    dating: Dating
    bounds_text: str
    annotation: UserAnnotation
    thumbnail_url: str | None
    is_image_missing: bool  # Whether the page was readable when it was dated, and no longer is.
    details: _PageDetails | None  # None after the first `MAX_DETAILED_PAGES` pages.


class _VolumeSection(NamedTuple):
    """The arguments of the template macro `render_volume`."""

    volume: Volume
    timeline: VolumeTimeline | None
    unit_plots: list[DistributionPlot | None]


class PredictionReport:
    """Accumulates pages as they are dated, and writes them as one HTML file.

    Images are compressed as each page is added, so no decoded page is kept in memory.

    Args:
        model: The model that makes the predictions.
        page_count: The number of pages that will be added. It determines the size limit of each image.
        model_checksum: The SHA-256 of the model's file, in hexadecimal.
        corpus_directory: The model's training corpus. If given, the report shows crops of the nearest training pages.
    """

    def __init__(
        self, model: Model, page_count: int, *, model_checksum: str, corpus_directory: Path | None = None
    ) -> None:
        self._model = model
        self._model_checksum = model_checksum
        self._page_count = page_count
        self._corpus_directory = corpus_directory
        self._pages: list[_ReportPage] = []
        self._reference_crop_urls: dict[ReferencePage, str | None] = {}

    def add_page(
        self, page: Page, dating: Dating, explanation: Explanation | None, *, annotation: UserAnnotation | None = None
    ) -> None:
        """Add the next page.

        Args:
            page: The page or region, which is read again for its images.
            dating: Its prediction.
            explanation: Its ink mask and outlier parts (areas that look earlier or later), or None to omit them.
            annotation: The user's date, note and known bounds for the page.
        """
        annotation = annotation or UserAnnotation()
        is_detailed = len(self._pages) < MAX_DETAILED_PAGES and dating.status != "unreadable"
        max_pixels = _MAX_DETAIL_PIXELS if is_detailed else _MAX_THUMBNAIL_PIXELS
        decoded_image = read_colour_image(page, dating, max_pixels=max_pixels)

        photograph = None
        thumbnail_url = None
        if decoded_image is not None:
            photograph = orient_image(decoded_image, page.orientation or get_detected_orientation(dating))
            thumbnail = ImageOps.contain(photograph, _THUMBNAIL_SIZE)
            thumbnail_url = make_jpeg_data_url(thumbnail, max_bytes=_MAX_THUMBNAIL_BYTES)
            if is_detailed and explanation is not None:
                photograph = _rectify_photograph(decoded_image, explanation)

        details = None
        if is_detailed:
            details = self._build_page_details(dating, photograph, explanation, annotation)
        self._pages.append(
            _ReportPage(
                name=format_prediction_name(dating),
                dating=dating,
                bounds_text=format_bounds(dating),
                annotation=annotation,
                thumbnail_url=thumbnail_url,
                is_image_missing=decoded_image is None and dating.status != "unreadable",
                details=details,
            )
        )

    def write_html(self, path: Path, volumes: Sequence[Volume]) -> None:
        """Write the report.

        Args:
            path: The output file.
            volumes: The pooled volumes, if any. Their `input_indices` refer to the pages in the order of `add_page`.

        Raises:
            MdatingError: If `path` cannot be written.
        """
        hijri = self._model.shows_hijri_years
        # The interval bars of all rows share one axis.
        datings = [dating for page in self._pages for dating in (page.dating, *page.dating.parts)]
        interval_years = collect_interval_years(datings) or [0]
        axis_limits = (min(interval_years), max(interval_years) + 1)

        def compute_axis_percentage(year: int) -> float:
            return np.interp(to_astronomical_year(year), axis_limits, (0, 100))

        write_html(
            path,
            "prediction_report.html",
            card=self._model.card,
            model_version=format_model_version(self._model_checksum),
            mdating_version=__version__,
            model_summary=format_model_summary(self._model),
            hijri=hijri,
            pages=self._pages,
            has_annotations=any(page.annotation.has_date_or_note for page in self._pages),
            table_only_page_count=max(0, len(self._pages) - MAX_DETAILED_PAGES),
            volume_sections=[_build_volume_section(volume, hijri=hijri) for volume in volumes],
            compute_axis_percentage=compute_axis_percentage,
            get_page_name=lambda input_index: self._pages[input_index].name,
            get_thumbnail_url=lambda input_index: self._pages[input_index].thumbnail_url,
            get_page_url=None,
        )

    def _build_page_details(
        self,
        dating: Dating,
        photograph: Image.Image | None,
        explanation: Explanation | None,
        annotation: UserAnnotation,
    ) -> _PageDetails:
        photograph_url = None
        ink_mask_url = None
        if photograph is not None:
            photograph_url = self._embed_image(photograph, weight=_PHOTOGRAPH_WEIGHT)
            if explanation is not None:
                ink_mask = _render_ink_mask(explanation, photograph.size)
                ink_mask_url = self._embed_image(ink_mask, weight=_INK_MASK_WEIGHT)

        century_accuracy = ""
        if dating.status == "ok" and dating.year:
            century_accuracy = format_century_accuracy(self._model, dating.year)

        hijri = self._model.shows_hijri_years
        return _PageDetails(
            photograph_url=photograph_url,
            ink_mask_url=ink_mask_url,
            outlier_parts=explanation.parts if explanation else (),
            distribution_plot=build_distribution_plot(dating, hijri=hijri, annotated_range=annotation.date_range),
            century_accuracy=century_accuracy,
            reference_crop_urls={reference: self._get_reference_crop_url(reference) for reference in dating.nearest},
        )

    def _embed_image(self, image: Image.Image, *, weight: float) -> str:
        """Encode an image of a page's section as a data URL, within its part of that page's size limit."""
        total_weight = _PHOTOGRAPH_WEIGHT + _INK_MASK_WEIGHT
        if self._corpus_directory is not None:
            total_weight += _REFERENCE_CROPS_PER_PAGE * _REFERENCE_CROP_WEIGHT
        detailed_page_count = min(self._page_count, MAX_DETAILED_PAGES)
        max_bytes = int(weight / total_weight * _TOTAL_DETAIL_BYTES / detailed_page_count)
        return make_jpeg_data_url(image, max_bytes=max_bytes)

    def _get_reference_crop_url(self, reference: ReferencePage) -> str | None:
        """Return the crop of a training page, which is rendered only once."""
        if reference not in self._reference_crop_urls:
            self._reference_crop_urls[reference] = self._render_reference_crop(reference)
        return self._reference_crop_urls[reference]

    def _render_reference_crop(self, reference: ReferencePage) -> str | None:
        if self._corpus_directory is None:
            return None
        reference_page = load_reference_page(self._model, self._corpus_directory, reference)
        if reference_page is None:
            return None
        tile = reference_page.extract_tiles(1, _REFERENCE_CROP_WIDTH)[0, 0]
        crop = Image.fromarray(tile[:_REFERENCE_CROP_HEIGHT].cpu().numpy())
        return self._embed_image(ImageOps.autocontrast(crop), weight=_REFERENCE_CROP_WEIGHT)


def _build_volume_section(volume: Volume, *, hijri: bool) -> _VolumeSection:
    unit_plots = [build_distribution_plot(unit.date, hijri=hijri) for unit in volume.units]
    return _VolumeSection(volume, build_volume_timeline(volume, hijri=hijri), unit_plots)


def _rectify_photograph(decoded_image: DecodedImage, explanation: Explanation) -> Image.Image:
    """Apply the geometric correction that preprocessing applied, so that the photograph aligns with the ink mask."""
    pixels = torch.from_numpy(np.asarray(decoded_image.colour))  # (H, W, 3)
    batch = pixels.permute(2, 0, 1)[None]
    rectified = explanation.transform.rectify_image(batch)
    return Image.fromarray(rectified[0].permute(1, 2, 0).numpy())


def _render_ink_mask(explanation: Explanation, page_size: tuple[int, int]) -> Image.Image:
    """Draw the ink in black on a white page of (width, height) pixels, at the position of the text area."""
    page_width, page_height = page_size
    left_fraction, top_fraction, right_fraction, bottom_fraction = explanation.box
    left = round(left_fraction * page_width)
    top = round(top_fraction * page_height)
    mask_width = max(1, round(right_fraction * page_width) - left)
    mask_height = max(1, round(bottom_fraction * page_height) - top)

    mask = Image.fromarray(~explanation.ink).convert("L")
    mask = mask.resize((mask_width, mask_height))
    canvas = Image.new("L", page_size, "white")
    canvas.paste(mask, (left, top))
    return canvas
