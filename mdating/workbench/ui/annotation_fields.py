"""The text fields in which the user annotates an entry."""

from nicegui import ui

from mdating.corpus.dates import parse_date
from mdating.workbench.entry import Entry
from mdating.workbench.service import WorkbenchService
from mdating.workbench.ui.widgets import assign_shortcut, bind_enter_key, create_text_field, display_errors, sync_field


class AnnotationFields:
    """The fields for the user's date and note, each of which is saved on change.

    The caller must call each `build_` method once, in the container where those fields belong.

    Args:
        service: The workbench.
        entry: The page or box to edit.
    """

    _date_field: ui.input
    _note_field: ui.input

    def __init__(self, service: WorkbenchService, entry: Entry) -> None:
        self._service = service
        self._entry = entry
        self._is_syncing = False  # Assigning a field's value calls its change handler, which must not save it then.

    def build_date_field(self) -> None:
        """Create the field for the user's date. Text that is not a date is saved too, and is flagged on blur."""
        self._date_field = create_text_field("Date", value=self._entry.user_date, placeholder="e.g. s. XIII ex.")
        assign_shortcut(self._date_field, "d")
        self._date_field.on_value_change(self._save_date)
        self._date_field.on("blur", self._validate_date, args=[])
        bind_enter_key(self._date_field, self._validate_date)
        self._validate_date()

    def build_note_field(self) -> None:
        """Create the text area for the user's note."""
        self._note_field = create_text_field("Your note", value=self._entry.user_note, line_count=2)
        assign_shortcut(self._note_field, "n")
        self._note_field.on_value_change(self._save_note)

    def sync_values(self, entry: Entry) -> None:
        """Show the values that another tab has saved, which the next keystroke here would otherwise overwrite.

        Args:
            entry: The current state of the entry in the database.
        """
        self._is_syncing = True
        sync_field(self._date_field, previous=self._entry.user_date, current=entry.user_date)
        sync_field(self._note_field, previous=self._entry.user_note, current=entry.user_note)
        self._is_syncing = False
        self._entry = entry

    def _save_date(self) -> None:
        if self._is_syncing:
            return
        with display_errors(self._date_field):
            self._service.set_user_date(self._entry, self._date_field.value)

    def _validate_date(self) -> None:
        with display_errors(self._date_field):
            if self._date_field.value.strip():
                parse_date(self._date_field.value)

    def _save_note(self) -> None:
        if self._is_syncing:
            return
        with display_errors():
            self._service.entries.set_user_note(self._entry.id, self._note_field.value)
