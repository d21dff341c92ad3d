import pytest

from mdating.corpus.synthetic.handwriting import generate_page


@pytest.fixture(scope="session")
def page_image():
    """A generated page in mode "RGB". Tests must not modify it."""
    return generate_page(0.4, 2, 0, size=(400, 480))


@pytest.fixture(scope="session")
def text_image(page_image):
    """A small part of the page's text."""
    return page_image.crop((120, 150, 200, 210))
