"""The inputs of the timed commands, which are derived from a dated corpus."""

import random
import shutil
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from mdating.corpus.corpus import CorpusEntry, load_corpus
from mdating.io.atomic_write import write_csv

#: The column header of each value of `--inputs`.
INPUT_HEADERS = {
    "fragment": "500 × 250 fragment",
    "page": "One page",
    "scan": "50 MP scan",
    "folder": "{page_count} pages",
    "corpus": "Corpus",
}

_FRAGMENT_WIDTH = 500
_FRAGMENT_HEIGHT = 250
_SCAN_PIXEL_COUNT = 50e6
_RUN_COUNT = 2
_MAX_ERROR_YEARS = 80
_INTERVAL_RADIUS_YEARS = 90

type _CsvRow = dict[str, object]


def write_inputs(
    corpus_directory: Path, working_directory: Path, *, page_count: int, input_names: Sequence[str]
) -> dict[str, Path]:
    """Write the input files.

    For `mdating compare`, this also writes two runs' predictions with random errors, as `folder-0.csv`, `folder-1.csv`,
    `corpus-0.csv` and `corpus-1.csv`. The fragment is always written, because `model.predict` warms up on it.

    Args:
        corpus_directory: Root directory of a dated corpus of image files.
        working_directory: An empty directory for the new files.
        page_count: Number of pages in the input `folder`, which is a small corpus with a catalogue.
        input_names: Keys of `INPUT_HEADERS`.

    Returns:
        The path of each of `input_names`, in the order of `INPUT_HEADERS`.
    """
    entries = [entry for entry in load_corpus(corpus_directory).entries if entry.page.path]
    stride = max(1, len(entries) // page_count)
    subset_entries = entries[::stride][:page_count]
    paths = {
        "fragment": working_directory / "fragment.jpg",
        "page": _get_image_path(subset_entries[len(subset_entries) // 2]),
        "scan": working_directory / "scan.jpg",
        "folder": working_directory / "folder",
        "corpus": corpus_directory,
    }
    _copy_as_corpus(subset_entries, paths["folder"])
    for run_index in range(_RUN_COUNT):
        _write_random_predictions(entries, working_directory / f"corpus-{run_index}.csv", seed=run_index)
        _write_random_predictions(subset_entries, working_directory / f"folder-{run_index}.csv", seed=run_index)

    image = Image.open(paths["page"]).convert("RGB")
    left = image.width // 4
    top = image.height // 3
    image.crop((left, top, left + _FRAGMENT_WIDTH, top + _FRAGMENT_HEIGHT)).save(paths["fragment"])
    if "scan" in input_names:
        scale_factor = (_SCAN_PIXEL_COUNT / image.width / image.height) ** 0.5
        image.resize((round(image.width * scale_factor), round(image.height * scale_factor))).save(
            paths["scan"], quality=90
        )
    return {input_name: path for input_name, path in paths.items() if input_name in input_names}


def _get_image_path(entry: CorpusEntry) -> Path:
    assert entry.page.path is not None
    return entry.page.path


def _make_catalogue_row(entry: CorpusEntry, index: int) -> _CsvRow:
    return {
        "file": f"{index}{_get_image_path(entry).suffix}",
        "page": entry.page.number,
        "manuscript": entry.manuscript,
        "not_before": entry.dates.not_before,
        "not_after": entry.dates.not_after,
    }


def _copy_as_corpus(entries: Sequence[CorpusEntry], output_directory: Path) -> None:
    output_directory.mkdir()
    rows = []
    for index, entry in enumerate(entries):
        row = _make_catalogue_row(entry, index)
        shutil.copy(_get_image_path(entry), output_directory / str(row["file"]))
        rows.append(row)
    write_csv(output_directory / "catalogue.csv", list(rows[0]), rows)


def _write_random_predictions(entries: Sequence[CorpusEntry], path: Path, *, seed: int) -> None:
    rows = []
    for index, entry in enumerate(entries):
        row = _make_catalogue_row(entry, index)
        year = entry.dates.not_before + random.Random(f"{seed}{row}").randint(-_MAX_ERROR_YEARS, _MAX_ERROR_YEARS)
        row["year"] = _replace_year_zero(year)
        row["earliest"] = _replace_year_zero(year - _INTERVAL_RADIUS_YEARS)
        row["latest"] = _replace_year_zero(year + _INTERVAL_RADIUS_YEARS)
        rows.append(row)
    write_csv(path, list(rows[0]), rows)


def _replace_year_zero(year: int) -> int:
    """Return 1 for the year 0, which the historical calendar lacks."""
    return 1 if year == 0 else year
