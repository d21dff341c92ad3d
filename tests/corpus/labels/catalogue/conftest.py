import pytest

from tests.helpers.catalogues import IMAGE_NAMES


@pytest.fixture
def corpus_root(tmp_path, image_factory):
    """A directory with the images `IMAGE_NAMES`, and no catalogue."""
    image_factory(*IMAGE_NAMES)
    return tmp_path
