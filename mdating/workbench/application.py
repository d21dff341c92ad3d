"""The state that all browser tabs of a running workbench share.

Importing torch and loading a model takes seconds. The application exists before that, so the page table is served
immediately, and this module must import neither torch nor the service at the top.
"""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING

from mdating.errors import MdatingError
from mdating.report.console import print_to_stderr
from mdating.workbench.database import Database
from mdating.workbench.organizer import Organizer
from mdating.workbench.repositories.entries import EntryRepository
from mdating.workbench.repositories.settings import SettingsRepository
from mdating.workbench.repositories.table_rows import TableRowRepository
from mdating.workbench.repositories.thumbnails import ThumbnailRepository
from mdating.workbench.uploads import UploadStore

if TYPE_CHECKING:
    from mdating.workbench.service import WorkbenchService

_INTERRUPTED_DROP_MESSAGE = (
    "A drop was cut off when the workbench last stopped. Drop the same files again to add the rest of them."
)


class Application:
    """An open workbench, whose `WorkbenchService` becomes available once `start_service` has loaded the model.

    Args:
        database: The workbench database, which `close` closes. No other server may be using its directory.

    Attributes:
        database: The workbench database.
        entries: The pages and boxes. Like the next four attributes, it is usable before the service has started.
        table_rows: The rows of the page table.
        thumbnails: The thumbnails of the entries.
        organizer: The actions that can be undone.
        uploads: The storage of uploaded files.
        pending_errors: The messages of background errors that no browser tab has shown yet, oldest first.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self.entries = EntryRepository(database)
        self.table_rows = TableRowRepository(database)
        self.thumbnails = ThumbnailRepository(database)
        self.organizer = Organizer(database)
        self.uploads = UploadStore(database.directory)
        self.pending_errors: list[str] = []
        if self.uploads.discard_partial_uploads():
            self.report_error(_INTERRUPTED_DROP_MESSAGE)
        self._settings = SettingsRepository(database)
        self._service_future: Future[WorkbenchService] = Future()
        # A running future cannot be cancelled, which closing a tab that awaits it would otherwise do.
        self._service_future.set_running_or_notify_cancel()

    @property
    def service(self) -> WorkbenchService | None:
        """The service, or None while it is starting and if it failed to start."""
        if not self._service_future.done() or self._service_future.exception() is not None:
            return None
        return self._service_future.result()

    @property
    def model_checksum(self) -> str:
        """The checksum of the active model or, while that is loading, of the model that was last used."""
        service = self.service
        if service is None:
            return self._settings.get_model_checksum()
        return service.active_model.checksum

    async def wait_for_service(self) -> WorkbenchService:
        """Wait until the service has started.

        Returns:
            The service.

        Raises:
            MdatingError: If it failed to start.
        """
        return await asyncio.wrap_future(self._service_future)

    def start_service(self, inputs: Sequence[str], *, model_path: Path | None, device: str) -> WorkbenchService:
        """Load the model, start the service, and add the inputs of the command line.

        Args:
            inputs: Paths and IIIF URLs. One that cannot be added is reported by `report_error`. Their removed pages
                stay removed.
            model_path: A model file or a run directory, or None for the model that was last used.
            device: The name of the device to load models on, such as "auto" or "cuda:0".

        Returns:
            The service.

        Raises:
            MdatingError: If the model cannot be loaded.
        """
        try:
            from mdating.workbench.service import WorkbenchService

            service = WorkbenchService(self.database, model_path=model_path, device=device, on_error=self.report_error)
        except BaseException as error:
            self._service_future.set_exception(error)
            raise
        self._service_future.set_result(service)
        for path_or_url in inputs:
            try:
                _add_command_line_input(service, path_or_url)
            except MdatingError as error:
                self.report_error(str(error))
        return service

    def report_error(self, message: str) -> None:
        """Print a message to stderr, and queue it for the browser.

        Args:
            message: The text for the user.
        """
        print_to_stderr(f"mdating: {message}")
        self.pending_errors.append(message)

    def close(self) -> None:
        """Wait for the pages that are being dated, and close the database."""
        service = self.service
        if service is not None:
            service.worker.close()
        self.database.close()


def _add_command_line_input(service: WorkbenchService, text: str) -> None:
    """Add an input without restoring its removed pages, and raise `MdatingError` if it has no others."""
    from mdating.workbench.input_paths import parse_input_text  # Imports the page readers.

    result = service.add_input(parse_input_text(text), restore_removed=False)
    if not service.entries.get_entries(result.page_ids):
        raise MdatingError(f"You have removed every page of {text}. To restore them, press Add and enter it there.")
