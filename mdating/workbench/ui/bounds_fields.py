"""The two text fields for the known bounds of an entry's date."""

import asyncio
from dataclasses import replace
from functools import partial

from nicegui import html, ui

from mdating.errors import MdatingError
from mdating.workbench.entry import Entry
from mdating.workbench.known_bounds import parse_bound, validate_bounds
from mdating.workbench.service import WorkbenchService
from mdating.workbench.ui.widgets import bind_enter_key, create_text_field, display_errors, sync_field

_VALIDATION_DELAY_SECONDS = 1
# A field also loses the focus when the user switches to another window, perhaps in the middle of a year.
_EMIT_IF_WINDOW_FOCUSED = "() => document.hasFocus() && emit()"


class BoundsFields:
    """The fields "Not before" and "Not after", which are created in the current container.

    The start of a year is a year too, so a bound is stored only when the user presses Enter or leaves its field.
    Invalid text is refused by the field, also during a pause in typing, and the stored bound stays in force.

    Args:
        service: The workbench.
        entry: The page or box to edit.
    """

    def __init__(self, service: WorkbenchService, entry: Entry) -> None:
        self._service = service
        self._entry = entry
        self._edit_count = 0
        with html.div().classes("bounds-fields"):
            self._earliest_field = create_text_field("Not before", value=entry.known_earliest)
            self._latest_field = create_text_field("Not after", value=entry.known_latest)
        self._edited_field = self._earliest_field
        for field in (self._earliest_field, self._latest_field):
            field.on_value_change(partial(self._validate_after_delay, field))
            bind_enter_key(field, self._save_bounds)
            field.on("focusout", self._save_bounds, js_handler=_EMIT_IF_WINDOW_FOCUSED)

    def sync_values(self, entry: Entry) -> None:
        """Show the bounds that another tab has saved.

        Args:
            entry: The current state of the entry in the database.
        """
        sync_field(self._earliest_field, previous=self._entry.known_earliest, current=entry.known_earliest)
        sync_field(self._latest_field, previous=self._entry.known_latest, current=entry.known_latest)
        self._entry = entry

    async def _validate_after_delay(self, field: ui.input) -> None:
        self._edited_field = field
        self._edit_count += 1
        edit_count = self._edit_count
        await asyncio.sleep(_VALIDATION_DELAY_SECONDS)
        if edit_count == self._edit_count and not field.is_deleted:
            self._validate_fields()

    def _save_bounds(self) -> None:
        bounds = self._validate_fields()
        if bounds is None or bounds == (self._entry.known_earliest, self._entry.known_latest):
            return
        earliest, latest = bounds
        with display_errors():
            self._service.set_known_bounds(self._entry, earliest=earliest, latest=latest)
            self._entry = replace(self._entry, known_earliest=earliest, known_latest=latest)

    def _validate_fields(self) -> tuple[str, str] | None:
        """Show each error by its field, and return the bounds that can be stored, if any."""
        earliest = _read_bound(self._earliest_field, stored_text=self._entry.known_earliest)
        latest = _read_bound(self._latest_field, stored_text=self._entry.known_latest)
        try:
            validate_bounds(self._service.active_model.model, earliest=earliest, latest=latest)
        except MdatingError as error:
            self._edited_field.error = self._edited_field.error or str(error)
            return None
        return earliest, latest


def _read_bound(field: ui.input, *, stored_text: str) -> str:
    """Return the text of a field. If that is not a date, show the error and return `stored_text`."""
    text = field.value.strip()
    with display_errors(field):
        parse_bound(text, is_upper=False)
        return text
    return stored_text
