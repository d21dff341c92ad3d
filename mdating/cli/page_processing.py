"""Helpers for the commands that process pages one by one: progress, failures and protection of the inputs."""

import os
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from mdating.corpus.pages import Page
from mdating.corpus.pages.regions.file_lookup import find_regions_file
from mdating.features.extraction.result import ExtractionResult
from mdating.io.overwrite_guard import OverwriteGuard, is_unmodified_output_png
from mdating.io.paths import resolve_weights_file
from mdating.report.console import make_progress_display, print_to_stderr
from mdating.report.formatting import format_page_name


def track_progress[Result](results: Iterable[Result], page_count: int) -> Generator[Result]:
    """Show a progress bar on standard error while iterating, if there are several pages.

    Args:
        results: One item for each page.
        page_count: The number of items.

    Yields:
        The items of `results`.
    """
    if page_count < 2:
        yield from results
        return
    with make_progress_display() as progress:
        yield from progress.track(results, page_count, description="Pages")


def print_skipped_pages(results: Sequence[ExtractionResult]) -> None:
    """Print the name, status and reason of each page that produced no output, on standard error.

    Args:
        results: The outcome for each page.
    """
    for result in results:
        if result.status != "ok":
            page_name = format_page_name(result.page.file, result.page.number)
            print_to_stderr(f"{page_name}: {result.status}: {result.reason}")


def exclude_previous_outputs(pages: list[Page], output_directory: Path, *, name_pattern: str) -> list[Page]:
    """Filter out the images that a previous run wrote, in case `output_directory` is also an input.

    Args:
        pages: The pages of all inputs.
        output_directory: The directory to which the command writes.
        name_pattern: A glob pattern that matches the names of the command's outputs.

    Returns:
        The remaining pages. If none remains, all of `pages`, since the previous outputs are then the intended inputs.
    """

    def is_previous_output(path: Path | None) -> bool:
        if path is None or not path.match(name_pattern):
            return False
        is_in_output_directory = os.path.realpath(path.parent) == os.path.realpath(output_directory)
        return is_in_output_directory and is_unmodified_output_png(path)

    input_pages = [page for page in pages if not is_previous_output(page.path)]
    if not input_pages:
        return pages
    excluded_count = len(pages) - len(input_pages)
    if excluded_count:
        print_to_stderr(f"Skipping previous outputs in {output_directory} as inputs (file count: {excluded_count}).")
    return input_pages


def make_overwrite_guard(
    inputs: Iterable[str], pages: Sequence[Page], *, other_paths: Iterable[Path | None], force: bool
) -> OverwriteGuard:
    """Create a guard that protects every input file of the command from being overwritten.

    Args:
        inputs: The inputs as the user named them, which include manifests.
        pages: The pages of those inputs. Their images and their ALTO or PAGE files are protected.
        other_paths: Further files to protect, such as the model. A run directory resolves to its weights file. None is
            ignored.
        force: Whether files that are neither inputs nor unmodified outputs may be replaced.

    Returns:
        The guard, whose `check_paths` raises `MdatingError` for a protected path.
    """
    page_paths = {page.path for page in pages if page.path}
    protected_paths: list[str | Path | None] = [*map(os.path.expanduser, inputs), *page_paths]
    protected_paths += [resolve_weights_file(path) for path in other_paths if path]
    for page_path in page_paths:
        with suppress(OSError, ValueError):  # The same error is reported for the page when it is read.
            protected_paths.append(find_regions_file(page_path))
    return OverwriteGuard(protected_paths, force=force)
