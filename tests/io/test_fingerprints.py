import pytest

from mdating.io import fingerprints
from mdating.io.redaction import redact_urls


@pytest.fixture
def redact_as_user(tmp_path, monkeypatch):
    """A function that redacts a URL as a new process of the named user would."""

    def redact_url(user_name, url):
        monkeypatch.setattr("platformdirs.user_state_path", lambda name: tmp_path / user_name)
        fingerprints._load_key.cache_clear()
        return redact_urls(url)

    yield redact_url
    fingerprints._load_key.cache_clear()


@pytest.mark.parametrize(
    "path", ["?token=hunter2", "?Zugang=hunter2", "?code=1234", "key/hunter2", "?t=correct-horse-battery-staple"]
)
def test_fingerprint_of_guessable_value_is_stable_only_for_its_user(redact_as_user, path):
    url = f"https://example.org/{path}"
    assert redact_as_user("ann", url) == redact_as_user("ann", url)
    assert redact_as_user("ann", url) != redact_as_user("bob", url)


def test_fingerprint_of_long_token_is_same_for_all_users(redact_as_user):
    url = "https://example.org/?token=q7ZxK2mWv9RtLp4HcYb8Nd3G"
    assert redact_as_user("ann", url) == redact_as_user("bob", url) != url


def test_fingerprint_is_keyed_if_key_cannot_be_stored(redact_as_user, tmp_path):
    (tmp_path / "ann").touch()
    url = "https://example.org/?token=hunter2"
    assert redact_as_user("ann", url) != redact_as_user("ann", url)
