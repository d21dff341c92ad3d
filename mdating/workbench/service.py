"""The operations of the workbench, independent of the user interface."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mdating.corpus.dates import parse_date
from mdating.corpus.orientation import Orientation
from mdating.corpus.pages.names import unescape_file_name
from mdating.corpus.pages.regions.region import Region
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.errors import DateError, MdatingError
from mdating.inference.results import Dating
from mdating.report.predictions.thumbnails import get_detected_orientation
from mdating.workbench.active_model import ActiveModel, activate_model
from mdating.workbench.database import Database
from mdating.workbench.entry import Entry
from mdating.workbench.known_bounds import validate_bounds
from mdating.workbench.page_identity import PageIdentifier
from mdating.workbench.page_importer import ImportResult, PageImporter
from mdating.workbench.prediction_worker import PredictionWorker
from mdating.workbench.repositories.entries import EntryRepository
from mdating.workbench.repositories.pages import PageRepository, sort_in_reading_order
from mdating.workbench.repositories.predictions import PredictionRepository
from mdating.workbench.repositories.settings import SettingsRepository
from mdating.workbench.repositories.volumes import VolumeRepository
from mdating.workbench.viewer_images import ViewerImageCache

_MAX_PRIORITIZED_PAGES = 2  # An input with more pages is dated in the batches.
_WARM_UP_PAGE_SIZE = (400, 400)


class WorkbenchService:
    """A workbench database with a loaded model that dates its entries in the background.

    An *entry* is a page, or a box that the user drew on one. It is *pending* while the active model has no prediction
    for it. Every method that accesses the database raises `MdatingError` on a SQLite error.

    Args:
        database: The workbench database.
        model_path: A model file or a run directory. With None, the model that was last used is loaded, or the shipped
            model if that fails.
        device: The name of the device to load models on, such as "auto" or "cuda:0".
        on_error: Called with a message for the user about an error that no caller can handle.

    Attributes:
        database: The workbench database.
        entries: The pages and boxes, with their annotations.
        pages: The images of the entries.
        importer: The addition of inputs. Pages that are added through it must be passed to `queue_pages`.
        identifier: The identification of pages by their content.
        predictions: The stored predictions.
        volumes: The names, kinds and sizes of the volumes.
        settings: The user's choices.
        viewer_images: The decoded scans for the viewer.
        worker: The background worker, which the owner of the service must close.

    Raises:
        MdatingError: If the model at `model_path` cannot be loaded.
    """

    def __init__(
        self, database: Database, *, model_path: Path | None, device: str, on_error: Callable[[str], None]
    ) -> None:
        self.database = database
        self.entries = EntryRepository(database)
        self.pages = PageRepository(database)
        self.importer = PageImporter(database, self.pages)
        self.identifier = PageIdentifier(database)
        self.predictions = PredictionRepository(database)
        self.volumes = VolumeRepository(database)
        self.viewer_images = ViewerImageCache(self.pages)
        self.settings = SettingsRepository(database)
        self._device = device
        active_model = self._load_initial_model(model_path, on_error)
        self.importer.refresh_files()
        self.predictions.delete_stale_predictions(self.entries.list_entries(), include_unreadable=False)
        self.worker = PredictionWorker(database, self.pages, active_model, on_error=on_error)
        self.worker.schedule_batch()

    @property
    def active_model(self) -> ActiveModel:
        """The model in use."""
        return self.worker.active_model

    def warm_up_model(self) -> None:
        """Date a generated page, so that the user's first page does not wait for the networks to be initialized."""
        with suppress(MdatingError):  # The user's first page raises the same error, and it is reported then.
            page = generate_page(age=0.5, writer=0, seed=0, size=_WARM_UP_PAGE_SIZE)
            self.active_model.model.predict(page)

    def select_model(self, model_path: Path | None, *, display_name: str = "") -> None:
        """Switch to another model. The predictions of earlier models are kept.

        Args:
            model_path: A model file or a run directory, or None for the shipped model.
            display_name: The name by which the user knows an uploaded file, or "" to use `model_path`.

        Raises:
            MdatingError: If the model cannot be loaded.
        """
        self.worker.active_model = activate_model(
            model_path, self.settings, device=self._device, display_name=display_name
        )
        self.worker.schedule_batch()

    def set_corpus_directory(self, directory: Path) -> None:
        """Set the directory of the active model's training pages.

        Args:
            directory: The root of the corpus that the model was trained on.

        Raises:
            MdatingError: If `directory` contains none of those pages.
        """
        references = self.active_model.model.calibrated_pipeline.references
        reference_paths = (directory / unescape_file_name(reference.file) for reference in references)
        if not any(path.is_file() for path in reference_paths):
            example = f", such as {references[0].file}" if references else ""
            raise MdatingError(f"The directory {directory} contains none of this model's training pages{example}.")
        self.settings.set_corpus_directory(self.active_model.checksum, directory.absolute())
        self.worker.active_model = replace(self.active_model, corpus_directory=directory.absolute())

    def add_input(self, path_or_url: str, *, restore_removed: bool = True) -> ImportResult:
        """Add a file, a directory or a IIIF URL, and queue its new, changed and unreadable pages.

        Args:
            path_or_url: The path of a file or directory, or the URL of a IIIF manifest or image.
            restore_removed: Whether to restore the pages of the input that the user has removed.

        Returns:
            The pages of the input, new or existing.

        Raises:
            MdatingError: If the input is a directory without pages.
        """
        result = self.importer.add_input(path_or_url, restore_removed=restore_removed)
        self.queue_pages(result.page_ids, prioritize=True)
        return result

    def queue_pages(self, entry_ids: Sequence[int], *, prioritize: bool) -> None:
        """Delete the stale and unreadable predictions of entries and their boxes, and signal the worker.

        Args:
            entry_ids: The IDs of pages or boxes.
            prioritize: Whether to date them immediately, if there are at most 2.
        """
        entries: list[Entry] = []
        for entry_id in entry_ids:
            entries.extend(self.entries.list_page_and_boxes(entry_id))
        self.predictions.delete_stale_predictions(entries, include_unreadable=True)
        if prioritize and len(entry_ids) <= _MAX_PRIORITIZED_PAGES:
            self.worker.prioritize_entries(entry_ids)
        self.worker.schedule_batch()

    def add_box(self, page_entry: Entry, region: Region) -> int:
        """Add a box to a page, and queue it with priority.

        Args:
            page_entry: The entry of a whole page, not of a box.
            region: The box, in pixels of the scan.

        Returns:
            The ID of the box.
        """
        reference_size = ",".join(map(str, region.reference_size))
        box_id = self.entries.add_box(page_entry.id, box=str(region), reference_size=reference_size)
        self.queue_pages([box_id], prioritize=True)
        return box_id

    def refresh_entry(self, entry: Entry) -> None:
        """Queue an entry with priority if it is pending, or if its source has changed. This may hash files.

        Args:
            entry: The page or box that the user has opened. The rest of its page is checked for changes too.
        """
        self.importer.refresh_page(self.entries.resolve_page(entry.page_id))
        page_and_boxes = self.entries.list_page_and_boxes(entry.page_id)
        self.predictions.delete_stale_predictions(page_and_boxes, include_unreadable=False)
        self.worker.schedule_batch()
        if self.get_dating(entry) is None:
            self.worker.prioritize_entries([entry.id])

    def retry_entry(self, entry: Entry) -> None:
        """Queue an unreadable entry again, with priority.

        Args:
            entry: A page or box.
        """
        self.queue_pages([entry.id], prioritize=True)

    def get_dating(self, entry: Entry) -> Dating | None:
        """Get the active model's prediction for an entry, within its known bounds.

        Args:
            entry: A page or box.

        Returns:
            The prediction, or None if it is pending.
        """
        return self.predictions.get_dating(entry, self.active_model.checksum)

    def get_orientation(self, page_entry: Entry) -> Orientation:
        """Get the orientation of a page in its scan.

        Args:
            page_entry: The entry of a whole page, not of a box.

        Returns:
            The orientation that the user set, or else the detected one, or upright while the page is pending.
        """
        if page_entry.orientation is not None:
            return page_entry.orientation
        dating = self.get_dating(page_entry)
        if dating is None:
            return Orientation(rotation=0, mirrored=False)
        return get_detected_orientation(dating)

    def set_orientation(self, page_entry: Entry, orientation: Orientation | None) -> None:
        """Set the orientation of a page and its boxes, and date them again with priority.

        Args:
            page_entry: The entry of a whole page, not of a box.
            orientation: Its orientation in the scan, or None for automatic detection.
        """
        entry_ids = [entry.id for entry in self.entries.list_page_and_boxes(page_entry.id)]
        with self.database.transaction():
            self.entries.set_orientation(entry_ids, orientation)
            self.predictions.delete_predictions(entry_ids)
        self.worker.prioritize_entries(entry_ids)

    def set_known_bounds(self, entry: Entry, *, earliest: str, latest: str) -> None:
        """Set the bounds to which the model's date of an entry is truncated.

        Args:
            entry: A page or box.
            earliest: The lower bound in any date notation, or "" for none.
            latest: The upper bound in any date notation, or "" for none.

        Raises:
            MdatingError: If `validate_bounds` rejects them. Nothing is stored then.
        """
        earliest = earliest.strip()
        latest = latest.strip()
        validate_bounds(self.active_model.model, earliest=earliest, latest=latest)
        with self.database.transaction():
            self.entries.set_known_bounds(entry.id, earliest=earliest, latest=latest)
            self.predictions.refresh_summaries(entry.id)

    def set_user_date(self, entry: Entry, date_text: str) -> None:
        """Store the user's date for an entry.

        Args:
            entry: A page or box.
            date_text: Any text. If it cannot be parsed as a date, it is stored without years.
        """
        not_before = None
        not_after = None
        with suppress(DateError):
            date_range = parse_date(date_text)
            not_before = date_range.not_before
            not_after = date_range.not_after
        self.entries.set_user_date(entry.id, date_text.strip(), not_before=not_before, not_after=not_after)

    def list_volume_pages(self, volume_name: str) -> list[Entry]:
        """List the active pages of a volume in reading order.

        Args:
            volume_name: The name of the volume.

        Returns:
            The pages, without their boxes.
        """
        has_single_source = self.volumes.get_volume(volume_name).source is not None
        return sort_in_reading_order(self.entries.list_volume_pages(volume_name), ignore_directories=has_single_source)

    def get_volume_datings(self, volume_name: str) -> dict[Entry, Dating]:
        """Get the predictions that the units of a volume are pooled from.

        Args:
            volume_name: The name of the volume.

        Returns:
            The prediction of each of its pages, in reading order. Pending pages are omitted.
        """
        dating_by_page = {page: self.get_dating(page) for page in self.list_volume_pages(volume_name)}
        return {page: dating for page, dating in dating_by_page.items() if dating is not None}

    def _load_initial_model(self, model_path: Path | None, on_error: Callable[[str], None]) -> ActiveModel:
        """Load `model_path`, or else the model that was last used, or else the shipped model."""
        if model_path is not None:
            return activate_model(model_path, self.settings, device=self._device)
        previous_path = self.settings.get_model_path()
        try:
            return activate_model(previous_path, self.settings, device=self._device)
        except MdatingError as error:
            if previous_path is None:
                raise
            shipped_model = activate_model(None, self.settings, device=self._device)
            on_error(f"{error} The shipped model is used instead.")
            return shipped_model
