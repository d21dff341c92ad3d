"""Each processing stage as a workload that runs on any device, from identical inputs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from benchmarks.corpus_features import CONTOUR_VIEW_NAMES, build_feature_pipeline
from benchmarks.page_sample import PageSample
from mdating.corpus.pages import Page
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.junclets import junclets
from mdating.ink.binet import binet
from mdating.ink.morphing import morph
from mdating.ink.preprocessing import PreprocessedPage, PreprocessingConfig
from mdating.ink.thresholds import otsu, sauvola
from mdating.models.som import compute_quantization_error, train_som
from mdating.sklearn import FusionDater, OrdinalDater, SvmDater

#: The line pitch (the distance between successive text lines) in pixels, to which pages are rescaled.
LINE_PITCH = 40

_SOM_GRID_SIZE = 15
_TRAINING_ROWS_PER_PAGE = 60
_TEST_ROWS_PER_PAGE = 20
_FEATURE_COUNT = 256
_BASE_YEAR = 1200
_CENTURY_COUNT = 5

type Workload = Callable[[], Tensor]


class DeviceStage(NamedTuple):
    """A stage to compare between devices.

    Attributes:
        prepare_workload: Takes a sample on the CPU and the target device, and returns the function to time.
        tolerance: The largest accepted relative L1 difference between the results of two devices.
    """

    prepare_workload: Callable[[PageSample, torch.device], Workload]
    tolerance: float


def _prepare_image_operation(
    operation: Callable[[Tensor], Tensor], sample: PageSample, device: torch.device
) -> Workload:
    batch = torch.from_numpy(np.stack(sample.grey_images))[:, None].to(device)
    return partial(operation, batch)


def _build_preprocessing_pipeline(device: torch.device, *, use_page_analysis: bool) -> FeaturePipeline:
    config = PreprocessingConfig(extent="text", line_pitch=LINE_PITCH, survey=use_page_analysis)
    return FeaturePipeline(config, {}, device)


def _prepare_text_detection(sample: PageSample, device: torch.device, *, use_page_analysis: bool) -> Workload:
    """Prepare the preprocessing of image files, whose result is the geometry of each page's text."""
    pipeline = _build_preprocessing_pipeline(device, use_page_analysis=use_page_analysis)

    def detect_text() -> Tensor:
        return torch.tensor([geometry for _, geometry in pipeline.map_pages(sample.corpus_pages, _list_geometries)])

    return detect_text


def _list_geometries(pages: Sequence[PreprocessedPage]) -> list[list[float]]:
    """List each page's text box, orientation, and shape in thousands of pixels, which is on the scale of the box."""
    return [
        [*page.box, page.transform.rotation, page.transform.mirrored, *np.divide(page.grey.shape, 1000)]
        for page in pages
    ]


@cache
def _preprocess_on_cpu(pages: tuple[Page, ...]) -> list[PreprocessedPage]:
    pipeline = _build_preprocessing_pipeline(torch.device("cpu"), use_page_analysis=False)
    return [page for _, page in pipeline.map_pages(pages, list) if page is not None]


def _move_page(page: PreprocessedPage, device: torch.device) -> PreprocessedPage:
    """Move a page with its ink mask, so that every device describes the same ink."""
    assert page.text_area is not None
    return replace(
        page,
        grey=page.grey.to(device),
        text_area=page.text_area.to(device),
        ink_region=None,
        precomputed_mask=page.mask.to(device),
    )


def _prepare_views(view_names: Sequence[str], sample: PageSample, device: torch.device) -> Workload:
    pipeline = build_feature_pipeline(view_names, device=device)
    pages = [_move_page(page, device) for page in _preprocess_on_cpu(tuple(sample.corpus_pages))]

    def compute_features() -> Tensor:
        features_by_view = pipeline.compute_features(pages)
        return torch.cat([features.flatten(1) for features in features_by_view.values()], dim=1)

    return compute_features


def _prepare_som(sample: PageSample, device: torch.device) -> Workload:
    """Prepare the training of a map. Rounding makes two maps diverge, so the result is the quantization error."""
    points = junclets(sample.to_tensor(sample.ink_masks[0])).descriptors.to(device)
    initial_nodes = points[: _SOM_GRID_SIZE**2].view(_SOM_GRID_SIZE, _SOM_GRID_SIZE, -1)
    return lambda: compute_quantization_error(points, train_som(points, initial_nodes))


def _prepare_dater(
    dater_class: type[SvmDater | FusionDater | OrdinalDater], sample: PageSample, device: torch.device
) -> Workload:
    """Prepare fitting and prediction on random features whose mean depends on the century.

    The result is relative to `_BASE_YEAR`, so that the relative difference is sensitive to errors of a few years.
    """
    training_row_count = _TRAINING_ROWS_PER_PAGE * sample.page_count
    row_count = training_row_count + _TEST_ROWS_PER_PAGE * sample.page_count
    first_years = _BASE_YEAR + 1 + np.arange(row_count) % _CENTURY_COUNT * 100
    date_ranges = np.stack([first_years, first_years + 99], axis=1)
    feature_means = np.sin(first_years[:, None] * np.arange(_FEATURE_COUNT))
    features = np.random.default_rng(0).normal(feature_means, scale=2)
    dater = dater_class(device=str(device))

    def fit_and_predict() -> Tensor:
        dater.fit(features[:training_row_count], date_ranges[:training_row_count])
        return torch.from_numpy(dater.predict(features[training_row_count:]) - _BASE_YEAR)

    return fit_and_predict


DEVICE_STAGES = {
    "Otsu": DeviceStage(partial(_prepare_image_operation, otsu), tolerance=0),
    "Sauvola": DeviceStage(partial(_prepare_image_operation, sauvola), tolerance=1e-3),
    "BiNet": DeviceStage(partial(_prepare_image_operation, binet), tolerance=0.01),
    "Morphing": DeviceStage(partial(_prepare_image_operation, morph), tolerance=1e-3),
    "Layout by lines": DeviceStage(partial(_prepare_text_detection, use_page_analysis=False), tolerance=0.01),
    "Page analysis": DeviceStage(partial(_prepare_text_detection, use_page_analysis=True), tolerance=0.01),
    "Five contour features": DeviceStage(partial(_prepare_views, CONTOUR_VIEW_NAMES), tolerance=1e-4),
    "Junclets": DeviceStage(partial(_prepare_views, ["junclets"]), tolerance=1e-3),
    "Edge-hinge": DeviceStage(partial(_prepare_views, ["edge_hinge"]), tolerance=0.01),
    "Gabor": DeviceStage(partial(_prepare_views, ["gabor"]), tolerance=1e-3),
    "HOG": DeviceStage(partial(_prepare_views, ["hog"]), tolerance=1e-3),
    "ResNet-18": DeviceStage(partial(_prepare_views, ["resnet18"]), tolerance=0.03),
    "Script network": DeviceStage(partial(_prepare_views, ["script"]), tolerance=0.01),
    "SOM": DeviceStage(_prepare_som, tolerance=0.02),
    "SVM": DeviceStage(partial(_prepare_dater, SvmDater), tolerance=0.02),
    "Fusion": DeviceStage(partial(_prepare_dater, FusionDater), tolerance=0.02),
    "Ordinal model": DeviceStage(partial(_prepare_dater, OrdinalDater), tolerance=0.02),
}
