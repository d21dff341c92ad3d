"""`mdating download`: fetch a real corpus from its source."""

import shlex
import sys
from pathlib import Path

from rich.console import Console

from mdating.corpus.downloads.download import run_download
from mdating.corpus.downloads.latin import LatinDownload
from mdating.corpus.downloads.mps import MpsDownload
from mdating.report.console import make_console, print_to_stderr

_DOWNLOAD_CLASS_BY_NAME: dict[str, type[MpsDownload | LatinDownload]] = {"mps": MpsDownload, "latin": LatinDownload}
_EXPERIMENT_BY_NAME = {"mps": "mps_augmentation", "latin": "script_network"}


def run_command(*, corpus_name: str, directory: Path, base_url: str | None, assume_yes: bool) -> bool:
    """State the size and terms of a corpus, and download it.

    Args:
        corpus_name: "mps" or "latin".
        directory: The directory of the corpus.
        base_url: The URL of a mirror of Zenodo or GitHub, or None for that site.
        assume_yes: Whether to proceed without a question. There is none if standard input is not a terminal.

    Returns:
        False if the user declined.

    Raises:
        MdatingError: If the download fails or is incomplete.
    """
    options = {} if base_url is None else {"base_url": base_url}
    download = _DOWNLOAD_CLASS_BY_NAME[corpus_name](directory, **options)
    is_interactive = not assume_yes and sys.stdin is not None and sys.stdin.isatty()
    console = Console(file=make_console(stderr=True).file)
    if not run_download(download, console, confirm=_ask_for_confirmation if is_interactive else None):
        return False
    root_override = shlex.quote(f"data.root={download.directory}")
    print_to_stderr(
        f"The corpus is complete. To train on it: "
        f"python -m mdating.train +experiment={_EXPERIMENT_BY_NAME[corpus_name]} {root_override}"
    )
    return True


def _ask_for_confirmation() -> bool:
    print_to_stderr("Download it? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
