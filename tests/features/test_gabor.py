from functools import partial

import numpy as np
import pytest
import torch
from skimage import filters

from mdating.features.gabor import DEFAULT_FREQUENCIES, gabor, gabor_responses
from tests.helpers.ink_masks import stack_images

FREQUENCIES = (0.3, 0.09)


def compute_reference_responses(image, frequency, orientation_count):
    """Return scikit-image's complex responses, with shape (H, W, orientations)."""
    responses = []
    for angle in np.arange(orientation_count) * np.pi / orientation_count:
        real, imaginary = filters.gabor(image.astype(float), frequency, angle)
        responses.append(real + 1j * imaginary)
    return np.stack(responses, -1)


def make_random_inputs(seed):
    """Return three images of a random size, and a random frequency."""
    generator = np.random.default_rng(seed)
    images = generator.random((3, *generator.integers(12, 40, 2)))
    return images, generator.uniform(0.15, 0.4)


@pytest.fixture(scope="module")
def reference_responses(grey_patch):
    return {frequency: compute_reference_responses(grey_patch, frequency, 4) for frequency in FREQUENCIES}


@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_gabor_responses_match_scikit_image_on_handwriting(frequency, grey_patch, reference_responses, device):
    responses = gabor_responses(stack_images(grey_patch, device=device), frequency, orientations=4)

    np.testing.assert_allclose(responses[0].cpu(), reference_responses[frequency], atol=1e-3)


def test_gabor_moments_match_scikit_image_on_handwriting(grey_patch, reference_responses, device):
    magnitudes = np.abs(np.concatenate([reference_responses[frequency] for frequency in FREQUENCIES], -1))

    moments = gabor(stack_images(grey_patch, device=device), frequencies=FREQUENCIES, orientations=4)

    np.testing.assert_allclose(moments[0].cpu(), [magnitudes.mean((0, 1)), magnitudes.std((0, 1))], rtol=1e-2)


@pytest.mark.parametrize("orientation_count", range(1, 9))
def test_gabor_responses_match_scikit_image_for_any_size_and_orientation_count(orientation_count, device):
    images, frequency = make_random_inputs(seed=orientation_count - 1)
    expected = [compute_reference_responses(255 * image, frequency, orientation_count) for image in images]

    responses = gabor_responses(stack_images(*images, device=device), frequency, orientations=orientation_count)

    np.testing.assert_allclose(responses.cpu(), expected, atol=1e-8)


@pytest.mark.parametrize("orientation_count", range(1, 9))
def test_gabor_means_match_scikit_image_for_any_size_and_orientation_count(orientation_count, device):
    images, frequency = make_random_inputs(seed=orientation_count - 1)
    magnitudes = np.abs([compute_reference_responses(255 * image, frequency, orientation_count) for image in images])

    moments = gabor(stack_images(*images, device=device), frequencies=(frequency,), orientations=orientation_count)

    np.testing.assert_allclose(moments[:, 0].cpu(), magnitudes.mean((1, 2)), atol=1e-8)


def test_gabor_sampled_moments_are_close_to_those_of_all_pixels(grey_page, device):
    tile = stack_images(grey_page[200:424, 150:374], device=device)
    magnitudes = torch.cat([gabor_responses(tile, frequency).abs() for frequency in DEFAULT_FREQUENCIES], 3)
    expected = torch.stack([magnitudes.mean((1, 2)), magnitudes.std((1, 2))], 1)

    relative_errors = (gabor(tile) / expected - 1).abs()

    assert relative_errors.mean() < 0.005
    assert relative_errors.max() < 0.03


@pytest.mark.parametrize(
    "operation",
    [partial(gabor, frequencies=(0.35, 0.2), orientations=3), partial(gabor_responses, frequency=0.3, orientations=4)],
)
def test_gabor_passes_gradcheck(operation):
    images = torch.from_numpy(np.random.default_rng(0).uniform(0.1, 0.9, (2, 1, 7, 8)))

    assert torch.autograd.gradcheck(operation, images.requires_grad_(), fast_mode=True)


def test_gabor_has_same_result_with_gradients(grey_patch):
    images = stack_images(grey_patch) / 255

    torch.testing.assert_close(gabor(images.clone().requires_grad_()), gabor(images))


@pytest.mark.parametrize("intensity", [0.0, 1.0])
def test_gabor_gradients_are_finite_on_uniform_image(intensity):
    images = torch.full((1, 1, 16, 16), intensity, requires_grad=True)

    gabor(images).sum().backward()

    assert images.grad.isfinite().all()


def test_gabor_has_gradients_after_first_call_in_inference_mode():
    images = torch.linspace(0, 1, 64).view(1, 1, 8, 8).requires_grad_()
    frequencies = (0.321,)  # No other test caches this filter.
    with torch.inference_mode():
        gabor(images, frequencies=frequencies)

    gabor(images, frequencies=frequencies).sum().backward()

    assert images.grad.count_nonzero() > 0


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Dynamo detected a call")
def test_gabor_has_same_result_when_compiled():
    images = torch.linspace(0, 1, 2 * 81).view(2, 1, 9, 9).square()
    operation = partial(gabor, frequencies=(0.3,), orientations=2)

    torch.testing.assert_close(torch.compile(operation, backend="aot_eager")(images), operation(images))
