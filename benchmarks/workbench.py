"""Time the workbench in Chromium: its start-up, dating an uploaded page, dating a box, and filtering 2,000 rows."""

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from playwright.sync_api import Browser, ViewportSize, sync_playwright
from playwright.sync_api import Page as BrowserTab

import mdating
from mdating.corpus.pages import list_pages
from mdating.errors import MdatingError
from mdating.inference.model_file import SHIPPED_MODEL_PATH
from mdating.io.paths import compute_file_sha256
from mdating.report.console import exit_on_user_error, make_console, print_tables
from mdating.report.predictions.thumbnails import make_thumbnail
from mdating.report.table import Table
from mdating.workbench.database import Database
from mdating.workbench.location import NewLocation
from mdating.workbench.page_identity import Observation, PageIdentifier
from mdating.workbench.repositories.entries import EntryRepository
from mdating.workbench.repositories.predictions import PredictionRepository
from mdating.workbench.repositories.settings import SettingsRepository


class _FilterChange(NamedTuple):
    """The `aria-label` of a filter of the page table, a value that selects some rows, and the one that selects all."""

    label: str
    value: str
    reset_value: str = ""


#: The durations in seconds of each task's trials, by the task's name.
type _Durations = dict[str, list[float]]

_ROW_COUNT = 2000
_ROWS_PER_VOLUME = 100
_VIEWPORT: ViewportSize = {"width": 1440, "height": 900}
_TIMEOUT_MS = 180_000  # On a busy machine, loading the model can exceed Playwright's default of 30 seconds.
_POLLING_INTERVAL_MS = 20  # Playwright's own waits back off exponentially, which would inflate the durations.
_IDLE_MS_BEFORE_UPLOAD = 3000  # The time that a user takes to select a file.
_IDLE_MS_AFTER_FILTER = 200

_TABLE_ROW_SELECTOR = ".ag-row"
_PREDICTED_YEAR_SELECTOR = ".panel .year:not(.waiting)"
_FILTER_CHANGES = (
    _FilterChange("Search", "f1"),
    _FilterChange("From year", "1400"),
    _FilterChange("Status", "unfamiliar"),
    _FilterChange("Volume", "volume 7", reset_value="All volumes"),
)

_IS_MODEL_LOADED_SCRIPT = "!document.body.innerText.includes('Loading the model')"
_HAS_ELEMENT_SCRIPT = """([selector, text]) =>
    [...document.querySelectorAll(selector)].some((element) => element.textContent.includes(text))"""
#: Sets one filter, and returns the seconds until the next frame has been painted.
_TIME_FILTER_SCRIPT = """async ([label, value]) => {
    const field = document.querySelector(`[aria-label="${label}"]`);
    const startTime = performance.now();
    field.value = value;
    field.dispatchEvent(new Event(field.matches("select") ? "change" : "input"));
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return (performance.now() - startTime) / 1000;
}"""


def _populate_workbench(workbench_directory: Path, image_paths: Sequence[Path]) -> None:
    """Create a database of `_ROW_COUNT` dated entries, which cycle through the predictions for `image_paths`."""
    pages = list_pages(image_paths)
    datings = mdating.load().predict(pages)
    thumbnails = [make_thumbnail(page, dating) for page, dating in zip(pages, datings, strict=True)]
    model_checksum = compute_file_sha256(SHIPPED_MODEL_PATH)
    with closing(Database(workbench_directory)) as database, database.transaction():
        entries = EntryRepository(database)
        identifier = PageIdentifier(database)
        predictions = PredictionRepository(database)
        SettingsRepository(database).set_model(path=None, checksum=model_checksum)
        for row_index in range(_ROW_COUNT):
            file_name = f"f{row_index}.jpg"
            location = NewLocation(
                source=str(workbench_directory / file_name), page_number=1, file=file_name, name=file_name
            )
            observation = Observation(location, volume_name=f"volume {row_index // _ROWS_PER_VOLUME}")
            (page_id,) = identifier.record_observations([observation])
            entry = entries.get_entry(page_id)
            assert entry is not None
            page_index = row_index % len(pages)
            predictions.save_prediction(
                entry, model_checksum, datings[page_index], source_fingerprint="", thumbnail=thumbnails[page_index]
            )


