"""The interface of a corpus download, and its execution with a statement of terms and a progress bar."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from rich.console import Console
from rich.progress import DownloadColumn, MofNCompleteColumn, Progress

#: The hidden subdirectory of a corpus that holds partial downloads and the record of finished ones.
STATE_DIRECTORY_NAME = ".mdating-download"

#: A function that is called with the amount of work that is complete, and the total amount.
type ProgressCallback = Callable[[int, int], None]


class CorpusDownload(ABC):
    """The download of one corpus into a directory. It can be repeated, and then fetches only what is missing.

    Args:
        directory: The directory of the corpus. It is created when the download runs.

    Attributes:
        counts_bytes: Whether progress is counted in bytes. Otherwise it is counted in pages.
    """

    counts_bytes = False

    def __init__(self, directory: Path) -> None:
        self.directory = directory.expanduser()
        self.state_directory = self.directory / STATE_DIRECTORY_NAME

    @abstractmethod
    def describe_corpus(self) -> list[str]:
        """Return the lines that state the source, size and terms of the corpus."""

    @abstractmethod
    def fetch_missing_files(self, on_progress: ProgressCallback) -> None:
        """Download and verify the files that `directory` lacks. `state_directory` must exist.

        Args:
            on_progress: Receives the progress.

        Raises:
            MdatingError: If the corpus is incomplete afterwards.
        """


def run_download(download: CorpusDownload, console: Console, *, confirm: Callable[[], bool] | None = None) -> bool:
    """State the size and terms of a corpus, and download it. Another process that does the same is waited for.

    Args:
        download: The corpus and its directory.
        console: Receives the statement and the progress bar.
        confirm: Is called after the statement, and returns whether to proceed. By default there is no question.

    Returns:
        False if `confirm` declined, in which case nothing is written.

    Raises:
        MdatingError: If the download fails.
        OSError: If the directory cannot be written.
    """
    for line in download.describe_corpus():
        printable_line = "".join(filter(str.isprintable, line))  # A server's text may contain terminal escape codes.
        console.print(printable_line, markup=False, highlight=False, soft_wrap=True)
    if confirm is not None and not confirm():
        return False

    download.state_directory.mkdir(parents=True, exist_ok=True)
    count_column = DownloadColumn() if download.counts_bytes else MofNCompleteColumn()
    progress = Progress(*Progress.get_default_columns(), count_column, console=console, redirect_stdout=False)
    with FileLock(download.state_directory / "lock"), progress:
        task = progress.add_task("Downloading", total=None)
        download.fetch_missing_files(lambda completed, total: progress.update(task, completed=completed, total=total))
    return True
