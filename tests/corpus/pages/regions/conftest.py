import pytest
from PIL import Image

from mdating.corpus.pages import list_pages


@pytest.fixture
def page(tmp_path, page_pixels):
    """The page of "f.1r.png" in `tmp_path`, of 96 x 64 pixels. Its stem contains a dot, as folio names do."""
    path = tmp_path / "f.1r.png"
    Image.fromarray(page_pixels).save(path)
    return list_pages(path)[0]
