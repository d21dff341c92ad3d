"""A training sample under construction, and its random number generator.

The *text size* is the line pitch that is typical for a page's letter height. A *distractor* is an object that is not
main text, such as a stamp or a ruler.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from mdating.training.networks.page_analysis.labelled_pages import BLANK_LABEL, LabelledPage
from mdating.training.networks.random_sampler import RandomSampler

#: The quantiles of a page's grey levels that stand for its ink and for its background.
INK_AND_BACKGROUND_QUANTILES = (0.02, 0.75)


class TextureSampler(RandomSampler):
    """A random number generator that also samples square textures, as NumPy arrays.

    Args:
        seed: Seed of all numbers and textures.

    Attributes:
        numpy_generator: The generator of arrays.
    """

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.numpy_generator = np.random.default_rng(seed)

    def sample_noise(self, size: int, *, cell_height: float, cell_width: float | None = None) -> np.ndarray:
        """Sample smooth noise, by interpolating a coarse grid of standard normal values.

        Args:
            size: The width and height, in pixels.
            cell_height: The vertical spacing of the grid, in pixels.
            cell_width: Its horizontal spacing. None means `cell_height`.

        Returns:
            A float32 array of shape (size, size), with a standard deviation of about 1.
        """
        row_count = math.ceil(size / max(1, cell_height)) + 1
        column_count = math.ceil(size / max(1, cell_width or cell_height)) + 1
        grid = self.numpy_generator.standard_normal((row_count, column_count), np.float32)
        return np.asarray(Image.fromarray(grid).resize((size, size), Image.Resampling.BICUBIC))

    def sample_fibres(self, size: int, *, text_size: float) -> np.ndarray:
        """Sample horizontal and vertical streaks, like those of papyrus.

        Args:
            size: The width and height, in pixels.
            text_size: The text size in pixels, which scales the streaks.

        Returns:
            A float32 array of shape (size, size), with a mean of about 0.
        """
        thickness = text_size * self.sample_log_uniform(0.05, 0.3)
        length = text_size * self.uniform(1, 6)
        horizontal = self.random() * self.sample_noise(size, cell_height=thickness, cell_width=length)
        vertical = self.random() * self.sample_noise(size, cell_height=length, cell_width=thickness)
        return horizontal + vertical


class LabelledCrop(NamedTuple):
    """A square of a page. Both images are in mode "L", and have the same size.

    Attributes:
        grey: The pixels.
        labels: The label of each pixel.
    """

    grey: Image.Image
    labels: Image.Image


@dataclass(kw_only=True)
class Composition:
    """A square, upright image with its labels, which distractors modify in place.

    Attributes:
        grey: The pixels, in mode "L".
        labels: The label of each pixel, in mode "L".
        text_size: The text size of the main text, in pixels.
        ink_level: The grey level of the main text's ink.
        background_level: The grey level of its background.
    """

    grey: Image.Image
    labels: Image.Image
    text_size: float
    ink_level: int
    background_level: int

    @classmethod
    def from_crop(cls, crop: LabelledCrop, *, text_size: float) -> Composition:
        """Start a composition.

        Args:
            crop: The main text.
            text_size: Its text size, in pixels.

        Returns:
            The composition, which shares the images of `crop`.
        """
        levels = np.quantile(np.asarray(crop.grey)[::3, ::3], INK_AND_BACKGROUND_QUANTILES)
        ink_level, background_level = levels.astype(int).tolist()
        return cls(
            grey=crop.grey,
            labels=crop.labels,
            text_size=text_size,
            ink_level=ink_level,
            background_level=background_level,
        )

    @property
    def size(self) -> int:
        """The width and height, in pixels."""
        return self.grey.width

    def fill_rectangle(self, box: Sequence[float], *, level: int) -> None:
        """Cover a rectangle with one grey level, and label it as blank.

        Args:
            box: Left, top, right and bottom, in pixels.
            level: The grey level.
        """
        ImageDraw.Draw(self.grey).rectangle(box, level)
        ImageDraw.Draw(self.labels).rectangle(box, BLANK_LABEL)

    def fill_ellipse(self, box: Sequence[float], *, level: int) -> None:
        """Cover an ellipse with one grey level, and label it as blank.

        Args:
            box: The ellipse's left, top, right and bottom, in pixels.
            level: The grey level.
        """
        ImageDraw.Draw(self.grey).ellipse(box, level)
        ImageDraw.Draw(self.labels).ellipse(box, BLANK_LABEL)


def crop_labelled_page(
    page: LabelledPage, sampler: TextureSampler, *, size: int, text_size: float, center_on_text: bool = True
) -> LabelledCrop:
    """Crop a random square of a page, and rescale it. Any part beyond the page is one grey level, labelled as blank.

    Args:
        page: The labelled page to crop.
        sampler: The source of random numbers.
        size: The width and height of the result, in pixels.
        text_size: The text size of the result, in pixels.
        center_on_text: Whether the square is centered on text. Otherwise it may be anywhere on the page.

    Returns:
        The pixels and the labels of the square, each of `size` × `size` pixels.
    """
    page_size = np.array(page.grey.size)
    source_length = size * page.text_size / text_size
    center = sampler.choice(page.text_points) if center_on_text else sampler.numpy_generator.random(2)
    top_left = center * page_size - source_length / 2
    if sampler.sample_bernoulli(0.8):
        # Shift the square so that it overlaps the page as much as possible.
        slack = page_size - source_length
        top_left = top_left.clip(np.minimum(0, slack), np.maximum(0, slack))

    # The part of the square that is on the page, as its two corners: on the page, and in the result.
    source_corners = np.array([top_left.clip(0), np.minimum(top_left + source_length, page_size)])
    target_corners = (source_corners - top_left) * size / source_length
    target_top_left, target_bottom_right = target_corners.round().astype(int)
    target_size = tuple(np.maximum(1, target_bottom_right - target_top_left).tolist())
    target_position = tuple(target_top_left.tolist())

    grey_part = page.grey.resize(target_size, Image.Resampling.BICUBIC, tuple(source_corners.flat), reducing_gap=2)
    surface_level = sampler.choice([0, 255, sampler.randrange(256), grey_part.getpixel((0, 0))])
    grey = Image.new("L", (size, size), surface_level)
    grey.paste(grey_part, target_position)

    label_corners = source_corners / page_size * page.labels.size
    labels = Image.new("L", (size, size), BLANK_LABEL)
    label_part = page.labels.resize(target_size, Image.Resampling.NEAREST, tuple(label_corners.flat))
    labels.paste(label_part, target_position)
    return LabelledCrop(grey, labels)
