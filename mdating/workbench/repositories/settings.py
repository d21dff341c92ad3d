"""Storage of the user's choices that persist across restarts."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from mdating.workbench.database import Database

# These keys are stored in users' databases, and must not change.
_MODEL_PATH_KEY = "model"
_MODEL_CHECKSUM_KEY = "checksum"
_PAUSED_KEY = "stopped"
_CORPUS_DIRECTORY_KEY_PREFIX = "corpus "  # Followed by the checksum of a model.
_RECENT_MODELS_KEY = "recent models"
_MAX_RECENT_MODELS = 8


class RecentModel(NamedTuple):
    """A model file that the user has loaded. The order of the fields is stored in users' databases.

    Attributes:
        name: The name on its model card.
        path: The absolute path of its file or run directory.
        checksum: The SHA-256 of its file.
        upload_name: The original name of an uploaded file, or "".
    """

    name: str
    path: Path
    checksum: str
    upload_name: str


class SettingsRepository:
    """The `settings` table.

    Every method that accesses the database raises `MdatingError` on a SQLite error.

    Args:
        database: The workbench database.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_model_path(self) -> Path | None:
        """Get the path of the model that was last loaded.

        Returns:
            The path, or None for the shipped model and in a new workbench.
        """
        return _decode_path(self._get_value(_MODEL_PATH_KEY))

    def get_model_checksum(self) -> str:
        """Get the checksum of the model that was last loaded.

        Returns:
            The SHA-256 of its file, or "" in a new workbench.
        """
        return self._get_value(_MODEL_CHECKSUM_KEY)

    def set_model(self, *, path: Path | None, checksum: str) -> None:
        """Store which model is in use.

        Args:
            path: The absolute path of its file or run directory, or None for the shipped model.
            checksum: The SHA-256 of its file.
        """
        with self._database.transaction():
            self._set_value(_MODEL_PATH_KEY, _encode_path(path))
            self._set_value(_MODEL_CHECKSUM_KEY, checksum)

    def list_recent_models(self) -> list[RecentModel]:
        """List the models that were loaded last, apart from the shipped one.

        Returns:
            At most 8 models, the most recent first. Their files may be missing.
        """
        records = json.loads(self._get_value(_RECENT_MODELS_KEY) or "[]")
        return [
            RecentModel(name, _decode_path(path_text) or Path(), checksum, upload_name)
            for name, path_text, checksum, upload_name in records
        ]

    def add_recent_model(self, model: RecentModel) -> None:
        """Put a model first among the recent ones, and delete any earlier record of its path or checksum.

        Args:
            model: The model. If it has no `upload_name`, it keeps that of an earlier record of its path.
        """
        with self._database.transaction():
            other_models = []
            for earlier in self.list_recent_models():
                if earlier.path == model.path:
                    model = model._replace(upload_name=model.upload_name or earlier.upload_name)
                elif earlier.checksum != model.checksum:
                    other_models.append(earlier)
            models = [model, *other_models][:_MAX_RECENT_MODELS]
            records = [(name, _encode_path(path), checksum, upload) for name, path, checksum, upload in models]
            self._set_value(_RECENT_MODELS_KEY, json.dumps(records))

    def get_corpus_directory(self, model_checksum: str) -> Path | None:
        """Get the directory of a model's training pages.

        Args:
            model_checksum: The SHA-256 of the model file.

        Returns:
            The directory, or None if the user has not set one.
        """
        return _decode_path(self._get_value(_CORPUS_DIRECTORY_KEY_PREFIX + model_checksum))

    def set_corpus_directory(self, model_checksum: str, directory: Path) -> None:
        """Store the directory of a model's training pages.

        Args:
            model_checksum: The SHA-256 of the model file.
            directory: An absolute path.
        """
        self._set_value(_CORPUS_DIRECTORY_KEY_PREFIX + model_checksum, _encode_path(directory))

    def is_paused(self) -> bool:
        """Check whether the user has paused background prediction.

        Returns:
            The value last given to `set_paused`, or False in a new workbench.
        """
        return bool(self._get_value(_PAUSED_KEY))

    def set_paused(self, *, is_paused: bool) -> None:
        """Store whether background prediction is paused.

        Args:
            is_paused: True if it is paused, or False if it is running.
        """
        self._set_value(_PAUSED_KEY, "yes" if is_paused else "")

    def _get_value(self, key: str) -> str:
        return self._database.fetch_value("SELECT value FROM settings WHERE name = ?", key) or ""

    def _set_value(self, key: str, value: str) -> None:
        self._database.execute("INSERT OR REPLACE INTO settings (name, value) VALUES (?, ?)", key, value)


def _encode_path(path: Path | None) -> str:
    if path is None:
        return ""
    from mdating.corpus.pages.names import escape_file_name  # Lazy: its package imports the image decoders.

    return escape_file_name(os.fspath(path))


def _decode_path(value: str) -> Path | None:
    if not value:
        return None
    from mdating.corpus.pages.names import unescape_file_name  # Lazy: its package imports the image decoders.

    return Path(unescape_file_name(value))
