"""Write and cache the built-in sample, a small catalogued corpus of synthetic handwriting."""

import io
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image

from mdating.config.settings import compute_fingerprint
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.errors import MdatingError
from mdating.io.atomic_write import write_bytes, write_csv, write_text
from mdating.io.paths import compute_file_sha256, get_temporary_cache_directory

#: Part of the name of a cached sample. Increase it when the pages or labels change, so that caches are rewritten.
GENERATOR_VERSION = 1

_CATALOGUE_FILE_NAME = "catalogue.csv"
_CATALOGUE_COLUMNS = ["file", "manuscript", "not_before", "not_after"]
_CHECKSUM_FILE_NAME = ".checksum"
_MARKER_FILE_NAME = "GENERATED"
_MARKER_TEXT = "These pages are generated and are not KERTAS, MPS or any real manuscript.\n"
_LABEL_WIDTHS = (1, 25, 100)  # In years: an exact year, a quarter of a century, and a century.
_JPEG_QUALITY = 88


def write_sample(
    directory: Path,
    *,
    manuscript_count: int = 36,
    pages_per_manuscript: int = 2,
    years: tuple[int, int] = (1201, 1600),
    seed: int = 0,
) -> Path:
    """Write a synthetic corpus: a marker file, the pages and, last, the catalogue.

    Each manuscript has a distinct writer. The true dates are evenly spaced over `years`. A third each are catalogued
    as an exact year, as a quarter of a century, and as a century.

    Args:
        directory: The output directory, which is created if necessary.
        manuscript_count: The number of manuscripts.
        pages_per_manuscript: The number of pages of each manuscript.
        years: The first and the last year CE, negative for BCE.
        seed: The seed of the writers and of the widths of the labels.

    Returns:
        `directory`.

    Raises:
        MdatingError: If `years` is reversed or has a bound of 0, if a count is less than 1, or if a file cannot
            be written.
    """
    first_year, last_year = years
    if first_year > last_year or 0 in years:
        raise MdatingError(f"The sample's years must be in ascending order and must not be 0, got years={years}.")
    if manuscript_count < 1 or pages_per_manuscript < 1:
        raise MdatingError(
            "The sample requires at least 1 manuscript and 1 page per manuscript, "
            f"got manuscript_count={manuscript_count} and pages_per_manuscript={pages_per_manuscript}."
        )

    all_years = [year for year in range(first_year, last_year + 1) if year != 0]
    rng = np.random.default_rng(seed)
    label_widths = rng.permutation(np.resize(_LABEL_WIDTHS, manuscript_count))
    write_text(directory / _MARKER_FILE_NAME, _MARKER_TEXT)

    rows = []
    for manuscript_number, label_width in enumerate(label_widths, start=1):
        age = (manuscript_number - 0.5) / manuscript_count
        writer = int(rng.integers(2**31))
        true_year = all_years[int(age * len(all_years))]
        period_start, period_end = _compute_period_bounds(true_year, int(label_width))
        label = {
            "manuscript": f"Generated {manuscript_number:02}",
            "not_before": max(period_start, first_year),
            "not_after": min(period_end, last_year),
        }
        for page_number in range(1, pages_per_manuscript + 1):
            file_name = f"generated-{manuscript_number:02}/page-{page_number}.jpg"
            page_image = generate_page(age, writer, page_number)
            write_bytes(directory / file_name, _encode_jpeg(page_image))
            rows.append({"file": file_name, **label})
    write_csv(directory / _CATALOGUE_FILE_NAME, _CATALOGUE_COLUMNS, rows)
    return directory


def is_generated(directory: Path) -> bool:
    """Check whether a directory contains synthetic pages.

    Args:
        directory: The root of a corpus.

    Returns:
        True if it contains the marker file that `write_sample` writes.
    """
    return (directory / _MARKER_FILE_NAME).is_file()


def get_sample_directory(
    cache_dir: Path, *, manuscript_count: int = 36, pages_per_manuscript: int = 2, years: tuple[int, int] = (1201, 1600)
) -> Path:
    """Return the directory of the cached sample, and write it first if it is missing, incomplete or corrupt.

    If several processes need the same sample, one writes it while the others wait.

    Args:
        cache_dir: The cache directory. If it is not writable, a temporary directory is used.
        manuscript_count: The number of manuscripts.
        pages_per_manuscript: The number of pages of each manuscript.
        years: The first and the last year CE, negative for BCE.

    Returns:
        The directory of the sample.

    Raises:
        MdatingError: If the arguments are invalid, as for `write_sample`, or if neither directory is writable.
    """
    first_year, last_year = years
    sample_name = f"v{GENERATOR_VERSION}_{manuscript_count}x{pages_per_manuscript}_{first_year}_{last_year}"
    cached_directory = cache_dir / "sample" / sample_name
    if _has_valid_checksum(cached_directory):
        return cached_directory

    def write_under_lock(directory: Path) -> Path:
        with FileLock(directory.with_name(f"{sample_name}.lock")):
            if not _has_valid_checksum(directory):  # Another process may have written it during the wait.
                write_sample(
                    directory, manuscript_count=manuscript_count, pages_per_manuscript=pages_per_manuscript, years=years
                )
                write_text(directory / _CHECKSUM_FILE_NAME, _compute_checksum(directory))
        return directory

    try:
        return write_under_lock(cached_directory)
    except OSError, MdatingError:
        return write_under_lock(get_temporary_cache_directory() / sample_name)


def _encode_jpeg(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=_JPEG_QUALITY)
    return buffer.getvalue()


def _has_valid_checksum(directory: Path) -> bool:
    try:
        return (directory / _CHECKSUM_FILE_NAME).read_bytes() == _compute_checksum(directory).encode()
    except OSError:
        return False


def _compute_checksum(directory: Path) -> str:
    page_paths = sorted(directory.glob("generated-*/page-*.jpg"))
    paths = [directory / _MARKER_FILE_NAME, directory / _CATALOGUE_FILE_NAME, *page_paths]
    return compute_fingerprint([compute_file_sha256(path) for path in paths])


def _compute_period_bounds(year: int, period_length: int) -> tuple[int, int]:
    """Compute the first and last year of the period that contains `year`. Periods start at 1 CE and end at 1 BCE.

    >>> _compute_period_bounds(1300, 100), _compute_period_bounds(-130, 25)
    ((1201, 1300), (-150, -126))
    """
    min_absolute_year = (abs(year) - 1) // period_length * period_length + 1
    max_absolute_year = min_absolute_year + period_length - 1
    if year > 0:
        return min_absolute_year, max_absolute_year
    return -max_absolute_year, -min_absolute_year
