"""Generating training samples: crops of labelled pages, with distractors, in random orientations and lighting.

The *text size* is the line pitch that is typical for the letter height. At inference, the *coarse pass* receives text
of any size and angle, and the *fine pass* receives horizontal text at `REFERENCE_TEXT_SIZE`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, override

import numpy as np
from PIL import Image, ImageFilter

from mdating.ink.page_analysis.network import (
    CELL_SIZE,
    CLASSIFIER_TEXT_SIZE,
    FLIP_COUNT,
    MAX_TEXT_SIZE,
    MIN_TEXT_SIZE,
    REFERENCE_TEXT_SIZE,
    SCRIPTS,
)
from mdating.training.networks.page_analysis.composition import Composition, TextureSampler, crop_labelled_page
from mdating.training.networks.page_analysis.distractors import (
    add_holes,
    add_painted_initial,
    add_ruler,
    add_show_through,
    add_stamp,
    insert_text_band,
    replace_with_blank_surface,
)
from mdating.training.networks.page_analysis.labelled_pages import LabelledPage
from mdating.training.networks.page_analysis.line_gaps import widen_line_gaps

#: The width and height of a sample, in pixels.
SAMPLE_SIZE = 128

# Each of these is applied with its probability, in this order.
_OCCLUSIONS = (
    (replace_with_blank_surface, 0.04),
    (add_ruler, 0.04),
    (add_stamp, 0.05),
    (add_painted_initial, 0.04),
    (add_holes, 0.08),
)


@dataclass(frozen=True, kw_only=True)
class TrainingSample:
    """An image, with the targets of the network's outputs.

    Attributes:
        grey: float32 array in [0, 1] of shape (SAMPLE_SIZE, SAMPLE_SIZE).
        labels: uint8 array with one label for each cell of `CELL_SIZE` pixels.
        page: The source of the cells with `TEXT_LABEL`.
        text_size: Their text size, in pixels.
        inserted_page: The source of the cells with `INSERTED_TEXT_LABEL`, or `page` if no text was inserted.
        inserted_text_size: Their text size, in pixels.
        angle: The clockwise angle of the lines, in radians.
        is_negative: Whether the grey levels are inverted.
        flip_index: 1 if mirrored, plus 2 if upside down. None if the sample is not one for the fine pass, so that its
            script cannot be classified.
    """

    grey: np.ndarray
    labels: np.ndarray
    page: LabelledPage
    text_size: float
    inserted_page: LabelledPage
    inserted_text_size: float
    angle: float
    is_negative: bool
    flip_index: int | None


class TrainingSampleGenerator:
    """A reproducible stream of training samples.

    Args:
        pages: The labelled pages.
        sampling_weights: The relative probability of each page.
        seed: Seed of the stream.

    Attributes:
        horizontal_text_size: The median text size of the samples with horizontal lines, in pixels.
        flip_weights: The relative probability of each `TrainingSample.flip_index`.
    """

    horizontal_text_size: ClassVar[int] = REFERENCE_TEXT_SIZE
    flip_weights: ClassVar[tuple[float, ...]] = (1, 1, 1, 1)

    def __init__(self, pages: Sequence[LabelledPage], sampling_weights: Sequence[float], *, seed: int) -> None:
        self._pages = pages
        self._cumulative_weights = np.cumsum(sampling_weights).tolist()
        self._printed_pages = [page for page in pages if page.is_printed] or pages
        self._sampler = TextureSampler(seed)

    def generate_batch(self, sample_count: int, *, fine_pass_fraction: float) -> list[TrainingSample]:
        """Generate samples for both passes.

        Args:
            sample_count: The number of samples.
            fine_pass_fraction: The probability that a sample is one for the fine pass.

        Returns:
            `sample_count` samples, which continue the stream.
        """
        samples = []
        for _ in range(sample_count):
            for_fine_pass = self._sampler.sample_bernoulli(fine_pass_fraction)
            samples.append(self.generate_sample(for_fine_pass=for_fine_pass))
        return samples

    def generate_sample(self, *, for_fine_pass: bool) -> TrainingSample:
        """Generate one sample.

        Args:
            for_fine_pass: Whether the text is almost horizontal and at about `horizontal_text_size`, as the fine
                pass sees it. Otherwise it has any size and angle.

        Returns:
            The next image of the stream, with its targets.
        """
        sampler = self._sampler
        if for_fine_pass:
            text_size = self.horizontal_text_size * sampler.sample_log_uniform(0.75, 1.33)
            angle = sampler.gauss(0, 0.06)
        else:
            text_size = sampler.sample_log_uniform(MIN_TEXT_SIZE, MAX_TEXT_SIZE)
            angle = self._sample_any_angle()
        page = self._sample_page()
        slant = self._sample_slant(page)
        composition = self._compose_main_text(page, text_size=text_size, angle=angle, slant=slant)

        inserted_page = page
        inserted_text_size = text_size
        if sampler.sample_bernoulli(0.15):
            inserted_page = self._sample_inserted_page()
            inserted_text_size = text_size * sampler.sample_log_uniform(0.45, 1.6)
            inserted_text_size = float(np.clip(inserted_text_size, MIN_TEXT_SIZE, MAX_TEXT_SIZE))
            insert_text_band(composition, sampler, page=inserted_page, text_size=inserted_text_size)
        for add_occlusion, probability in _OCCLUSIONS:
            if sampler.sample_bernoulli(probability):
                add_occlusion(composition, sampler)

        (flip_index,) = sampler.choices(range(FLIP_COUNT), self.flip_weights)
        matrix = self._sample_affine_matrix(composition.size, angle=angle, slant=slant, flip_index=flip_index)
        image = _warp_image(composition.grey, matrix, stride=1, resampling=Image.Resampling.BICUBIC)
        labels = _warp_image(composition.labels, matrix, stride=CELL_SIZE, resampling=Image.Resampling.NEAREST)
        is_negative = sampler.sample_bernoulli(0.1)
        grey = self._simulate_camera(image, composition)
        return TrainingSample(
            grey=1 - grey if is_negative else grey,
            labels=np.asarray(labels),
            page=page,
            text_size=text_size,
            inserted_page=inserted_page,
            inserted_text_size=inserted_text_size,
            angle=angle,
            is_negative=is_negative,
            flip_index=flip_index if for_fine_pass else None,
        )

    def state_dict(self) -> dict[str, Any]:
        """Return the position in the stream, for a checkpoint.

        Returns:
            The states of the random number generators.
        """
        return {"python": self._sampler.getstate(), "numpy": self._sampler.numpy_generator.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the position in the stream.

        Args:
            state: The result of `state_dict`.
        """
        self._sampler.setstate(state["python"])
        self._sampler.numpy_generator.bit_generator.state = state["numpy"]

    def _sample_page(self) -> LabelledPage:
        (page,) = self._sampler.choices(self._pages, cum_weights=self._cumulative_weights)
        return page

    def _sample_inserted_page(self) -> LabelledPage:
        """Sample the source of an inserted band of text, from the printed pages with a probability of 0.5."""
        if self._sampler.sample_bernoulli(0.5):
            return self._sampler.choice(self._printed_pages)
        return self._sample_page()

    def _sample_any_angle(self) -> float:
        """Sample an angle in radians, usually near horizontal or vertical."""
        angle = self._sampler.gauss(0, 0.2)
        if self._sampler.sample_bernoulli(0.4):
            angle += math.pi / 2
        if self._sampler.sample_bernoulli(0.2):
            angle = self._sampler.uniform(0, math.pi)
        return angle

    def _sample_slant(self, page: LabelledPage) -> float:
        """Sample a shear, because few training pages lean as far as the cursives of the 18th and 19th centuries."""
        slant = self._sampler.uniform(0.2, 0.9)
        is_slanted = self._sampler.sample_bernoulli(0.2)
        is_latin_handwriting = SCRIPTS[page.script_index] == "Latin" and not page.is_printed
        return slant if is_slanted and is_latin_handwriting else 0.0

    def _compose_main_text(self, page: LabelledPage, *, text_size: float, angle: float, slant: float) -> Composition:
        """Crop enough of `page` to fill a sample once it is slanted and rotated."""
        sampler = self._sampler
        rotation_factor = abs(math.cos(angle)) + abs(math.sin(angle))
        size = round(SAMPLE_SIZE * (1.1 + slant) * rotation_factor)
        center_on_text = not sampler.sample_bernoulli(0.25)
        crop = crop_labelled_page(page, sampler, size=size, text_size=text_size, center_on_text=center_on_text)
        composition = Composition.from_crop(crop, text_size=text_size)
        if sampler.sample_bernoulli(0.22):
            widen_line_gaps(composition, sampler)
        if sampler.sample_bernoulli(0.15):
            add_show_through(composition, sampler, verso_page=page)
        return composition

    def _sample_affine_matrix(self, source_size: int, *, angle: float, slant: float, flip_index: int) -> np.ndarray:
        """Sample the (2, 3) matrix from the pixels of a sample to those around the center of its composition."""
        cos = math.cos(angle)
        sin = math.sin(angle)
        rotation = np.array([[cos, sin], [-sin, cos]])

        is_upside_down, is_mirrored = divmod(flip_index, 2)
        flip = np.diag([-1 if is_mirrored else 1, 1])
        if is_upside_down:
            flip = -flip

        stretch = self._sampler.sample_log_uniform(0.9 - slant / 3, 1.1)
        shear = slant + self._sampler.uniform(-0.08, 0.08)
        linear = np.array([[stretch, shear], [0, 1]]) @ flip @ rotation
        translation = source_size / 2 - linear.sum(1) * SAMPLE_SIZE / 2
        return np.column_stack([linear, translation])

    def _simulate_camera(self, image: Image.Image, composition: Composition) -> np.ndarray:
        """Vary the focus, contrast and exposure, and add fibres and grain. The result is float32 in [0, 1]."""
        sampler = self._sampler
        if sampler.sample_bernoulli(0.25):
            sigma = composition.text_size * sampler.uniform(0.01, 0.045)
            image = image.filter(ImageFilter.GaussianBlur(sigma))
        grey = np.asarray(image, np.float32) / 255

        contrast = composition.background_level - composition.ink_level
        if sampler.sample_bernoulli(0.2) and contrast > 50:
            # The high contrast of microfilm.
            threshold = (composition.ink_level + contrast * sampler.uniform(0.4, 0.7)) / 255
            normalized = (grey - threshold) * 255 / contrast
            grey = (0.5 + normalized * sampler.uniform(1.3, 3)).clip(0.05, 0.95)
        if sampler.sample_bernoulli(0.12):
            grey = grey * (1 + 0.08 * sampler.sample_fibres(SAMPLE_SIZE, text_size=composition.text_size))

        gamma = sampler.sample_log_uniform(0.7, 1.4)
        gain = sampler.sample_log_uniform(0.5, 1.1)
        grey = grey.clip(0, 1) ** gamma * gain
        if sampler.sample_bernoulli(0.3):
            grain = sampler.sample_noise(SAMPLE_SIZE, cell_height=sampler.uniform(1, 2))
            grey = grey + grain * sampler.sample_log_uniform(0.003, 0.025)
        return grey.clip(0, 1).astype(np.float32)


