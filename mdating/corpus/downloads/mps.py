"""The download of the Medieval Paleographical Scale (MPS) from Zenodo."""

import json
import shutil
from functools import cached_property
from pathlib import Path
from typing import override

from rich.filesize import decimal as format_byte_count

from mdating.corpus.downloads.archives import move_files, unpack_file
from mdating.corpus.downloads.download import CorpusDownload, ProgressCallback
from mdating.corpus.downloads.zenodo import ZENODO_URL, ZenodoFile, ZenodoRecord, fetch_record
from mdating.corpus.pages.directories import is_page_file, walk_files
from mdating.corpus.pages.http.resumable import download_resumably
from mdating.errors import MdatingError
from mdating.io.atomic_write import write_text

MPS_RECORD_ID = 1194357


class MpsDownload(CorpusDownload):
    """The download of MPS. Each file is verified by the record's MD5 checksum, unpacked, and then deleted.

    Args:
        directory: The directory of the corpus.
        base_url: The URL of Zenodo, or of a mirror.
    """

    counts_bytes = True

    def __init__(self, directory: Path, *, base_url: str = ZENODO_URL) -> None:
        super().__init__(directory)
        self._base_url = base_url
        self._unfinished_marker = self.state_directory / "unfinished"

    @property
    def is_unfinished(self) -> bool:
        """Whether a download into the directory has started and not finished."""
        return self._unfinished_marker.exists()

    @property
    def has_pages(self) -> bool:
        """Whether the directory has any page with an MPS file name."""
        paths = walk_files(self.directory) if self.directory.is_dir() else []
        return any(path.name.upper().startswith("MPS") and is_page_file(path) for path in paths)

    @override
    def describe_corpus(self) -> list[str]:
        record = self._record
        total_size = format_byte_count(sum(file.byte_count for file in record.files))
        missing_size = format_byte_count(sum(file.byte_count for file in self._list_missing_files()))
        return [
            f"Source: {record.title}, {ZENODO_URL}/records/{MPS_RECORD_ID}",
            f"Size: {total_size}, of which {missing_size} is not yet in {self.directory}. Unpacking needs more space.",
            f"Terms: {record.licence or 'no licence stated'}. The record's page has the conditions and the citation.",
        ]

    @override
    def fetch_missing_files(self, on_progress: ProgressCallback) -> None:
        missing_files = self._list_missing_files()
        total_bytes = sum(file.byte_count for file in missing_files)
        completed_bytes = 0

        def report_progress(file_bytes: int) -> None:
            on_progress(completed_bytes + file_bytes, total_bytes)

        self._unfinished_marker.touch()
        for file in missing_files:
            download_path = self.state_directory / "files" / file.name
            download_path.parent.mkdir(exist_ok=True)
            download_resumably(
                file.url, download_path, byte_count=file.byte_count, md5=file.md5, on_progress=report_progress
            )
            self._install_file(file, download_path)
            completed_bytes += file.byte_count
        on_progress(total_bytes, total_bytes)
        if not self.has_pages:
            file_names = ", ".join(file.name for file in self._record.files)
            raise MdatingError(f"Found no page named like MPS1300_0056.ppm in the record's files: {file_names}.")
        self._unfinished_marker.unlink()

    @cached_property
    def _record(self) -> ZenodoRecord:
        return fetch_record(MPS_RECORD_ID, base_url=self._base_url)

    def _list_missing_files(self) -> list[ZenodoFile]:
        return [file for file in self._record.files if not self._is_installed(file)]

    def _is_installed(self, file: ZenodoFile) -> bool:
        try:
            relative_paths = json.loads(self._get_listing_path(file).read_bytes())
        except FileNotFoundError:
            return False
        return all((self.directory / relative_path).is_file() for relative_path in relative_paths)

    def _install_file(self, file: ZenodoFile, download_path: Path) -> None:
        """Unpack a verified download into a hidden directory first, so that the corpus never has a partial page."""
        staging_directory = self.state_directory / "staging"
        shutil.rmtree(staging_directory, ignore_errors=True)  # A killed process leaves it behind.
        staging_directory.mkdir()
        try:
            unpack_file(download_path, staging_directory)
            relative_paths = move_files(staging_directory, self.directory)
        finally:
            shutil.rmtree(staging_directory)
        write_text(self._get_listing_path(file), json.dumps(relative_paths))
        download_path.unlink()

    def _get_listing_path(self, file: ZenodoFile) -> Path:
        return self.state_directory / f"{file.name}.{file.md5}.json"
