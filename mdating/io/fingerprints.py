"""Fingerprints, which replace the secrets in URLs and keep the URLs distinct, and the recognition of random tokens."""

import hashlib
import hmac
import os
import re
import secrets
import tempfile
from contextlib import suppress
from functools import cache

_FINGERPRINT_LENGTH = 10
FINGERPRINT_PATTERN = re.compile(rf"~[0-9a-f]{{{_FINGERPRINT_LENGTH}}}")

_KEY_FILE_NAME = "fingerprint.key"
_KEY_BYTES = 32
# A random token of this length cannot be enumerated, so its fingerprint needs no key.
_MIN_UNGUESSABLE_LENGTH = 24
_LONG_HEXADECIMAL = re.compile("[0-9a-f]{40,}", re.IGNORECASE)

_TOKEN_CHARACTERS = re.compile(r"[A-Za-z0-9_=+/!.~-]{16,}")
# The parts of a name that a person or a catalogue has composed, such as "BnFLatin14232_f12v".
_NAME_PART = re.compile(
    r"""
    (?<![a-z]) (?=[A-Z]?[a-z]{0,3}[aeiouy]|[AEIOU]) [A-Z]?[a-z]{3,}        # a word
    | (?=[A-Z][a-z]?[aeiouy]) [A-Z][a-z]{2,}                               # a word in camel case
    | (?<![A-Za-z]) (?:[A-Z]{2,}|[A-Z]?[a-z]{2}) (?![A-Za-z])              # an abbreviation
    | (?<![A-Za-z0-9]) [A-Za-z]{1,4} (?![A-Za-z])                          # a short prefix
    | \d{2,} [rv]? | [_.-]\d?
    """,
    re.VERBOSE,
)
_MAX_NAME_FRACTION = 0.7
# A token in one letter case, other than a hash, alternates often between letters and digits.
_SINGLE_CASE_TOKEN = re.compile(r"(?=.*[g-z])(?=(?:.*?[a-z]\d){4})[a-z0-9]{20,200}")


def make_fingerprint(value: str) -> str:
    """Replace a secret by a short digest, from which the secret cannot be guessed.

    A long random token is hashed, so that its fingerprint is the same on every machine. Any other value may be a
    password, and is hashed with a key that stays in the user's state directory.

    Args:
        value: The secret.

    Returns:
        A string that matches `FINGERPRINT_PATTERN`.
    """
    message = value.encode(errors="replace")
    is_long_token = len(value) >= _MIN_UNGUESSABLE_LENGTH and is_random_token(value)
    if is_long_token or _LONG_HEXADECIMAL.fullmatch(value):
        digest = hashlib.sha256(message).digest()
    else:
        digest = hmac.digest(_load_key(), message, "sha256")
    return f"~{digest.hex()[:_FINGERPRINT_LENGTH]}"


def is_random_token(text: str) -> bool:
    """Return whether text looks like a random token, and not like a name, a number, a UUID or a hexadecimal hash.

    Args:
        text: One segment of a URL, without percent-encoding.

    Returns:
        Whether it has at least 16 characters of Base64, and does not consist mostly of words and numbers.

    Examples:
        >>> is_random_token("q7ZxK2mWv9RtLp4HcYb8"), is_random_token("BnFLatin14232_f12v_Genesis")
        (True, False)
    """
    if not _TOKEN_CHARACTERS.fullmatch(text):
        return False
    if text in (text.lower(), text.upper()):
        return _SINGLE_CASE_TOKEN.fullmatch(text.lower()) is not None
    name_length = sum(map(len, _NAME_PART.findall(text)))
    return name_length < _MAX_NAME_FRACTION * len(text)


@cache
def _load_key() -> bytes:
    """Read the user's key, or create it. If it cannot be stored, it lasts only for this process."""
    import platformdirs

    key_path = platformdirs.user_state_path("mdating") / _KEY_FILE_NAME
    new_key = secrets.token_bytes(_KEY_BYTES)
    if not os.path.exists(key_path):  # noqa: PTH110 (this never raises)
        with suppress(OSError):
            key_path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=key_path.parent, buffering=0) as key_file:
                key_file.write(new_key)
                key_path.hardlink_to(key_file.name)  # Unlike a rename, this keeps the key of a concurrent process.
    with suppress(OSError):
        return key_path.read_bytes() or new_key
    return new_key
