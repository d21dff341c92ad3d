"""Removal of passwords and tokens from the URLs in any text that mdating displays or writes."""

import re
from typing import Any
from urllib.parse import quote, unquote

from mdating.io.fingerprints import FINGERPRINT_PATTERN, is_random_token, make_fingerprint
from mdating.io.path_secrets import SHARING_HOST_PATTERN, redact_path_secrets

_MAX_PAGE_IDENTIFIER_LENGTH = 400

# The end of any scheme, or `https:/`, which results when a URL is normalized as a file path.
_SCHEME = r"(?:[a-z]{2}://|https?:[/\\](?!/))"
_TEXT_FROM_SCHEME = re.compile(rf"{_SCHEME}.*", re.IGNORECASE)
_USER_INFO = re.compile(
    rf"""(?P<scheme>{_SCHEME})(?:
        [^\s/?\#]*@                                   # user@ or user:password@
        | [^\s/?\#:\[]*:                              # user:
          (?!\s|\d+(?:[/?]|\W{{0,4}}(?:\s|$)))        # but not host:port
          .{{0,200}}?@(?:[^\s/]*@)?                   # a password with an unescaped / ? # or space
    )""",
    re.IGNORECASE | re.VERBOSE,
)

_TRAILING_PUNCTUATION = r"""[.,:;'")\]]{1,4}(?:\s|$)"""
_NEXT_URL_IN_LIST = r"""['"]?,['"]?\w+:/"""
_NEXT_PATH_PARAMETER = r";\w+="
# A lookahead that ends a value at the punctuation of the sentence or list around the URL.
_NOT_AT_VALUE_END = rf"(?!{_TRAILING_PUNCTUATION}|{_NEXT_URL_IN_LIST}|{_NEXT_PATH_PARAMETER})"
_NOT_AT_URL_END = rf"(?!{_TRAILING_PUNCTUATION}|{_NEXT_URL_IN_LIST})"
# `name=`, unless the equals sign is the padding of a Base64 value.
_PARAMETER_PREFIX = r"[\w.%\[\]-]{1,60}=(?![=&\s]|$)"
# A parameter of the query or the fragment: ?name=value, &value or #name=value.
_QUERY_PARAMETER = (
    rf"(?:(?<=[?&])|(?<=\#)(?={_PARAMETER_PREFIX}))"
    rf"(?P<query_prefix>{_PARAMETER_PREFIX})?(?P<query_value>(?:{_NOT_AT_VALUE_END}[^&\#\s])+)"
)
# A parameter of a path segment: ;name=value.
_PATH_PARAMETER = rf"(?<=;)(?P<path_prefix>{_PARAMETER_PREFIX})(?P<path_value>(?:{_NOT_AT_VALUE_END}[^&\#\s/?])+)"
_PARAMETER = re.compile(f"{_QUERY_PARAMETER}|{_PATH_PARAMETER}")
_PERCENT_ENCODED_URL = re.compile(rf"https?%3A%2F%2F(?:{_NOT_AT_VALUE_END}[^\s/?&#]){{1,2000}}", re.IGNORECASE)
_JSON_WEB_TOKEN = re.compile(r"\beyJ[\w-]+\.[\w-]*\.[\w-]+(?:\.[\w-]{16,}){0,2}")
_URL_COMPONENTS = re.compile(
    rf"(?P<origin>{_SCHEME}(?P<host>[^\s/?#:]*)(?::\d+)?)"
    rf"""(?P<path>/(?:{_NOT_AT_URL_END}[^\s?"<>]){{0,4000}})"""
    rf"(?P<query>\?(?:(?!{_SCHEME})\S)*)?",
    re.IGNORECASE,
)
# Google Drive's and OneDrive's file identifier in a query.
_SHARED_FILE_PARAMETER = re.compile(r"(?<=[?&]id=)[\w!-]{10,}")

_SECRET_KEYWORD = (
    r"(?:[a-z_-]{0,20}(?:token|secret|passw(?:or)?d|api[_-]?key|session(?:[_-]?id)?|signature|hmac)|key|auth|sig)"
)
_PATH_TOKEN = re.compile(
    rf"""(?P<prefix>
        (?<=[^/]/){_SECRET_KEYWORD}/                  # /token/VALUE, unless VALUE is a IIIF resource
          (?!(?:manifests?|presentation|image)\b|[^/\s]*\.(?:json|jpe?g|png|tiff?|jp2)\b)
        | (?<=[^/][/~,]){_SECRET_KEYWORD}[=:]         # /api-key:VALUE or ~hmac=VALUE
        | /\([SF]\(                                   # an ASP.NET session
        | /s/(?=\w{{15,32}}/(?:download|preview))     # a Nextcloud or ownCloud share link
    )(?P<token>(?:{_NOT_AT_VALUE_END}[\w%+=.-]){{5,}})""",
    re.IGNORECASE | re.VERBOSE,
)

