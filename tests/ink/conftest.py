import pytest

from mdating.corpus.synthetic.handwriting import generate_page
from tests.helpers.text_images import make_mixed_size_pages, to_page_tensor


@pytest.fixture(scope="session")
def handwritten_page():
    """A generated page in mode "L". Tests must not modify it."""
    return generate_page(0.4, 2, 0, size=(900, 1100)).convert("L")


@pytest.fixture(scope="session")
def mixed_size_arrays():
    return make_mixed_size_pages()


@pytest.fixture
def mixed_size_pages(mixed_size_arrays, device):
    """Three pages of text, a negative and a blank page, all of different sizes."""
    return [to_page_tensor(array, device) for array in mixed_size_arrays]
