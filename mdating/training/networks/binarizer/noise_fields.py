"""The random fields from which the degradation of the binarizer's training crops is built."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.training.networks.random_sampler import RandomSampler


class FieldSampler(RandomSampler):
    """A random number generator that also samples fields: float32 tensors of shape (1, 1, size, size) on the CPU.

    Args:
        seed: Seed of all numbers and fields.
        size: Width and height of the fields, in pixels.

    Attributes:
        size: Width and height of the fields, in pixels.
    """

    def __init__(self, seed: str, *, size: int) -> None:
        super().__init__(seed)
        self.size = size
        self._generator = torch.Generator("cpu").manual_seed(self.getrandbits(63))
        self._centered_coordinates = torch.arange(size, dtype=torch.float32, device="cpu") - (size - 1) / 2

    def sample_noise(self, cell_height: float, *, cell_width: float | None = None) -> Tensor:
        """Sample smooth noise, by interpolating a coarse grid of standard normal values.

        Args:
            cell_height: The vertical spacing of the grid, in pixels.
            cell_width: Its horizontal spacing. None means `cell_height`.

        Returns:
            A field with a standard deviation of about 1.
        """
        row_count = math.ceil(self.size / cell_height) + 1
        column_count = math.ceil(self.size / (cell_width or cell_height)) + 1
        grid = torch.randn(1, 1, row_count, column_count, generator=self._generator, device="cpu")
        return F.interpolate(grid, (self.size, self.size), mode="bilinear")

    def sample_fractal_noise(self, cell_size: float) -> Tensor:
        """Sample smooth noise with two octaves of finer detail.

        Args:
            cell_size: The spacing of the coarsest grid, in pixels.

        Returns:
            A field with a standard deviation of about 1.
        """
        coarse = self.sample_noise(cell_size)
        medium = self.sample_noise(cell_size / 3)
        fine = self.sample_noise(max(cell_size / 10, 1))
        return coarse + 0.35 * medium + 0.12 * fine

    def sample_line_distance(self) -> Tensor:
        """Sample a straight line, which is usually almost horizontal or vertical.

        Returns:
            The field of signed distances from the line, in pixels.
        """
        angle = self.randrange(4) * math.pi / 2 + self.uniform(-0.06, 0.06)
        if self.sample_bernoulli(0.2):
            angle = self.uniform(0, math.tau)
        x = self._centered_coordinates
        y = self._centered_coordinates[:, None]
        distance = math.cos(angle) * x + math.sin(angle) * y
        offset = self.uniform(-0.45, 0.45) * self.size
        return distance[None, None] + offset
