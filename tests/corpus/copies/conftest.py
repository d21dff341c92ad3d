import numpy as np
import pytest

from mdating.corpus.copies.signature import compute_signature
from mdating.corpus.synthetic.handwriting import generate_page


@pytest.fixture(scope="session")
def page_images():
    """Three grey pages of one generated writer, by name."""
    return {name: generate_page(0.5, 1, seed).convert("L") for seed, name in enumerate("abc")}


@pytest.fixture(scope="session")
def signatures(page_images):
    """The signature of each of `page_images`."""
    return {name: compute_signature(np.asarray(image)) for name, image in page_images.items()}
