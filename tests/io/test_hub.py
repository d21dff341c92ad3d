from pathlib import Path
from unittest.mock import Mock

import pytest
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

from mdating.io.hub import HubDownloadError, HubFileNotFoundError, download_hub_file


@pytest.fixture
def hub(monkeypatch):
    """A mock of the Hub client, with an empty cache."""
    client = Mock()
    client.try_to_load_from_cache.return_value = None
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", client.try_to_load_from_cache)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", client.hf_hub_download)
    return client


def test_download_hub_file_prefers_cache(hub):
    hub.try_to_load_from_cache.return_value = "cache/config.json"
    assert download_hub_file("owner/name", "config.json") == Path("cache/config.json")
    hub.hf_hub_download.assert_not_called()


def test_download_hub_file_reports_file_cached_as_missing(hub):
    hub.try_to_load_from_cache.return_value = object()
    with pytest.raises(HubFileNotFoundError):
        download_hub_file("owner/name", "config.json")


@pytest.mark.parametrize(
    ("client_error", "expected_type"),
    [
        (EntryNotFoundError("missing"), HubFileNotFoundError),
        (LocalEntryNotFoundError("offline"), HubDownloadError),
        (ConnectionError(), HubDownloadError),
    ],
)
def test_download_hub_file_distinguishes_missing_file_from_failure(hub, client_error, expected_type):
    hub.hf_hub_download.side_effect = client_error
    with pytest.raises(HubDownloadError, match=type(client_error).__name__) as raised:
        download_hub_file("owner/name", "config.json")
    assert raised.type is expected_type
