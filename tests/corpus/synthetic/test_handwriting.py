import numpy as np
import pytest

from mdating.corpus.synthetic.handwriting import generate_page

PAGE_SIZE = (320, 320)


def estimate_slant(page):
    """Estimate the mean rightward slope of the near-vertical edges in the lower part of a page."""
    intensities = np.asarray(page.convert("L"), dtype=float)[150:280, 45:275]
    y_gradient, x_gradient = np.gradient(intensities)
    is_vertical_edge = (abs(x_gradient) > 25) & (abs(x_gradient) > abs(y_gradient))
    return np.mean(y_gradient[is_vertical_edge] / x_gradient[is_vertical_edge])


@pytest.fixture(scope="module")
def page():
    return generate_page(age=0.5, writer=1, seed=2, size=PAGE_SIZE)


def test_generate_page_returns_rgb_image_of_requested_size(page):
    assert page.mode == "RGB"
    assert page.size == PAGE_SIZE


def test_generate_page_is_deterministic(page):
    assert generate_page(age=0.5, writer=1, seed=2, size=PAGE_SIZE) == page


@pytest.mark.parametrize(("age", "writer", "seed"), [(0.6, 1, 2), (0.5, 2, 2), (0.5, 1, 3)])
def test_generate_page_depends_on_each_argument(page, age, writer, seed):
    assert generate_page(age, writer, seed, size=PAGE_SIZE) != page


def test_generate_page_slant_varies_more_with_age_than_with_writer():
    slants_by_age = []
    for age in (0.1, 0.5, 0.9):
        pages = [generate_page(age, writer, seed=0, size=PAGE_SIZE) for writer in range(5)]
        slants_by_age.append([estimate_slant(page) for page in pages])
    mean_increases = np.diff(np.mean(slants_by_age, axis=1))
    max_writer_std = np.std(slants_by_age, axis=1).max()
    assert (mean_increases > 2 * max_writer_std).all()
