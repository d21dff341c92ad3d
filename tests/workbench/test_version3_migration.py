"""The pages of a version 3 workbench, which were identified by their paths, are identified by their images.

The release with that schema wrote tests/data/workbench/version3.sql from the images of `SEED_BY_NAME`. f1 and copy1
have conflicting annotations, only copy2 is annotated, and the annotations of f3 and copy3 are compatible.
"""

import os
import sqlite3
from contextlib import closing

import pytest

from mdating.workbench.database import DATABASE_FILE_NAME
from tests.helpers.paths import TEST_DATA_DIRECTORY
from tests.helpers.workbench import wait_for_predictions, wait_until, write_noise_image

SEED_BY_NAME = {"a/f1": 1, "a/f2": 2, "a/f3": 3, "a/f4": 4, "a/f5": 5, "b/copy1": 1, "b/copy2": 2, "b/copy3": 3}
MODIFICATION_TIME_NS = 10**18
# The date, note, lower bound, orientation, volume and box notes of each page, once the duplicates are merged.
EXPECTED_PAGES = {
    1: ("1250", "First opinion", "", None, "a", ["Gloss"]),
    3: ("s. XIV", "Ruled in ink", "", None, "a", ["Upper half", "Lower half"]),
    4: ("1400", "", "", (90, False), "a", ["Initial"]),
    5: ("", "", "", None, "a", ["Restored without its page"]),
    6: ("1350", "Second opinion", "1300", (180, False), "b", ["Colophon"]),
    7: ("", "Only on the copy", "", None, "Fragments", []),
}


@pytest.fixture
def scan_directory(tmp_path, workbench_directory):
    """The directory of the images, for which the database has been restored. The images are not written yet."""
    dump = (TEST_DATA_DIRECTORY / "workbench" / "version3.sql").read_text("utf-8")
    workbench_directory.mkdir()
    with closing(sqlite3.connect(workbench_directory / DATABASE_FILE_NAME)) as connection:
        connection.executescript(dump.replace("/scans/", f"{tmp_path}/scans/"))
    return tmp_path / "scans"


def write_images(directory, *, modification_time_ns=MODIFICATION_TIME_NS):
    for name, seed in SEED_BY_NAME.items():
        path = write_noise_image(directory / f"{name}.bmp", seed=seed)
        os.utime(path, ns=(modification_time_ns, modification_time_ns))


def read_pages(service):
    pages = {}
    for entry in service.entries.list_entries():
        assert not entry.has_image_changed
        if not entry.box:
            box_notes = [box.user_note for box in service.entries.list_boxes(entry.id)]
            annotations = (entry.user_date, entry.user_note, entry.known_earliest, entry.orientation)
            pages[entry.id] = (*annotations, entry.volume, box_notes)
    return pages


def test_version3_merges_only_compatible_duplicates(scan_directory, service_factory):
    write_images(scan_directory)
    assert read_pages(service_factory()) == EXPECTED_PAGES


def test_version3_keeps_predictions(scan_directory, service_factory, workbench_directory):
    write_images(scan_directory)
    statement = "SELECT entry_id, dating_json FROM predictions ORDER BY entry_id"
    with closing(sqlite3.connect(workbench_directory / DATABASE_FILE_NAME)) as connection:
        expected_rows = connection.execute(statement).fetchall()
    assert [tuple(row) for row in service_factory().database.execute(statement)] == expected_rows


def test_version3_links_conflicting_duplicates(scan_directory, service_factory):
    write_images(scan_directory)
    service = service_factory()
    assert [page.name for page in service.identifier.list_duplicates(service.entries.get_entry(1))] == ["copy1.bmp"]


def test_version3_keeps_every_row_of_missing_files(scan_directory, service_factory):
    rows = wait_for_predictions(service_factory())
    assert [(row["status"], row["has_thumbnail"]) for row in rows] == [("no_text", 1)] * 14


def test_version3_recognizes_files_that_moved_before_the_migration(scan_directory, service_factory, tmp_path):
    write_images(tmp_path / "moved", modification_time_ns=0)
    service = service_factory()
    service.add_input(str(tmp_path / "moved"))
    rows = wait_for_predictions(service)
    assert read_pages(service) == EXPECTED_PAGES
    assert all(row["status"] == "no_text" for row in rows)
    assert all(entry.source.startswith(str(tmp_path / "moved")) for entry in service.entries.list_entries())


def test_version3_recognizes_files_whose_modification_time_changed(scan_directory, service_factory):
    write_images(scan_directory, modification_time_ns=0)
    service = service_factory()
    wait_for_predictions(service)
    assert read_pages(service) == EXPECTED_PAGES


def test_version3_decodes_stored_pages_in_background(scan_directory, service_factory):
    write_images(scan_directory)
    write_noise_image(scan_directory / "f4.png", seed=4)
    service = service_factory()
    wait_until(lambda: not service.database.execute("SELECT 1 FROM locations WHERE pixel_hash = ''"))
    service.add_input(str(scan_directory / "f4.png"))
    wait_for_predictions(service)
    assert read_pages(service) == EXPECTED_PAGES