class ScriptSampleGenerator(TrainingSampleGenerator):
    """The samples of the script classifier: larger text, mostly upright, and often small, faint or bitonal.

    Flipped handwriting stands for unknown scripts, because it has real ink and parchment but other letter forms. Text
    that is rotated by 180 degrees is the hardest case, because it keeps its slant and pen angle.
    """

    horizontal_text_size = CLASSIFIER_TEXT_SIZE
    flip_weights = (0.62, 0.08, 0.22, 0.08)

    @override
    def _simulate_camera(self, image: Image.Image, composition: Composition) -> np.ndarray:
        sampler = self._sampler
        if sampler.sample_bernoulli(0.12):
            contrast = composition.background_level - composition.ink_level
            threshold = composition.ink_level + contrast * sampler.uniform(0.45, 0.7)
            image = image.point(lambda level: 255 * (level > threshold))
            image = image.filter(ImageFilter.GaussianBlur(sampler.uniform(0, 0.6)))
            return np.asarray(image, np.float32) / 255
        if sampler.sample_bernoulli(0.2):
            reduced_size = round(SAMPLE_SIZE * sampler.uniform(0.38, 0.8))
            image = image.resize((reduced_size, reduced_size)).resize(image.size)
        grey = super()._simulate_camera(image, composition)
        if sampler.sample_bernoulli(0.15):
            grey = 1 - (1 - grey) * sampler.uniform(0.25, 0.7)
        return grey


def _warp_image(image: Image.Image, matrix: np.ndarray, *, stride: int, resampling: Image.Resampling) -> Image.Image:
    """Resample a composition's image along `matrix`, with one output pixel for every `stride` pixels of a sample."""
    coefficients = (matrix * (stride, stride, 1)).ravel().tolist()
    output_size = SAMPLE_SIZE // stride
    return image.transform((output_size, output_size), Image.Transform.AFFINE, coefficients, resampling)
