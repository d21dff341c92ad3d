"""File names of pages: escaping them for display, and deriving unique names for output files."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mdating.corpus.pages.directories import PAGE_SUFFIX_PATTERN

if TYPE_CHECKING:
    from mdating.corpus.pages.page import Page

# Python represents a byte of a file name that is not valid UTF-8 as a lone surrogate (PEP 383).
_SURROGATE = r"[\udc80-\udcff]"
# What follows the backslash in an escape sequence: the code of a backslash, or of a byte from 0x80 up.
_ESCAPE_CODE = "x(5c|[89a-f][0-9a-f])"
# The characters that Windows forbids in a file name, apart from the path separators.
_FORBIDDEN_CHARACTER = r'[<>:"|?*\x00-\x1f]'

_MAX_PARENT_COUNT = 4
# File systems allow 255 bytes. The rest is left for a page number, a counter and an extension.
_MAX_STEM_BYTES = 200


def escape_file_name(name: str) -> str:
    r"""Convert a file name to text that can be encoded as UTF-8.

    A byte that is not valid UTF-8 is written as in a shell's `$'…'`. A backslash is escaped where it would
    otherwise start such a sequence, so different names always have different results.

    Args:
        name: A file name or path, as `os.fsdecode` returns it.

    Returns:
        The escaped name.

    Examples:
        >>> print(escape_file_name("caf\udce9.jpg"), escape_file_name("café.jpg"))
        caf\xe9.jpg café.jpg
    """
    if os.name == "nt":  # Windows names are Unicode, and the backslash is the path separator.
        return name
    return re.sub(rf"{_SURROGATE}|\\(?={_ESCAPE_CODE})", lambda match: f"\\x{_get_byte_value(match[0]):02x}", name)


def unescape_file_name(text: str) -> str:
    """Invert `escape_file_name`.

    Args:
        text: An escaped file name or path.

    Returns:
        The name that opens the file.
    """
    if os.name == "nt":
        return text
    return re.sub(rf"\\{_ESCAPE_CODE}", lambda match: bytes.fromhex(match[1]).decode(errors="surrogateescape"), text)


def make_output_names(pages: Sequence[Page]) -> list[str]:
    """Make a file name for each page's outputs that is unique even on a case-insensitive file system.

    The name is the stem of the page's file. Parent directories and the extension are added only where two files
    have the same stem, the page number only for a multi-page file, and a counter only if names still collide.

    Args:
        pages: All the pages whose outputs go to one directory.

    Returns:
        One name for each page, without an extension. A name may contain dots.
    """
    stem_by_file = _select_stems(page.file for page in pages)
    multi_page_files = {page.file for page in pages if page.number > 1}
    names = []
    for page in pages:
        name = stem_by_file[page.file]
        if page.file in multi_page_files:
            name += f"-p{page.number:04}"
        names.append(name)
    return _number_duplicates(names)


def _select_stems(files: Iterable[str]) -> dict[str, str]:
    """Select each file's stem. Files whose stems collide get the shortest naming scheme with the fewest collisions."""
    candidates_by_file = {file: _list_stem_candidates(file) for file in files}
    files_by_stem = defaultdict(list)
    for file, candidates in candidates_by_file.items():
        files_by_stem[_normalize_name(candidates[0])].append(file)

    stem_by_file: dict[str, str] = {}
    for colliding_files in files_by_stem.values():
        # Each scheme is the tuple of the stems that it assigns to `colliding_files`.
        schemes = zip(*(candidates_by_file[file] for file in colliding_files), strict=True)
        best_scheme = max(schemes, key=_count_distinct_names)
        stem_by_file.update(zip(colliding_files, best_scheme, strict=True))
    return stem_by_file


def _list_stem_candidates(file: str) -> list[str]:
    """List the stems for `file`: with 0 to `_MAX_PARENT_COUNT` parent directories, then also with its extension."""
    file = re.sub(_SURROGATE, lambda match: f"%{_get_byte_value(match[0]):02X}", unescape_file_name(file))
    components = [component for component in re.split(r"[\\/]", file) if component.strip(".")]
    *parents, name = components or ["page"]
    suffix = Path(name).suffix
    if not PAGE_SUFFIX_PATTERN.fullmatch(suffix) and suffix != ".json":
        suffix = ""
    stem = name.removesuffix(suffix)
    stem_with_extension = stem + suffix.replace(".", "-")

    candidates = []
    for base_name in (stem, stem_with_extension):
        for parent_count in range(_MAX_PARENT_COUNT + 1):
            nearest_parents = parents[max(0, len(parents) - parent_count) :]
            candidates.append(_sanitize_stem("-".join([*nearest_parents, base_name])))
    return candidates


def _sanitize_stem(stem: str) -> str:
    """Replace forbidden characters, and keep only the last `_MAX_STEM_BYTES` bytes."""
    encoded_stem = re.sub(_FORBIDDEN_CHARACTER, "_", stem).encode(errors="replace")
    return encoded_stem[-_MAX_STEM_BYTES:].decode(errors="ignore")


def _number_duplicates(names: list[str]) -> list[str]:
    """Append "-2", "-3" and so on to repeated names, skipping any number that would cause another collision."""
    used_keys = set(map(_normalize_name, names))
    counter_by_key = Counter[str]()
    unique_names = []
    for name in names:
        key = _normalize_name(name)
        counter_by_key[key] += 1
        if counter_by_key[key] > 1:
            while f"{key}-{counter_by_key[key]}" in used_keys:
                counter_by_key[key] += 1
            name = f"{name}-{counter_by_key[key]}"
            used_keys.add(_normalize_name(name))
        unique_names.append(name)
    return unique_names


def _count_distinct_names(names: Iterable[str]) -> int:
    return len(set(map(_normalize_name, names)))


def _normalize_name(name: str) -> str:
    """Normalize `name` as a file system does that ignores case and Unicode composition."""
    return unicodedata.normalize("NFC", name).casefold()


def _get_byte_value(character: str) -> int:
    """Return the byte that a surrogate or an ASCII character represents."""
    return ord(character) & 0xFF
