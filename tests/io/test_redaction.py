from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdating.errors import MdatingError
from mdating.io.redaction import redact_nested, redact_urls

SECRET = "Zq7hunter2Xv"
URL_TEMPLATES = [
    "https://ann:{}@example.org/ms7",
    "https://{}@example.org/ms7",
    "HTTP://ann@uni.edu:a@{}@example.org:8080/ms7",
    "https://ann:a/b?c#d {}@example.org/ms7",
    "htps://ann:{}@example.org/ms7",
    "https://ann:{}@[::1]:8080/ms7",
    "https://example.org/ms7?token={}",
    "https://example.org/ms7?id=7&Zugang={}&page=2",
    "https://example.org/ms7?id=7;key={}",
    "https://example.org/ms7?auth[user]=a/b+{}==",
    "https://example.org/ms7?{}",
    "https://example.org/ms7?{}==",
    "https://example.org/Cod. 12/ms7?id=fol 3&sig={}",
    "https://example.org/ms7#access_token={}",
    "https://example.org/ms7;jsessionid={}?id=7",
    "https://example.org/eyJhbGci.eyJzdWIi.{}/ms7",
    "https://example.org/iiif/token/{}/ms7/manifest.json",
    "https://example.org/ms7/Access_Token/v1.{}",
    "https://example.org/api-key:{}/ms7",
    "https://example.org/exp=1700000000~hmac={}/ms7",
    "https://example.org/(S({}))/ms7",
    "https://example.org/index.php/s/abc{}/download/ms7",
    "https://example.org/view?manifest=https://ann:{0}@example.org/ms7?token={0}",
    "https://example.org/view?url=https%3A%2F%2Fann%3A{0}%40example.org%2Fms7%3Fid%3D7%26key%3D{0}",
    "https://example.org/iiif/https%3A%2F%2Fexample.org%2Fms7%3Fkey%3D{}/manifest",
]


@pytest.fixture(params=URL_TEMPLATES)
def texts_with_secret(request):
    """One URL alone, in a sentence, in an override, and normalized as a path."""
    url = request.param.format(SECRET)
    texts = [url, f'Row 3: "{url}" is gone; see {url}.', f"data.root='{url}','{url}'"]
    # A misspelled scheme that has also lost a slash is not recognizable as a URL.
    if url.lower().startswith("http"):
        texts.append(str(PurePosixPath(url)))
    return texts


def test_redact_urls_removes_only_credentials(texts_with_secret):
    for text in texts_with_secret:
        assert SECRET not in redact_urls(text)
        assert redact_urls(text).count("ms7") == text.count("ms7")


def test_redact_urls_is_idempotent(texts_with_secret):
    for text in texts_with_secret:
        assert redact_urls(redact_urls(text)) == redact_urls(text)


def test_mdating_error_redacts_its_message(texts_with_secret):
    assert SECRET not in repr(MdatingError(f"Cannot read {texts_with_secret[0]}."))


@pytest.mark.parametrize(
    "text",
    [
        "https://example.org:8080/iiif/ms@7/manifest.json?id=7&lang=fr#page-12",
        "https://example.org/manifest?PPN=PPN123456789&v=2&manifest",
        "https://example.org/iipsrv.fcgi?IIIF=/lat%2012/f3.jp2/full/max/0/default.jpg",
        "https://auth:65000/auth/iiif/key/manifest/secret/ms-12.json",
        "https://example.org/s/medieval/secreta/monkey/lat-6298/0123456789abcdef0123",
        "https://example.org/f3.jpg#xywh=10,20,300,400",
        "See https://example.org:8080, or ask ann@example.org. Why? Nobody knows.",
        "C:/Users/ann@uni/what?token=abcdefgh.jpg",
    ],
)
def test_redact_urls_keeps_text_without_secrets(text):
    assert redact_urls(text) == text


@pytest.mark.parametrize(
    "template", ["https://example.org/manifest?{name}={value}", "https://example.org/{name}/{value}"]
)
@given(
    name=st.sampled_from(["id", "key", "token", "signature", "Band"]),
    values=st.sets(st.text("abcXYZ019-_/", min_size=1)),
)
def test_redact_urls_keeps_distinct_pages_distinct(template, name, values):
    redacted_urls = {redact_urls(template.format(name=name, value=value)) for value in values}
    assert len(redacted_urls) == len(values)


def test_redact_urls_output_does_not_depend_on_password():
    template = "https://ann:{0}@example.org/?pwd={0}&api_key={0}"
    assert redact_urls(template.format("a")) == redact_urls(template.format(SECRET))


def test_redact_nested_redacts_strings_at_any_depth():
    values = {"urls": [{"url": f"https://ann:{SECRET}@example.org/7"}], "count": 3}
    assert redact_nested(values) == {"urls": [{"url": "https://example.org/7"}], "count": 3}
