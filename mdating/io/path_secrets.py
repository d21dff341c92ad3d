"""Recognition of the secrets in a URL's path, such as the token of a share link."""

import re
from urllib.parse import unquote

from mdating.io.fingerprints import FINGERPRINT_PATTERN, is_random_token, make_fingerprint

#: The hosts of file sharing services, on which the identifier of a file grants access to it.
SHARING_HOST_PATTERN = re.compile(
    r"""(?:^|\.)(?:
        dropbox(?:usercontent)?\.com | (?:drive|docs|photos|drive\.usercontent)\.google\.com | googleusercontent\.com
        | goo\.gl | sharepoint\.com | 1drv\.(?:ms|com) | onedrive\.live\.com | box\.com | wetransfer\.com | we\.tl
        | icloud\.com | mega\.nz
    )$""",
    re.IGNORECASE | re.VERBOSE,
)

# The paths that are always followed by a token. They are matched on any host, since some services are self-hosted.
_SHARE_LINK_PREFIX = re.compile(
    r"""(?:
        /scl/f[io] | /scl/fo/[^/]+ | /sh | /sh/[^/]+                              # Dropbox
        | /file(?:/u/\d)?/d | /drive(?:/u/\d)?/folders                            # Google Drive
        | /index\.php/s | /public\.php/dav/files | /publicpreview                 # Nextcloud and ownCloud
        | /:[a-z]:/(?:g|g/personal/[^/]+|[st]/[^/]+)                              # SharePoint
        | /shared/static                                                          # Box
    )/$""",
    re.VERBOSE,
)
# The segments that are followed by a token or by an ordinary name.
_SHARING_KEYWORD = re.compile(r"/(?:[sdf]|share[sd]?|sharing|signed|secure|private|links?|invite|dl)/$", re.IGNORECASE)
_MIN_TOKEN_LENGTH = 10
_TOKEN = re.compile(rf"[\w=+!.~-]{{{_MIN_TOKEN_LENGTH},}}", re.ASCII)
# Words and numbers with separators, such as "medieval-manuscripts", "Lat_6298", "Beinecke408" or "f001r".
_READABLE_WORD = r"(?:[A-Z]?[a-z]{1,13}|[A-Z]{1,8})?\d{0,12}[rv]?"
_READABLE_NAME = re.compile(rf"(?>{_READABLE_WORD}(?:[_.-]|$))+")
_HASH = re.compile("[0-9a-f]{32,}", re.IGNORECASE)
_UUID = re.compile("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_CLOUDINARY_SIGNATURE = re.compile(r"s--[\w-]{8,}--")
_FILE_EXTENSION = re.compile(r"\.(?:jpe?g|png|tiff?|jp2|webp|gif|bmp|pdf|json|xml|zip|html?|php|aspx)$", re.IGNORECASE)

# What follows the identifier of an image service, or of a manifest.
_IMAGE_API_SUFFIX = re.compile(r"/(?:info\.json|[^/]+/[^/]+/!?[\d.]+/(?:default|native|color|gr[ae]y|bitonal)\b.*)")
_MANIFEST_SUFFIX = re.compile(r"/manifest(?:\.json)?/?")
# What precedes a persistent identifier, or a Git commit.
_PUBLIC_IDENTIFIER_PREFIX = re.compile(
    r"(?:ark(?::|%3A)/?\d+|/10\.\d{4,9}|handle(?:\.net)?/[\d.]+|/(?:blob|raw|tree|commit|resolve)"
    r"|raw\.githubusercontent\.com/[^/]+/[^/]+)/$",
    re.IGNORECASE,
)
_SEGMENT = re.compile(rf"(?<=[/#])[^/#;]{{{_MIN_TOKEN_LENGTH},}}")


def redact_path_secrets(host: str, path: str) -> str:
    """Replace each segment of a path that looks like a credential by its fingerprint.

    Args:
        host: The URL's host name, without a port.
        path: The rest of the URL up to its query.

    Returns:
        The path. File extensions, and the identifiers of ARKs and IIIF resources, are kept.
    """

    def redact_segment(match: re.Match[str]) -> str:
        stem = _FILE_EXTENSION.sub("", match[0])
        extension = match[0].removeprefix(stem)
        prefix = path[: match.start()]
        suffix = path[match.end() :]
        if _is_secret(unquote(stem), host=host, prefix=prefix, suffix=suffix, is_file_name=bool(extension)):
            return make_fingerprint(stem) + extension
        return match[0]

    return _SEGMENT.sub(redact_segment, path)


def _is_secret(segment: str, *, host: str, prefix: str, suffix: str, is_file_name: bool) -> bool:
    """Classify a path segment by its form, and by the parts of the path before and after it."""
    if FINGERPRINT_PATTERN.search(segment):
        return False
    is_token = _TOKEN.fullmatch(segment) is not None
    if is_token and _SHARE_LINK_PREFIX.search(prefix) and (not is_file_name or prefix.endswith("/static/")):
        return True
    if _is_public_identifier(host=host, prefix=prefix, suffix=suffix):
        return False
    if is_random_token(segment) or _CLOUDINARY_SIGNATURE.fullmatch(segment):
        return True
    follows_keyword = _SHARING_KEYWORD.search(prefix) is not None
    is_hash = _HASH.fullmatch(segment) is not None
    if is_file_name or not is_token:
        return follows_keyword and is_hash

    is_opaque = _UUID.fullmatch(segment) is not None or not _READABLE_NAME.fullmatch(segment)
    if SHARING_HOST_PATTERN.search(host):
        return follows_keyword or is_opaque
    if follows_keyword:
        return is_opaque
    # A hash that is followed by a file's path signs that path, unless it is part of a IIIF identifier.
    is_iiif = _mentions_iiif(host, prefix) or _MANIFEST_SUFFIX.fullmatch(suffix) or _IMAGE_API_SUFFIX.search(suffix)
    return is_hash and bool(suffix.strip("/")) and not is_iiif


def _is_public_identifier(*, host: str, prefix: str, suffix: str) -> bool:
    if _SHARING_KEYWORD.search(prefix) and not _mentions_iiif(host, prefix):
        return False
    if _PUBLIC_IDENTIFIER_PREFIX.search(host + prefix) or _IMAGE_API_SUFFIX.fullmatch(suffix):
        return True
    is_last_name = not suffix.strip("/") or _MANIFEST_SUFFIX.fullmatch(suffix) is not None
    return is_last_name and _mentions_iiif(host, prefix)


def _mentions_iiif(host: str, prefix: str) -> bool:
    return "iiif" in f"{host}{prefix}".lower()
