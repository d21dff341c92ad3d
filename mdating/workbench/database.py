"""The connection to the SQLite file that holds the state of a workbench.

This module must not import torch: the page table is served from the database while the model is still loading.
"""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mdating.errors import MdatingError
from mdating.workbench.migrations import MIGRATIONS

DATABASE_FILE_NAME = "workbench.sqlite"
_APPLICATION_ID = int.from_bytes(b"mdat")
_BUSY_TIMEOUT_SECONDS = 30
_OWNER_ONLY_DIRECTORY_MODE = 0o700
_OWNER_ONLY_FILE_MODE = 0o600


def create_database_file(directory: Path) -> Path:
    """Create a workbench directory and an empty database file if they are missing, for the current user only.

    Args:
        directory: The workbench directory.

    Returns:
        The path of the SQLite file. An existing file is not opened or migrated.

    Raises:
        MdatingError: If `directory` has files but no database, or belongs to another user.
    """
    path = directory / DATABASE_FILE_NAME
    directory.mkdir(_OWNER_ONLY_DIRECTORY_MODE, parents=True, exist_ok=True)
    if not path.exists() and any(directory.iterdir()):
        raise MdatingError(
            f"{directory} contains other files and no {DATABASE_FILE_NAME}. "
            "A new workbench needs a new or empty directory."
        )
    if os.name == "posix" and directory.stat().st_uid != os.getuid():
        raise MdatingError(
            f"The directory {directory} belongs to another user, who could read the database. "
            "Pass a directory that you own with --workbench."
        )
    directory.chmod(_OWNER_ONLY_DIRECTORY_MODE)
    file_descriptor = os.open(path, os.O_CREAT | os.O_RDWR, _OWNER_ONLY_FILE_MODE)
    os.close(file_descriptor)
    return path


class Database:
    """A thread-safe connection to a workbench database, migrated to the current schema.

    Every change is on disk when the call that made it returns. Several processes may open the same file.

    Args:
        directory: The workbench directory. It is created if missing, and restricted to its owner.

    Attributes:
        directory: The absolute path of the workbench directory.
        path: The absolute path of the SQLite file.

    Raises:
        MdatingError: If `directory` has files but no database, or belongs to another user, or if the file is not a
            workbench database or has a newer schema version.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self.path = create_database_file(self.directory)
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(
            self.path, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._connection.row_factory = sqlite3.Row
        self._connection.create_function("sha256", 1, lambda content: hashlib.sha256(content).hexdigest())
        self._apply_migrations()
        # A write-ahead log, which earlier versions used, needs shared memory, and so is unsafe on a network drive.
        self.execute("PRAGMA journal_mode = DELETE")
        self.execute("PRAGMA synchronous = FULL")

    def close(self) -> None:
        """Close the connection."""
        with self._lock:
            self._connection.close()

    def execute(self, statement: str, *parameters: object) -> list[sqlite3.Row]:
        """Execute one SQL statement.

        Args:
            statement: The SQL, with a `?` for each parameter.
            *parameters: The values to bind.

        Returns:
            All rows of the result.

        Raises:
            MdatingError: If SQLite reports an error, such as a full disk.
        """
        try:
            with self._lock:
                return self._connection.execute(statement, parameters).fetchall()
        except sqlite3.Error as error:
            raise MdatingError(f"Cannot use {self.path}: {error}.") from error

    def fetch_value(self, statement: str, *parameters: object) -> Any:
        """Execute a query for a single value.

        Args:
            statement: The SQL, with a `?` for each parameter.
            *parameters: The values to bind.

        Returns:
            The first column of the first row, or None if there are no rows.

        Raises:
            MdatingError: If SQLite reports an error.
        """
        rows = self.execute(statement, *parameters)
        if not rows:
            return None
        return rows[0][0]

    def insert_row(self, statement: str, *parameters: object) -> int:
        """Execute an INSERT statement for one row.

        Args:
            statement: The SQL, with a `?` for each parameter.
            *parameters: The values to bind.

        Returns:
            The integer primary key of the row.

        Raises:
            MdatingError: If SQLite reports an error.
        """
        with self._lock:
            self.execute(statement, *parameters)
            return self.fetch_value("SELECT last_insert_rowid()")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the statements of a `with` block together, or roll them back if it raises.

        A nested block joins the enclosing transaction. Other threads wait until the outermost block ends.

        Yields:
            None.

        Raises:
            MdatingError: If the transaction cannot be started or committed.
        """
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            self.execute("BEGIN IMMEDIATE")
            try:
                yield
                self.execute("COMMIT")
            finally:
                self._connection.rollback()  # No effect after a commit.

    def _apply_migrations(self) -> None:
        """Apply all pending migrations in one transaction, so that a failure leaves the file unchanged."""
        with self.transaction():
            application_id = self.fetch_value("PRAGMA application_id")
            # A new, empty file has no application ID yet.
            if application_id != _APPLICATION_ID and self.execute("SELECT 1 FROM sqlite_master"):
                raise MdatingError(f"{self.path} is not a workbench database of mdating.")
            stored_version = self.fetch_value("PRAGMA user_version")
            if stored_version > len(MIGRATIONS):
                raise MdatingError(
                    f"{self.path} has schema version {stored_version}, and this release supports up to "
                    f"{len(MIGRATIONS)}: upgrade mdating to open it."
                )
            for version, statements in enumerate(MIGRATIONS[stored_version:], start=stored_version + 1):
                for statement in statements:
                    self.execute(statement)
                self.execute(f"PRAGMA user_version = {version}")
                self.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
