"""The result of page analysis."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mdating.ink.page_transform import Box, PageTransform


class TextCrop(NamedTuple):
    """The part of a page that holds its text.

    Attributes:
        text_area: Bool map of shape (1, 1, h, w) that spans `box`, true on text.
        box: The position of the crop on the upright page.
    """

    text_area: Tensor
    box: Box


class TextSamples(NamedTuple):
    """`N` points of a page at which the coarse pass detected text of any size, not only the main text.

    Attributes:
        points: Float array of shape (N, 2): x and y on the upright page, from 0 to 1.
        weights: Float array of shape (N,), proportional to the area of handwriting at each point.
        log_text_sizes: Float array of shape (N,): the logarithm of the text size, in pixels of the image.
    """

    points: np.ndarray
    weights: np.ndarray
    log_text_sizes: np.ndarray


@dataclass(frozen=True, kw_only=True)
class PageAnalysis:
    """The geometry of a page's main text.

    Attributes:
        transform: The transform from the upright page to the image.
        text_area: Bool map of shape (h, w) that spans the upright page, true on text.
        text_size: The line pitch that is typical for the page's letters, in pixels of the image.
        is_negative: Whether the text is light on a dark background.
        is_print: Whether the main text seems to be print. False if the page was analyzed without the networks.
        text_samples: The positions and sizes of all text, or None if the page was analyzed without the networks.
    """

    transform: PageTransform
    text_area: np.ndarray
    text_size: float
    is_negative: bool
    is_print: bool = False
    text_samples: TextSamples | None = None

    def crop_text_area(self, *, device: torch.device, max_cell_count: float = math.inf) -> TextCrop:
        """Crop `text_area` to its bounding box.

        Args:
            device: Device of the cropped map.
            max_cell_count: Limit of the crop's area, in cells of `text_area`. A larger bounding box is reduced to the
                band of rows that holds the most text.

        Returns:
            The cropped map and its position.
        """
        height, width = self.text_area.shape
        text_cells = np.argwhere(self.text_area)
        top, left = text_cells.min(0).tolist()
        bottom, right = (text_cells.max(0) + 1).tolist()
        if (bottom - top) * (right - left) > max_cell_count:
            row_count = max(1, int(max_cell_count / (right - left)))
            band_cell_counts = np.convolve(self.text_area.sum(1), np.ones(row_count, int), "valid")
            top = int(band_cell_counts.argmax())
            bottom = top + row_count
        cropped_array = self.text_area[top:bottom, left:right].copy()
        cropped_area = torch.from_numpy(cropped_array).to(device, non_blocking=True)
        box = (left / width, top / height, right / width, bottom / height)
        return TextCrop(cropped_area[None, None], box)
