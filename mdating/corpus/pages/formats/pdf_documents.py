"""Open pdfium documents, which are reused because opening one takes time in proportion to its page count."""

import atexit
import io
import threading
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, override

from mdating.errors import UnreadablePageError
from mdating.io.paths import get_file_version

#: pdfium retains all that it has read, so a document is closed once its pages have read this many bytes.
MAX_RETAINED_BYTES = 32_000_000
_MAX_DOCUMENT_COUNT = 4


class _PdfStream(io.RawIOBase):
    """The stream of a document, which counts the bytes that are read.

    Its file is open only while the document is in use, so that the user can delete or replace it, and so that a forked
    process shares no file offset.
    """

    file: BinaryIO
    read_byte_count = 0

    @override
    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self.file.seek(offset, whence)

    @override
    def readinto(self, buffer: Buffer) -> int:
        byte_count: int = self.file.readinto(buffer)  # type: ignore[attr-defined]
        self.read_byte_count += byte_count
        return byte_count


class _OpenDocument(NamedTuple):
    document: Any
    stream: _PdfStream


# pdfium is not thread-safe, even for separate documents.
_pdfium_lock = threading.Lock()
# By path and file version, the least recently used first.
_open_documents: dict[tuple[Path, tuple[int, ...]], _OpenDocument] = {}


@contextmanager
def open_document(path: Path) -> Iterator[Any]:
    """Open a PDF, or reuse its open document, and hold the pdfium lock.

    Args:
        path: The PDF file.

    Yields:
        The `pypdfium2.PdfDocument`, which is valid only inside the context.

    Raises:
        UnreadablePageError: If pdfium fails, because the PDF is encrypted or corrupt.
    """
    import pypdfium2

    with _pdfium_lock, path.open("rb") as file:
        key = (path, get_file_version(path))
        try:
            document, stream = _open_documents.pop(key) if key in _open_documents else _load_document(file)
            stream.file = file
            try:
                yield document
            finally:
                _open_documents[key] = _OpenDocument(document, stream)
                if stream.read_byte_count > MAX_RETAINED_BYTES:
                    _open_documents.pop(key).document.close()
                elif len(_open_documents) > _MAX_DOCUMENT_COUNT:
                    _open_documents.pop(next(iter(_open_documents))).document.close()
        except pypdfium2.PdfiumError as error:
            raise UnreadablePageError(_describe_pdfium_error(error)) from error


def _load_document(file: BinaryIO) -> _OpenDocument:
    import pypdfium2

    _register_exit_handler()
    stream = _PdfStream()
    stream.file = file
    document = pypdfium2.PdfDocument(stream)
    stream.read_byte_count = 0  # Rebuilding a corrupt cross-reference table reads the whole file, but retains little.
    return _OpenDocument(document, stream)


@cache
def _register_exit_handler() -> None:
    """Register it after pypdfium2's own handler, which then runs later and has no open document to warn about."""
    atexit.register(_close_documents)


def _close_documents() -> None:
    with _pdfium_lock:
        while _open_documents:
            _, (document, _) = _open_documents.popitem()
            document.close()


def _describe_pdfium_error(error: Exception) -> str:
    if "password" in str(error):
        return "the PDF requires a password"
    if "security" in str(error):
        return "the PDF is encrypted with a certificate or digital rights management"
    return "the PDF is truncated or corrupt"
