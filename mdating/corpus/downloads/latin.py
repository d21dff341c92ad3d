"""The download of `latin-wide`, the shipped model's training corpus, from the sources of its pages."""

import csv
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import override

from mdating.corpus.downloads.download import CorpusDownload, ProgressCallback
from mdating.corpus.downloads.latin_pages import GITHUB_URL, LatinPage, fetch_latin_page, load_latin_pages
from mdating.corpus.pages.http.errors import ServerUnavailableError
from mdating.errors import MdatingError, UnreadablePageError
from mdating.io.atomic_write import write_csv
from mdating.io.paths import find_project_directory

CATALOGUE_PATH = find_project_directory("catalogues") / "latin-wide.csv"

_CATALOGUE_FILE_NAME = "catalogue.csv"
# The subdirectory of the corpus `latin`, on which the papers' experiments were run.
_SUBSET_NAME = "latin"
_TRAINING_COPY_MEGABYTES = 189
_WORKER_COUNT = 2
_MAX_LISTED_FAILURES = 10


class LatinDownload(CorpusDownload):
    """The download of the shipped model's training pages, with a catalogue of their dates, credits and licences.

    Args:
        directory: The directory of the corpus.
        base_url: The URL of GitHub, or of a mirror.
    """

    def __init__(self, directory: Path, *, base_url: str = GITHUB_URL) -> None:
        super().__init__(directory)
        self._base_url = base_url
        page_by_file = load_latin_pages()
        with CATALOGUE_PATH.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        self._pages = [page_by_file[row["file"]] for row in rows]
        self._rows = [row | {"file": page.relative_path} for row, page in zip(rows, self._pages, strict=True)]

    @override
    def describe_corpus(self) -> list[str]:
        repository_count = len({page.repository for page in self._pages})
        missing_count = sum(not (self.directory / page.relative_path).is_file() for page in self._pages)
        page_count_by_licence = Counter(row["licence"] for row in self._rows)
        return [
            f"Source: the shipped model's training pages, from {repository_count} GitHub repositories.",
            f"Size: {len(self._pages)} pages, of which {missing_count} are not yet in {self.directory}. The model's "
            f"reduced copies took {_TRAINING_COPY_MEGABYTES} MB. The originals are larger, by an unknown amount.",
            f"Terms: each source has its own, and a library may set more. {_CATALOGUE_FILE_NAME} credits each page.",
            *(f"{page_count:6} pages: {licence}" for licence, page_count in page_count_by_licence.most_common()),
        ]

    @override
    def fetch_missing_files(self, on_progress: ProgressCallback) -> None:
        # The catalogues come first, so that `mdating check` reports the pages that an unfinished download lacks.
        self._write_catalogues()
        failures: list[str] = []
        with ThreadPoolExecutor(_WORKER_COUNT) as executor:
            outcomes = executor.map(self._fetch_page, self._pages, buffersize=2 * _WORKER_COUNT)
            for completed_count, failure in enumerate(outcomes, start=1):
                if failure:
                    failures.append(failure)
                on_progress(completed_count, len(self._pages))
        if failures:
            listed_failures = "\n".join(failures[:_MAX_LISTED_FAILURES])
            raise MdatingError(
                f"{len(failures)} of {len(self._pages)} pages are missing from {self.directory}. The others can be "
                f"used, 'mdating check' lists the missing ones, and another run retries them.\n{listed_failures}"
            )

    def _fetch_page(self, page: LatinPage) -> str:
        """Return the cause of a failure that affects only this page, or an empty string."""
        try:
            fetch_latin_page(page, self.directory, base_url=self._base_url)
        except ServerUnavailableError as error:
            raise MdatingError(f"The download stopped: {error}. Running it again continues it.") from error
        except UnreadablePageError as error:
            return f"{page.relative_path}: {error}"
        return ""

    def _write_catalogues(self) -> None:
        subset_prefix = f"{_SUBSET_NAME}/"
        subset_rows = [
            row | {"file": row["file"].removeprefix(subset_prefix)}
            for row in self._rows
            if row["file"].startswith(subset_prefix)
        ]
        rows_by_path = {
            self.directory / _CATALOGUE_FILE_NAME: self._rows,
            self.directory / _SUBSET_NAME / _CATALOGUE_FILE_NAME: subset_rows,
        }
        # After the first run, a catalogue may have the user's corrections. Before it, one belongs to another corpus.
        started_marker = self.state_directory / "latin"
        for path in rows_by_path:
            if path.exists() and not started_marker.exists():
                raise MdatingError(f"{path} already exists. Choose another directory.")
        started_marker.touch()
        for path, rows in rows_by_path.items():
            if not path.exists():
                write_csv(path, list(self._rows[0]), rows)
