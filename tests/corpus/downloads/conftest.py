import pytest

from tests.helpers.iiif_server import MockServer, install_fake_clock


@pytest.fixture
def server(monkeypatch):
    """A mock HTTP server on the loopback interface."""
    install_fake_clock(monkeypatch)
    with MockServer() as mock_server:
        yield mock_server
