import pytest

import mdating
from mdating.corpus.synthetic.handwriting import generate_page


@pytest.fixture(scope="session")
def trained_model(recommended_run_directory):
    """The recommended model, trained on generated pages of 1201 to 1600."""
    return mdating.load(recommended_run_directory / "model.safetensors")


@pytest.fixture(scope="session")
def page_of_1400():
    """A generated page by a writer who is not in the training corpus."""
    return generate_page(0.5, 77, 0)


@pytest.fixture(scope="session")
def page_of_1520():
    """A later page by the same writer."""
    return generate_page(0.8, 77, 0)
