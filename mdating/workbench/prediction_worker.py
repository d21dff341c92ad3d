"""Background prediction of the pending entries."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from mdating.errors import MdatingError
from mdating.inference.remarks import Remark
from mdating.inference.results import Dating
from mdating.io.redaction import redact_urls
from mdating.report.predictions.thumbnails import make_thumbnail
from mdating.workbench.active_model import ActiveModel
from mdating.workbench.database import Database
from mdating.workbench.entry import Entry
from mdating.workbench.fingerprints import compute_source_fingerprint
from mdating.workbench.page_identity import PageIdentifier
from mdating.workbench.repositories.entries import EntryRepository
from mdating.workbench.repositories.locations import LocationRepository
from mdating.workbench.repositories.pages import PageRepository
from mdating.workbench.repositories.predictions import PredictionRepository
from mdating.workbench.repositories.settings import SettingsRepository
from mdating.workbench.repositories.table_rows import TableRowRepository

_BATCH_SIZE = 128
_PRIORITY_THREAD_COUNT = 2
_BATCH_THREAD_NICENESS = 5

_logger = logging.getLogger(__name__)


class PredictionWorker:
    """Dates every entry for which the active model has no prediction.

    A low-priority thread, which starts at construction, processes the pending entries in batches. A separate
    thread pool dates the entries that the user is waiting for, without waiting for a batch to end. Each page is
    identified by its pixel hash when it is dated. While none is pending, the missing pixel hashes are computed.

    Args:
        database: The workbench database.
        pages: The repository that the entries were added to, which holds the credentials of their URLs.
        active_model: The initial model.
        on_error: Called from a background thread with a message for the user, when an error pauses the worker.

    Attributes:
        active_model: The model that makes the predictions. Assigning another one cancels the running batch.
        is_paused: Whether batches are suspended, by the user or after an error.
    """

    def __init__(
        self, database: Database, pages: PageRepository, active_model: ActiveModel, *, on_error: Callable[[str], None]
    ) -> None:
        self._entries = EntryRepository(database)
        self._predictions = PredictionRepository(database)
        self._settings = SettingsRepository(database)
        self._table_rows = TableRowRepository(database)
        self._locations = LocationRepository(database)
        self._identifier = PageIdentifier(database)
        self._last_decoded_location_id = 0
        self._pages = pages
        self._on_error = on_error
        self.active_model = active_model
        self.is_paused = self._settings.is_paused()
        self._is_closed = False
        self._work_available = threading.Event()
        self._prioritized_ids: set[int] = set()
        self._priority_executor = ThreadPoolExecutor(_PRIORITY_THREAD_COUNT)
        self._batch_thread = threading.Thread(target=self._run_batch_loop, daemon=True)
        self._batch_thread.start()

    def schedule_batch(self) -> None:
        """Signal the batch thread to check for pending entries."""
        self._work_available.set()

    def set_paused(self, *, is_paused: bool) -> None:
        """Pause after the current page, or resume. The state persists across restarts.

        Args:
            is_paused: True to pause, or False to resume.

        Raises:
            MdatingError: If the state cannot be stored.
        """
        self.is_paused = is_paused
        self._settings.set_paused(is_paused=is_paused)
        self.schedule_batch()

    def prioritize_entries(self, entry_ids: Sequence[int]) -> None:
        """Date entries immediately in the background, even while the worker is paused.

        Args:
            entry_ids: The IDs of pages or boxes. Those that are not pending are skipped.
        """
        self._prioritized_ids.update(entry_ids)
        for entry_id in entry_ids:
            self._priority_executor.submit(self._predict_prioritized_entry, entry_id)

    def close(self) -> None:
        """Cancel the queued work, and wait for the pages that are being dated."""
        self._is_closed = True
        self.schedule_batch()
        self._priority_executor.shutdown(cancel_futures=True)
        self._batch_thread.join()

    def _predict_prioritized_entry(self, entry_id: int) -> None:
        with self._pause_on_error():
            entry = self._entries.get_entry(entry_id)
            active_model = self.active_model
            if entry is not None and self._is_pending(entry, active_model):
                self._predict_with_error_isolation([entry], active_model, is_cancelled=lambda: False)
        self._prioritized_ids.discard(entry_id)
        self.schedule_batch()

    def _run_batch_loop(self) -> None:
        # Only Linux applies niceness to the calling thread and its new threads instead of the whole process.
        if sys.platform == "linux":
            os.nice(_BATCH_THREAD_NICENESS)
        while self._work_available.wait() and not self._is_closed:
            self._work_available.clear()
            with self._pause_on_error():
                self._predict_next_batch(self.active_model)

    def _predict_next_batch(self, active_model: ActiveModel) -> None:
        if self.is_paused:
            return
        pending_ids = self._table_rows.list_pending_ids(active_model.checksum, max_count=_BATCH_SIZE)
        batch_ids = [entry_id for entry_id in pending_ids if entry_id not in self._prioritized_ids]
        entries = self._entries.get_entries(batch_ids)
        if not entries:
            self._identify_next_location()
            return

        def is_cancelled() -> bool:
            # The removal of the last entry indicates that the user removed the rest of the batch.
            is_last_entry_removed = self._entries.get_entry(entries[-1].id) is None
            has_model_changed = self.active_model is not active_model
            return self.is_paused or self._is_closed or has_model_changed or is_last_entry_removed

        self._predict_with_error_isolation(entries, active_model, is_cancelled=is_cancelled)
        self.schedule_batch()

    def _identify_next_location(self) -> None:
        location = self._locations.find_undecoded_location(after_id=self._last_decoded_location_id)
        if location is None:
            return
        self._last_decoded_location_id = location.id
        self._identifier.identify_pixels(location.id, self._pages.get_location_page(location))
        self.schedule_batch()

    @contextmanager
    def _pause_on_error(self) -> Iterator[None]:
        """Pause on an `MdatingError`, such as a full disk, which every later page would raise too."""
        try:
            yield
        except MdatingError as error:
            self.is_paused = True
            self._on_error(f"Background dating is paused after an error. {error}")

    def _predict_with_error_isolation(
        self, entries: Sequence[Entry], active_model: ActiveModel, *, is_cancelled: Callable[[], bool]
    ) -> None:
        """Date `entries`. After an unexpected exception, retry them one by one, so that only the faulty entry fails."""
        try:
            self._predict_entries(entries, active_model, is_cancelled=is_cancelled)
        except MdatingError:
            raise
        except Exception as error:
            if len(entries) == 1:
                _logger.exception("Prediction failed for the file %r.", entries[0].file)
                self._save_failure(entries[0], active_model, error)
                return
            for entry in entries:
                if not is_cancelled() and self._is_pending(entry, active_model):
                    self._predict_with_error_isolation([entry], active_model, is_cancelled=is_cancelled)

    def _predict_entries(
        self, entries: Sequence[Entry], active_model: ActiveModel, *, is_cancelled: Callable[[], bool]
    ) -> None:
        # Fingerprint before reading, so that a file which changes during the prediction is stale afterwards.
        fingerprints = [compute_source_fingerprint(entry) for entry in entries]
        pages = [self._pages.get_page(entry) for entry in entries]
        predictions = active_model.model.examine(pages)
        for entry, page, fingerprint, prediction in zip(entries, pages, fingerprints, predictions, strict=True):
            if not entry.box and prediction.dating.status != "unreadable":
                self._identifier.identify_pixels(entry.location_id, page)
            thumbnail = make_thumbnail(page, prediction.dating)
            self._predictions.save_prediction(
                entry, active_model.checksum, prediction.dating, source_fingerprint=fingerprint, thumbnail=thumbnail
            )
            if is_cancelled():
                return

    def _save_failure(self, entry: Entry, active_model: ActiveModel, error: Exception) -> None:
        """Store an "unreadable" prediction whose note contains `error`."""
        remark = Remark.from_message(redact_urls(f"dating failed: {error!r}"))
        dating = Dating(entry.file, entry.page_number, "unreadable", remarks=(remark,), region=entry.box)
        self._predictions.save_prediction(
            entry, active_model.checksum, dating, source_fingerprint=compute_source_fingerprint(entry), thumbnail=None
        )

    def _is_pending(self, entry: Entry, active_model: ActiveModel) -> bool:
        return self._predictions.get_unbounded_dating(entry, active_model.checksum) is None
