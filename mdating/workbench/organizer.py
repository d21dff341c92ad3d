"""The actions that change which rows exist and how they are grouped, with their undo stack.

This module does not import torch, so rows can be organized while the model is still loading.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mdating.report.plurals import format_count
from mdating.workbench.database import Database
from mdating.workbench.entry import Entry
from mdating.workbench.repositories.entries import EntryRepository
from mdating.workbench.repositories.volumes import VolumeKind, VolumeRepository


class _Action(NamedTuple):
    description: str
    revert_changes: Callable[[], object]
    removed_entries: Sequence[Entry] = ()


class Organizer:
    """Removes and groups rows, and undoes these actions from the last to the first.

    All browser tabs share the undo stack, which lasts until the server stops. The methods must be called from one
    thread, and raise `MdatingError` on a SQLite error.

    Args:
        database: The workbench database.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._entries = EntryRepository(database)
        self._volumes = VolumeRepository(database)
        self._actions: list[_Action] = []

    @property
    def can_undo(self) -> bool:
        """Whether the undo stack has an action."""
        return bool(self._actions)

    def remove_entries(self, entry_ids: Sequence[int]) -> str:
        """Remove entries and their boxes.

        If the preceding actions removed only boxes of these pages, they become part of this action.

        Args:
            entry_ids: The IDs of pages or boxes. Those that are removed already are skipped.

        Returns:
            The description of the action, or "" if it changed nothing.
        """
        removed_entries = self._entries.remove_entries(entry_ids)
        if not removed_entries:
            return ""
        page_ids = {entry.id for entry in removed_entries if not entry.box}
        while self._actions and _removed_only_boxes(self._actions[-1], page_ids):
            removed_entries.extend(self._actions.pop().removed_entries)

        counts = Counter("box" if entry.box else "page" for entry in removed_entries)
        phrases = [format_count(counts[noun], noun) for noun in ("page", "box") if counts[noun]]
        removed_ids = [entry.id for entry in removed_entries]
        description = f"{' and '.join(phrases)} removed"
        self._actions.append(_Action(description, lambda: self._entries.restore_entries(removed_ids), removed_entries))
        return description

    def move_to_volume(self, entry_ids: Sequence[int], volume_name: str) -> str:
        """Assign pages and all their boxes to a volume, which declares that volume a manuscript. No file is moved.

        Args:
            entry_ids: The IDs of pages or boxes. A box resolves to its page.
            volume_name: The name of a new or existing volume, or "" for none.

        Returns:
            The description of the action, or "" if none of the entries exists.
        """
        volume_name = volume_name.strip()
        previous_name_by_id = {entry.page_id: entry.volume for entry in self._entries.get_entries(entry_ids)}
        if not previous_name_by_id:
            return ""
        previous_kind = self._volumes.get_volume(volume_name).kind

        def revert_changes() -> None:
            for page_id, previous_name in previous_name_by_id.items():
                self._entries.set_volume([page_id], previous_name)
            self._store_kind(volume_name, previous_kind)

        with self._database.transaction():
            self._entries.set_volume(previous_name_by_id, volume_name)
            self._store_kind(volume_name, VolumeKind.MANUSCRIPT)
        outcome = f"put in “{volume_name}”" if volume_name else "made loose"
        description = f"{format_count(len(previous_name_by_id), 'page')} {outcome}"
        self._actions.append(_Action(description, revert_changes))
        return description

    def set_volume_kind(self, volume_names: Sequence[str], kind: VolumeKind) -> str:
        """Record whether the pages of some volumes belong to one book each.

        Args:
            volume_names: The names of existing volumes.
            kind: `MANUSCRIPT` or `LEAVES`.

        Returns:
            The description of the action, or "" if it changed nothing.
        """
        changed_volumes = [volume for volume in map(self._volumes.get_volume, volume_names) if volume.kind != kind]
        if not changed_volumes:
            return ""

        def revert_changes() -> None:
            for volume in changed_volumes:
                self._store_kind(volume.name, volume.kind)

        with self._database.transaction():
            for volume in changed_volumes:
                self._store_kind(volume.name, kind)
        subject = f"“{changed_volumes[0].name}”"
        if len(changed_volumes) > 1:
            subject = f"Each of {len(changed_volumes):,} folders"
        outcome = "one volume" if kind == VolumeKind.MANUSCRIPT else "unrelated leaves"
        description = f"{subject} marked as {outcome}"
        self._actions.append(_Action(description, revert_changes))
        return description

    def undo_action(self) -> str:
        """Revert the last action that has not been undone.

        Returns:
            Its description, or "" if there is none.
        """
        if not self._actions:
            return ""
        with self._database.transaction():
            self._actions[-1].revert_changes()
        return self._actions.pop().description

    def _store_kind(self, volume_name: str, kind: VolumeKind) -> None:
        if volume_name and self._volumes.get_volume(volume_name).kind != kind:
            self._volumes.set_kind(volume_name, kind)
            self._entries.increment_revisions(page.id for page in self._entries.list_volume_pages(volume_name))


def _removed_only_boxes(action: _Action, page_ids: set[int]) -> bool:
    """Test whether `action` removed boxes of the pages `page_ids`, and nothing else."""
    return bool(action.removed_entries) and all(entry.parent_id in page_ids for entry in action.removed_entries)