@contextmanager
def _run_server(workbench_directory: Path) -> Iterator[str]:
    """Run `mdating serve` in a subprocess, and yield the URL that ends its first line of output."""
    command = [sys.executable, "-m", "mdating", "serve", "--no-browser", "--workbench", str(workbench_directory)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()


def _open_tab(browser: Browser) -> BrowserTab:
    tab = browser.new_page(viewport=_VIEWPORT)
    tab.set_default_timeout(_TIMEOUT_MS)
    return tab


def _wait_for_element(tab: BrowserTab, selector: str, *, text: str = "") -> None:
    tab.wait_for_function(_HAS_ELEMENT_SCRIPT, arg=[selector, text], polling=_POLLING_INTERVAL_MS)


def _time_start_up(
    browser: Browser, workbench_directory: Path, *, label: str, first_screen_selector: str
) -> dict[str, float]:
    """Start a server, and return the seconds until each of its milestones."""
    with _open_tab(browser) as tab:
        start_time = time.perf_counter()
        with _run_server(workbench_directory) as url:
            tab.goto(url, wait_until="commit")
            _wait_for_element(tab, first_screen_selector)
            first_screen_seconds = time.perf_counter() - start_time
            tab.wait_for_function(_IS_MODEL_LOADED_SCRIPT, polling=_POLLING_INTERVAL_MS)
            model_loaded_seconds = time.perf_counter() - start_time
    return {
        f"From the command to the first screen, {label}": first_screen_seconds,
        "From the command until the model is loaded": model_loaded_seconds,
    }


def _time_start_ups(
    browser: Browser, *, empty_directory: Path, populated_directory: Path, repeat_count: int
) -> _Durations:
    durations: _Durations = defaultdict(list)
    for _ in range(repeat_count):
        empty_seconds = _time_start_up(browser, empty_directory, label="empty", first_screen_selector=".welcome")
        populated_seconds = _time_start_up(
            browser, populated_directory, label=f"{_ROW_COUNT:,} rows", first_screen_selector=_TABLE_ROW_SELECTOR
        )
        for task_name, seconds in [*empty_seconds.items(), *populated_seconds.items()]:
            durations[task_name].append(seconds)
    return durations


def _time_upload(tab: BrowserTab, image_path: Path) -> float:
    start_time = time.perf_counter()
    tab.locator("input[type=file]").set_input_files(image_path)
    _wait_for_element(tab, "h1", text=image_path.name)
    _wait_for_element(tab, _PREDICTED_YEAR_SELECTOR)
    return time.perf_counter() - start_time


def _time_box_prediction(tab: BrowserTab) -> float:
    _wait_for_element(tab, ".leaflet-tile-loaded")
    tab.keyboard.press("b")  # Starts a box, which Enter confirms.
    start_time = time.perf_counter()
    tab.keyboard.press("Enter")
    _wait_for_element(tab, "h1", text=", box")
    _wait_for_element(tab, _PREDICTED_YEAR_SELECTOR)
    return time.perf_counter() - start_time


def _time_filters(tab: BrowserTab) -> list[float]:
    tab.keyboard.press("1")  # Opens the page table.
    tab.locator(".grid").wait_for()
    durations = []
    for change in _FILTER_CHANGES * 2:
        for value in (change.value, change.reset_value):
            durations.append(tab.evaluate(_TIME_FILTER_SCRIPT, [change.label, value]))
            tab.wait_for_timeout(_IDLE_MS_AFTER_FILTER)
    return durations


def _time_interactions(tab: BrowserTab, upload_paths: Sequence[Path], *, name_suffix: str = "") -> _Durations:
    """Upload each file and date a box on it, and then use the filters."""
    upload_durations = []
    box_durations = []
    for upload_path in upload_paths:
        upload_durations.append(_time_upload(tab, upload_path))
        box_durations.append(_time_box_prediction(tab))
    return {
        f"Dating an uploaded page{name_suffix}": upload_durations,
        f"Dating a box{name_suffix}": box_durations,
        f"Filtering {_ROW_COUNT:,} rows{name_suffix}": _time_filters(tab),
    }


def _time_session(
    browser: Browser, workbench_directory: Path, *, upload_paths: Sequence[Path], pages_directory: Path
) -> _Durations:
    """Time the interactions with half of `upload_paths` on an idle server, and with the rest on a busy one."""
    idle_upload_count = len(upload_paths) // 2
    with _run_server(workbench_directory) as url, _open_tab(browser) as tab:
        tab.goto(url)
        _wait_for_element(tab, _TABLE_ROW_SELECTOR)
        tab.wait_for_function(_IS_MODEL_LOADED_SCRIPT)
        tab.wait_for_timeout(_IDLE_MS_BEFORE_UPLOAD)
        durations = _time_interactions(tab, upload_paths[:idle_upload_count])

        tab.get_by_role("button", name="Add", exact=True).click()
        tab.get_by_label("Folder, file or IIIF address").fill(str(pages_directory.absolute()))
        tab.keyboard.press("Enter")
        stop_button = tab.get_by_role("button", name="Stop")
        stop_button.wait_for()
        name_suffix = ", while a directory is being dated"
        durations |= _time_interactions(tab, upload_paths[idle_upload_count:], name_suffix=name_suffix)
        if not stop_button.is_visible():
            raise MdatingError(
                f"--pages={pages_directory} has too few pages: its background job finished before the measurements did."
            )
    return durations


def _measure_workbench(pages_directory: Path, working_directory: Path, *, repeat_count: int) -> _Durations:
    upload_count = 2 * repeat_count
    all_paths = sorted(pages_directory.rglob("*.jpg"))
    if len(all_paths) <= upload_count:
        raise SystemExit(f"--pages needs over {upload_count} .jpg files; {pages_directory} has {len(all_paths)}.")
    # The first half of these is uploaded, and the second half fills the database.
    image_paths = all_paths[:: max(1, len(all_paths) // (2 * upload_count))]
    populated_directory = working_directory / "full"
    _populate_workbench(populated_directory, image_paths[upload_count:])
    upload_paths = [
        image_path.copy(working_directory / f"page {index}.jpg")
        for index, image_path in enumerate(image_paths[:upload_count])
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        start_up_durations = _time_start_ups(
            browser,
            empty_directory=working_directory / "empty",
            populated_directory=populated_directory,
            repeat_count=repeat_count,
        )
        session_durations = _time_session(
            browser, populated_directory, upload_paths=upload_paths, pages_directory=pages_directory
        )
    return start_up_durations | session_durations


def main(arguments: Sequence[str] | None = None) -> None:
    """Measure every task and print the table.

    Args:
        arguments: Command-line arguments. Defaults to those of the process.

    Raises:
        MdatingError: If `--pages` has too few pages to keep the server busy.
    """
    parser = argparse.ArgumentParser("python -m benchmarks.workbench", description=__doc__)
    parser.add_argument("--pages", type=Path, required=True, help="directory of a few hundred JPEG pages")
    parser.add_argument("--repeats", type=int, default=5, help="number of trials of each start-up, upload and box")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as directory:
        durations = _measure_workbench(options.pages, Path(directory), repeat_count=options.repeats)
    rows = [
        (task_name, f"{median(seconds):.2f}", f"{max(seconds):.2f}", len(seconds))
        for task_name, seconds in durations.items()
    ]
    print_tables(make_console(), [Table("Wall time in seconds", ("Task", "Median", "Maximum", "Trials"), rows)])


if __name__ == "__main__":
    with exit_on_user_error():
        main()
