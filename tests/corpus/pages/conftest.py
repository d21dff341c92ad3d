import pytest

from tests.helpers.iiif_server import MockServer, install_fake_clock


@pytest.fixture
def clock(monkeypatch):
    """The HTTP client's fake clock, which records each sleep."""
    return install_fake_clock(monkeypatch)


@pytest.fixture
def server(clock):
    """A mock HTTP server on the loopback interface."""
    with MockServer() as mock_server:
        yield mock_server


@pytest.fixture
def other_server(clock):
    """A second mock server, whose port makes it a different host."""
    with MockServer() as mock_server:
        yield mock_server
