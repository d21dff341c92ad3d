"""The append-only log of predictions from which an interrupted `mdating predict` resumes.

A journal is a JSON Lines file. After `_HEADER`, each line is one record, an object with these keys:

- `result`: the serialized prediction for one page.
- `key`: a fingerprint of the version of mdating, the settings, the page's name and modification time, and whether the
  prediction includes an explanation.
- `digest`: a hash of the page's content.
- `checksum`: a fingerprint of the other three values, which detects a corrupt line.
"""

import json
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mdating import __version__
from mdating.config.settings import compute_fingerprint
from mdating.corpus.pages import Page
from mdating.errors import MdatingError, UnreadablePageError
from mdating.inference.model import PagePrediction
from mdating.inference.serialization import deserialize_result, serialize_result
from mdating.io.atomic_write import write_bytes
from mdating.report.console import print_to_stderr

# The file signature. Journals of earlier versions are recognized by these exact bytes, so they must never change.
_HEADER = b'{"mdating": "The pages of an unfinished predict. Run the same command again to carry on."}\n'


class ResumeJournal:
    """Appends one record for each new prediction, and reuses the valid records of an interrupted run.

    A record is valid only for the same `settings`, the same version of mdating, and a page with the same name,
    modification time and content. Write errors are ignored, so an unwritable journal does not abort the run.

    Args:
        path: The journal file, which need not exist.
        pages: All pages of the run, in order.
        settings: A JSON-serializable value with all other inputs of a prediction, such as the model's checksum.
        explanation_count: The predictions of `pages[:explanation_count]` include an explanation.
    """

    def __init__(self, path: Path, pages: Sequence[Page], *, settings: object, explanation_count: int) -> None:
        self._path = path
        self._pages = pages
        self._explanation_count = explanation_count
        # Modification times are read before any page is decoded, so modifying a file mid-run invalidates its record.
        self._record_keys = [
            compute_fingerprint(
                __version__, settings, repr(page), _read_modification_time(page), index < explanation_count
            )
            for index, page in enumerate(pages)
        ]
        self._serialized_result_by_index: dict[int, Any] = {}

    @contextmanager
    def open_for_run(self) -> Iterator[None]:
        """Load the valid records, and print the journal's path on standard error.

        If the `with` block succeeds, the file is deleted. If it raises, the file is retained for the next run.

        Yields:
            None.
        """
        previous_lines = self._read_lines()
        self._load_valid_records(previous_lines)
        if self._try_rewrite_file(previous_lines):
            self._print_start_message()
        try:
            yield
        except BaseException:
            self._print_interruption_message()
            raise
        with suppress(OSError):
            self._path.unlink()

    def resume_predictions(
        self, predict_pages: Callable[[list[Page], int], Iterator[PagePrediction]]
    ) -> Generator[PagePrediction]:
        """Yield the recorded predictions, and compute and record the missing ones. Call it inside `open_for_run`.

        Args:
            predict_pages: Called as `predict_pages(pending_pages, count)` with the pages that have no valid record. It
                must yield one prediction for each, with an explanation for `pending_pages[:count]`.

        Yields:
            The prediction for every page of the run, in order.
        """
        pending_indices = [index for index in range(len(self._pages)) if index not in self._serialized_result_by_index]
        pending_pages = [self._pages[index] for index in pending_indices]
        pending_explanation_count = sum(index < self._explanation_count for index in pending_indices)
        new_predictions = predict_pages(pending_pages, pending_explanation_count)

        for index in range(len(self._pages)):
            if index in self._serialized_result_by_index:
                yield PagePrediction(*deserialize_result(self._serialized_result_by_index[index]))
                continue
            prediction = next(new_predictions)
            if prediction.dating.status != "unreadable":  # The next run retries unreadable pages.
                self._append_record(index, prediction)
            yield prediction
        # Exhaust the iterator, so that it closes its progress bar and its threads.
        next(new_predictions, None)

    def _read_lines(self) -> list[bytes]:
        """Read the lines after the header. The list is empty if the file is missing or is not a journal."""
        if not is_resume_journal(self._path):
            return []
        return self._path.read_bytes().splitlines()[1:]

    def _load_valid_records(self, lines: Sequence[bytes]) -> None:
        """Store the result of each record whose checksum is correct, and whose key and digest match a page."""
        record_by_key = {}
        for line in lines:
            with suppress(ValueError, KeyError, TypeError):  # The line is corrupt or truncated.
                record = json.loads(line)
                checksum = record.pop("checksum")
                if checksum == compute_fingerprint(record):
                    record_by_key[record["key"]] = record

        for index, key in enumerate(self._record_keys):
            if key not in record_by_key:
                continue
            record = record_by_key[key]
            with suppress(UnreadablePageError):
                if record["digest"] == self._pages[index].compute_digest():
                    self._serialized_result_by_index[index] = record["result"]

    def _try_rewrite_file(self, lines: Sequence[bytes]) -> bool:
        """Replace the file with the header and the newline-terminated `lines`. Return whether that succeeded."""
        # Records that are invalid for this run are retained, because the user may only have mistyped an option.
        try:
            write_bytes(self._path, _HEADER + b"".join(line + b"\n" for line in lines))
        except MdatingError:
            return False
        return True

    def _append_record(self, index: int, prediction: PagePrediction) -> None:
        # A write error, such as a full disk, must not abort the run.
        with suppress(OSError, UnreadablePageError), self._path.open("ab") as journal_file:
            record = {
                "result": serialize_result(prediction),
                "key": self._record_keys[index],
                "digest": self._pages[index].compute_digest(),
            }
            record_with_checksum = record | {"checksum": compute_fingerprint(record)}
            line = json.dumps(record_with_checksum).encode() + b"\n"
            if journal_file.tell() == 0:  # A concurrent run has finished, and has deleted the file.
                line = _HEADER + line
            journal_file.write(line)
            journal_file.flush()
            self._serialized_result_by_index[index] = record["result"]

    def _print_start_message(self) -> None:
        message = f"Until the run completes, predictions are saved to the resume journal {self._path}"
        recorded_count = len(self._serialized_result_by_index)
        if recorded_count:
            message = f"Resuming: {recorded_count} of {len(self._pages)} pages have a saved prediction. {message}"
        print_to_stderr(message)

    def _print_interruption_message(self) -> None:
        recorded_count = len(self._serialized_result_by_index)
        if recorded_count:
            print_to_stderr(
                f"Predictions for {recorded_count} of {len(self._pages)} pages are saved in {self._path}. "
                "Run the same command again to resume."
            )


def is_resume_journal(path: Path) -> bool:
    """Test whether a file starts with the header of a journal.

    Args:
        path: The path to test, which need not exist.

    Returns:
        True if `path` is a readable regular file that starts with the header.
    """
    try:
        if not path.is_file():
            return False
        with path.open("rb") as journal_file:
            return journal_file.read(len(_HEADER)) == _HEADER
    except OSError:
        return False


def _read_modification_time(page: Page) -> int | None:
    """Read the modification time of the page's file in nanoseconds, or return None if it has no accessible file."""
    if page.path is None:
        return None
    try:
        return page.path.stat().st_mtime_ns
    except OSError, ValueError:
        return None