_IDENTIFIER_NAMES = r"id|identifier|pid|uuid|ppn|doi|urn|ark|handle|ur[il]"
_IMAGE_SERVER_NAMES = r"iiif(-content)?|fif|xywh"
_DESCRIPTIVE_NAMES = r"version|format|lang|path|name|title"
_RESOURCE_NAMES = (
    r"(manifest|manuscript|ms|shelfmark|cote|book|codex|doc|document|item|object|record|work|collection|volume"
    r"|page|canvas|folio|file|image)[_-]?(id|name|url)?"
)
# Parameters that identify a page, and are kept.
_PAGE_PARAMETER_NAME = re.compile(
    rf"{_IDENTIFIER_NAMES}|{_IMAGE_SERVER_NAMES}|{_DESCRIPTIVE_NAMES}|{_RESOURCE_NAMES}", re.IGNORECASE
)

_PASSWORD_NAMES = r"pass(word|wd|phrase|code)?|pwd?|secret"
_TOKEN_NAMES = r"api[_-]?key|access[_-]?token|sess(ion)?[_-]?id"
_SIGNED_URL_NAMES = r"x-(amz|goog)-.*"
# Parameters that only authenticate. They get no fingerprint, which could be used to guess a password.
_CREDENTIAL_PARAMETER_NAME = re.compile(rf".*({_PASSWORD_NAMES}|{_TOKEN_NAMES})|pin|{_SIGNED_URL_NAMES}", re.IGNORECASE)
# Parameters whose value may be a secret, however short it is.
_SECRET_PARAMETER_NAME = re.compile(rf"{_SECRET_KEYWORD}|.*(key|code)|otp", re.IGNORECASE)
# The longest value of any other parameter that is too short to be a token.
_MAX_SHORT_VALUE_LENGTH = 4


def redact_urls(text: str) -> str:
    """Remove the credentials from each URL in `text`, and keep the URLs of different pages distinct.

    User info and passwords are removed. A parameter is kept if it is known to identify a page, or is very short.
    Any other parameter may be a token, a page's only identifier, or both, so a fingerprint replaces its value.
    So does a path segment that looks like a credential. The function is idempotent.

    Args:
        text: Any text.

    Returns:
        The redacted text.

    Examples:
        >>> redact_urls("https://ann:hunter2@example.org/manifest?id=7&password=hunter2&sig=q7ZxK2mWv9RtLp4HcYb8Nd3G")
        'https://example.org/manifest?id=7&password=~&sig=~af0dd17f77'
    """
    return _TEXT_FROM_SCHEME.sub(lambda match: _remove_secrets(match[0]), text)


def redact_nested(value: Any) -> Any:
    """Apply `redact_urls` to each string in nested lists and dictionaries.

    Args:
        value: Any value. Dictionary keys, tuples and objects of other types are left unchanged.

    Returns:
        A redacted copy.
    """
    if isinstance(value, dict):
        return {key: redact_nested(item) for key, item in value.items()}
    if isinstance(value, list):
        return [redact_nested(item) for item in value]
    if isinstance(value, str):
        return redact_urls(value)
    return value


class RedactedFieldsMixin:
    """A mixin for dataclasses that redacts the URLs in their string and dictionary fields on construction."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, str | dict):
                object.__setattr__(self, name, redact_nested(value))  # The dataclass may be frozen.


def _remove_secrets(text: str) -> str:
    text = _USER_INFO.sub(r"\g<scheme>", text)
    text = _JSON_WEB_TOKEN.sub(lambda match: make_fingerprint(match[0]), text)
    text = _PATH_TOKEN.sub(lambda match: match["prefix"] + make_fingerprint(match["token"]), text)
    text = _PERCENT_ENCODED_URL.sub(lambda match: _redact_embedded_url(match[0]), text)
    text = _URL_COMPONENTS.sub(_redact_share_link, text)
    return _PARAMETER.sub(_redact_parameter, text)


def _redact_share_link(match: re.Match[str]) -> str:
    """Redact the path of a URL, and the file identifier in the query of a file sharing service."""
    is_sharing_host = SHARING_HOST_PATTERN.search(match["host"]) is not None

    def redact_identifier(identifier: re.Match[str]) -> str:
        is_drive_link = match["path"] in ("/uc", "/open") and is_random_token(identifier[0])
        return make_fingerprint(identifier[0]) if is_sharing_host or is_drive_link else identifier[0]

    path = redact_path_secrets(match["host"], match["path"])
    query = _SHARED_FILE_PARAMETER.sub(redact_identifier, match["query"] or "")
    return match["origin"] + path + query


def _redact_parameter(match: re.Match[str]) -> str:
    prefix = match["query_prefix"] or match["path_prefix"] or ""
    value = match["query_value"] or match["path_value"]
    name = prefix.removesuffix("=")
    if _CREDENTIAL_PARAMETER_NAME.fullmatch(name):
        return f"{prefix}~"
    if _PAGE_PARAMETER_NAME.fullmatch(name or value) and len(value) <= _MAX_PAGE_IDENTIFIER_LENGTH:
        return prefix + _redact_embedded_url(value)
    is_short = len(value) <= _MAX_SHORT_VALUE_LENGTH and not _SECRET_PARAMETER_NAME.fullmatch(name)
    if is_short or FINGERPRINT_PATTERN.fullmatch(value):
        return prefix + value
    return prefix + make_fingerprint(value)


def _redact_embedded_url(value: str) -> str:
    """Redact a value that may be a percent-encoded URL. A value without secrets keeps its encoding."""
    decoded_value = unquote(value)
    redacted_value = _remove_secrets(decoded_value)
    if redacted_value == decoded_value:
        return value
    return quote(redacted_value, safe="")
