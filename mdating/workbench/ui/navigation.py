"""The routes of the user interface, and the interfaces between the main window and its screens.

A route is the URL fragment without "#": `pages` (the table), `page/<entry ID>`, `volumes`, `volumes/<name>` or `model`.
upload_queue.js, page_table.js and scan_viewer.js use the same routes.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable
from urllib.parse import quote

from mdating.workbench.repositories.table_rows import TableRow
from mdating.workbench.repositories.volumes import VolumeKind

TABLE_ROUTE = "pages"
ENTRY_ROUTE = "page"
VOLUMES_ROUTE = "volumes"
MODEL_ROUTE = "model"


class Screen(Protocol):
    """A screen other than the page table."""

    async def show_content(self, route_parameter: str) -> None:
        """Show the content that the route names.

        Args:
            route_parameter: The decoded part of the route after the first "/", or "".
        """

    async def apply_changes(self, changed_rows: Sequence[TableRow]) -> None:
        """Update the screen after a change to the database or the active model.

        Args:
            changed_rows: The rows that have changed since the last call.
        """


class ExportScope(NamedTuple):
    """A set of rows that the export dialog offers.

    Attributes:
        description: A phrase that names the rows.
        entry_ids: The IDs of the pages and boxes, in export order.
        shows_units: Whether the screen shows units, so that the export includes them by default.
    """

    description: str
    entry_ids: list[int]
    shows_units: bool = False


@runtime_checkable
class ExportableScreen(Protocol):
    """A screen that shows entries, which an export contains by default."""

    def get_export_scope(self) -> ExportScope | None:
        """Get the entries in view.

        Returns:
            The entries, or None if the screen is empty.
        """


class Navigator(Protocol):
    """The operations of the main window that a screen may call."""

    def navigate_to_route(self, route: str) -> None:
        """Set the URL fragment, after which the browser requests the screen for it.

        Args:
            route: The fragment without "#".
        """

    def open_adjacent_page(self, offset: int) -> None:
        """Open the next or previous page in the table's current order.

        Args:
            offset: 1 for the next page, -1 for the previous one.
        """

    def remove_entries(self, entry_ids: Sequence[int]) -> None:
        """Remove entries and their boxes, and offer to undo that.

        Args:
            entry_ids: The IDs of pages or boxes.
        """

    def set_volume_kind(self, volume_names: Sequence[str], kind: VolumeKind) -> None:
        """Record whether some volumes are one book each, and offer to undo that.

        Args:
            volume_names: The names of existing volumes.
            kind: `MANUSCRIPT` or `LEAVES`.
        """


def make_entry_route(entry_id: int) -> str:
    """Build the route of an entry's screen.

    Args:
        entry_id: The ID of a page or box.

    Returns:
        The route, such as "page/12".
    """
    return f"{ENTRY_ROUTE}/{entry_id}"


def make_volume_route(volume_name: str) -> str:
    """Build the route of a volume's screen.

    Args:
        volume_name: The name of the volume.

    Returns:
        The route, with the name percent-encoded.

    Examples:
        >>> make_volume_route("box/Ms 7")
        'volumes/box%2FMs%207'
    """
    return f"{VOLUMES_ROUTE}/{quote(volume_name, safe='')}"
