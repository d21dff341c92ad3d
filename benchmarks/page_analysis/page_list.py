"""The real pages that the page analysis networks were not trained on."""

import csv
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import REPOSITORY_ROOT

PAGE_LIST_PATH = REPOSITORY_ROOT / "catalogues" / "page-analysis.csv"


class ListedPage(NamedTuple):
    """A test page of the page analysis networks.

    Attributes:
        path: The image file.
        script: The name of its script, such as "Latin".
        is_printed: Whether it is print, and not handwriting.
    """

    path: Path
    script: str
    is_printed: bool


def read_test_pages(data_directory: Path) -> list[ListedPage]:
    """Read the rows of `PAGE_LIST_PATH` whose `part` is `test`.

    Args:
        data_directory: The directory that the list's paths are relative to.

    Returns:
        The pages, in the order of the list.
    """
    with PAGE_LIST_PATH.open(encoding="utf-8", newline="") as file:
        test_rows = [row for row in csv.DictReader(file) if row["part"] == "test"]
    return [
        ListedPage(path=data_directory / row["file"], script=row["script"], is_printed=bool(row["printed"]))
        for row in test_rows
    ]
