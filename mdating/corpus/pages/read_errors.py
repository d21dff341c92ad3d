"""Translation of the exceptions of decoders and the file system into messages for users."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from mdating.corpus.pages.names import escape_file_name
from mdating.corpus.pages.regions.image_references import REGIONS_SUFFIXES
from mdating.errors import MdatingError, UnreadablePageError


@contextmanager
def translate_read_errors() -> Iterator[None]:
    """Convert any exception in the block to an `UnreadablePageError` that states the cause.

    Decoders raise many exception types for a corrupt file, so all are caught. An `MdatingError` passes through.

    Raises:
        UnreadablePageError: If the block raises any other exception. The message is shown as the page's note.
    """
    try:
        yield
    except MdatingError:
        raise
    except Exception as error:
        raise UnreadablePageError(_describe_error(error)) from error


def _describe_error(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "the file is missing"
    if isinstance(error, OSError) and error.strerror:
        return _describe_os_error(error)
    if isinstance(error, MemoryError):
        return "not enough memory to decode the image"
    if isinstance(error, Image.DecompressionBombError):
        return f"the image exceeds the limit in PIL.Image.MAX_IMAGE_PIXELS ({error})"
    if isinstance(error, ImportError):
        return f"the decoder for the file's format is not installed ({error})"
    if isinstance(error, NotImplementedError) or str(error).startswith("Unsupported BMP"):
        return f"this variant of the file's format is not supported ({error}): convert it to TIFF, PNG or JPEG"
    return f"the file is truncated or corrupt ({error})"


def _describe_os_error(error: OSError) -> str:
    """Describe a system error, and name the file if it is the page's XML regions file and not the image."""
    description = str(error.strerror)
    if error.errno == errno.ELOOP:
        description = "the path is a symbolic link loop"
    failed_path = Path(str(error.filename))
    if failed_path.suffix.lower() in REGIONS_SUFFIXES:
        return f"{escape_file_name(failed_path.name)}: {description}"
    return description
