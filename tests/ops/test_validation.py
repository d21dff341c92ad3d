import math
import re

import numpy as np
import pytest
import torch

from mdating.ops.validation import check_choice, check_images, check_integer, check_masks, check_number, check_sequence


@pytest.mark.parametrize(
    ("value", "error_type", "message"),
    [
        (0, ValueError, "leg must be an integer in [1, 63], got 0."),
        (64, ValueError, "leg must be an integer in [1, 63], got 64."),
        (7.0, TypeError, "leg must be an integer, got 7.0."),
        (True, TypeError, "leg must be an integer, got True."),
        (np.uint8(7), TypeError, "leg must be an int, or a NumPy int32 or int64, got np.uint8(7)."),
        ([7], TypeError, "leg must be an integer, got a value of type list."),
    ],
)
def test_check_integer_names_parameter_and_value(value, error_type, message):
    with pytest.raises(error_type, match=re.escape(message)):
        check_integer(value, name="leg", maximum=63)


@pytest.mark.parametrize("value", [0, -1.5, math.inf, math.nan])
def test_check_number_rejects_values_outside_open_interval(value):
    with pytest.raises(ValueError, match=re.escape(f"radius must be a number in (0, inf), got {value}.")):
        check_number(value, name="radius", include_minimum=False)


def test_scalar_checks_accept_numpy_scalars_and_bounds():
    assert check_integer(np.int64(63), name="leg", maximum=63) is None
    assert check_number(np.float32(0), name="displacement") is None


def test_check_choice_lists_choices():
    with pytest.raises(ValueError, match=re.escape("arc must be one of 'euclidean', 'steps', got 'step'.")):
        check_choice("step", ("euclidean", "steps"), name="arc")


@pytest.mark.parametrize(("values", "error_type"), [(5, TypeError), ((), ValueError)])
def test_check_sequence_rejects_scalar_and_empty_tuple(values, error_type):
    with pytest.raises(error_type, match=rf"legs must .*, got {re.escape(repr(values))}"):
        check_sequence(values, name="legs")


@pytest.mark.parametrize("value", [-0.01, 1.01, 255, math.inf, math.nan])
def test_check_images_rejects_one_float_outside_unit_range(value):
    images = torch.full((2, 1, 3, 3), 0.5)
    images[1, 0, 2, 1] = value
    with pytest.raises(ValueError, match=rf"grey must have values in \[0, 1\].*{value}"):
        check_images(images, name="grey")


def test_check_images_accepts_rounding_error_of_interpolation():
    assert check_images(torch.tensor([[[[-1e-6, 1 + 1e-6]]]])) is None


@pytest.mark.parametrize("shape", [(4, 4), (1, 4, 4), (1, 3, 4, 4), (0, 1, 4, 4), (1, 1, 0, 4), (1, 1, 4, 1)])
def test_check_images_names_invalid_shape(shape):
    with pytest.raises(ValueError, match=rf"images must .*{re.escape(str(shape))}"):
        check_images(torch.zeros(shape), min_size=2)


def test_check_masks_rejects_grey_images():
    with pytest.raises(TypeError, match=r"masks must have dtype bool.*torch\.uint8"):
        check_masks(torch.zeros(1, 1, 4, 4, dtype=torch.uint8))
