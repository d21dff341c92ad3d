import pytest

from tests.helpers.iiif_server import MockServer, install_fake_clock
from tests.helpers.page_files import make_image_factory


@pytest.fixture
def image_factory(tmp_path):
    """A function that writes a small, distinct PNG under `tmp_path` for each name, and returns their paths."""
    return make_image_factory(tmp_path)


@pytest.fixture
def server(monkeypatch):
    """A mock HTTP server on the loopback interface."""
    install_fake_clock(monkeypatch)
    with MockServer() as mock_server:
        yield mock_server
