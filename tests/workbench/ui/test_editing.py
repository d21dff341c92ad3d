"""Bounds, undo, volumes, double clicks, focus and exports, in Chromium."""

import codecs
import json
import re
import threading
from contextlib import closing
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from mdating import __version__
from mdating.corpus.corpus import load_corpus
from mdating.corpus.validation import validate_corpus
from mdating.io.paths import compute_file_sha256
from mdating.workbench.database import Database
from mdating.workbench.repositories.entries import EntryRepository
from tests.helpers.workbench import SCRIPT_MODEL_PATH, parse_csv_bytes
from tests.helpers.workbench_browser import (
    YEAR_PATTERN,
    add_input,
    download_export,
    draw_box_by_keyboard,
    fill_field_by_shortcut,
    locate_row,
    open_row,
    press_keys,
    select_rows,
    show_rows,
    wait_for_selected_box,
)

pytestmark = pytest.mark.slow

SLOW_KEY_DELAY_MILLISECONDS = 600


class BlockingManifestHandler(BaseHTTPRequestHandler):
    """Serves a manifest, whose image is not found, and only once `server.is_released` is set."""

    def do_GET(self):
        if "manifest" not in self.path:
            self.server.is_released.wait()
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        canvas = {"images": [{"resource": {"@id": f"http://127.0.0.1:{self.server.server_port}/f1.jpg"}}]}
        self.send_response(HTTPStatus.OK)
        self.end_headers()
        self.wfile.write(json.dumps({"sequences": [{"canvases": [canvas]}]}).encode())


@pytest.fixture
def busy_tab(tab):
    """The tab while a page is pending."""
    with ThreadingHTTPServer(("127.0.0.1", 0), BlockingManifestHandler) as image_server:
        image_server.is_released = threading.Event()
        threading.Thread(target=image_server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            add_input(tab, f"http://127.0.0.1:{image_server.server_port}/blocked/manifest.json")
            yield tab
            image_server.is_released.set()
            show_rows(tab, "blocked", row_count=1)
        finally:
            image_server.is_released.set()
            image_server.shutdown()


@pytest.fixture
def box_tab(leaves_tab):
    """The tab at a box on f1.png of `leaves_directory`."""
    open_row(leaves_tab, "f1.png")
    draw_box_by_keyboard(leaves_tab)
    wait_for_selected_box(leaves_tab, 1)
    return leaves_tab


def read_stored_bounds(tab, server):
    entry_id = int(urlsplit(tab.url).fragment.removeprefix("page/"))
    with closing(Database(server.database_path.parent)) as database:
        entry = EntryRepository(database).get_entry(entry_id)
    return entry.known_earliest, entry.known_latest


def locate_field(tab, label):
    return tab.locator(".q-field", has=tab.get_by_label(label))


def read_column(tab, column_id):
    """Read the first line of each cell of a column, in display order."""
    rows = sorted(tab.locator(".ag-row").all(), key=lambda row: int(row.get_attribute("row-index")))
    return [row.locator(f"[col-id={column_id}]").inner_text().partition("\n")[0] for row in rows]


def remove_rows(tab, *names, remaining_count):
    select_rows(tab, *names)
    tab.get_by_role("button", name="Remove", exact=True).click()
    expect(tab.locator(".ag-row")).to_have_count(remaining_count)


def move_rows(tab, *names, volume_name):
    select_rows(tab, *names)
    tab.get_by_role("button", name="Put in a volume").click()
    tab.get_by_label("Volume or shelfmark").fill(volume_name)
    tab.keyboard.press("Enter")
    expect(locate_row(tab, volume_name)).to_have_count(len(names))
    expect(tab.get_by_role("dialog")).to_have_count(0)


def date_pages(tab, date_by_name):
    """Enter a date for consecutive rows, and return to the table."""
    open_row(tab, next(iter(date_by_name)))
    for index, (name, date_text) in enumerate(date_by_name.items()):
        if index:
            tab.keyboard.press("j")
        expect(tab.get_by_role("heading", level=1)).to_have_text(name)
        fill_field_by_shortcut(tab, "d", date_text)
    tab.get_by_role("link", name="Pages", exact=True).click()
    expect(locate_row(tab, name)).to_contain_text(date_text)


def load_catalogue(content, directory):
    directory.mkdir()
    (directory / "catalogue.csv").write_bytes(content)
    return load_corpus(directory)


def test_invalid_bounds_are_refused_by_their_field(leaves_tab, server):
    open_row(leaves_tab, "f1.png")
    leaves_tab.get_by_label("Not before").fill("1350")
    for text, message in (("1300", "is later than"), ("abc", "“abc” is not a date")):
        leaves_tab.get_by_label("Not after").fill(text)
        expect(locate_field(leaves_tab, "Not after")).to_contain_text(message)
        leaves_tab.keyboard.press("Enter")
    leaves_tab.keyboard.press("Escape")
    fill_field_by_shortcut(leaves_tab, "d", "1400")
    expect(leaves_tab.locator(".parsed-date")).to_have_text("1400")
    expect(locate_field(leaves_tab, "Not after")).to_contain_text("is not a date")
    assert read_stored_bounds(leaves_tab, server) == ("1350", "")


def test_slowly_typed_bound_stores_no_prefix(page_tab, server):
    page_tab.get_by_label("Not after").fill("1300")
    page_tab.get_by_label("Not before").click()
    expect(page_tab.locator(".citation")).to_contain_text("not after 1300")
    for digit in "1400":
        page_tab.keyboard.type(digit, delay=SLOW_KEY_DELAY_MILLISECONDS)
        assert read_stored_bounds(page_tab, server) == ("", "1300")
    page_tab.keyboard.press("Enter")
    expect(locate_field(page_tab, "Not before")).to_contain_text("is later than")
    assert read_stored_bounds(page_tab, server) == ("", "1300")
    expect(page_tab.locator(".citation")).not_to_contain_text("not before")


def test_undo_reverts_removals_from_last_to_first(leaves_tab):
    remove_rows(leaves_tab, "f1.png", "f2.png", "f3.png", remaining_count=2)
    remove_rows(leaves_tab, "f4.png", remaining_count=1)
    leaves_tab.keyboard.press("u")
    expect(leaves_tab.locator(".ag-row")).to_have_count(2)
    assert read_column(leaves_tab, "name") == ["f4.png", "f5.png"]
    leaves_tab.keyboard.press("u")
    expect(leaves_tab.locator(".ag-row")).to_have_count(5)


def test_undo_restores_box_and_page_that_were_removed_in_turn(box_tab):
    box_tab.get_by_role("button", name="Remove this box").click()
    box_tab.get_by_role("button", name="Remove this page").click()
    expect(box_tab.get_by_role("searchbox")).to_be_visible()
    expect(box_tab.locator(".ag-row")).to_have_count(4)
    box_tab.keyboard.press("u")
    expect(box_tab.locator(".ag-row")).to_have_count(6)


def test_consecutive_selections_form_separate_volumes_and_are_undone(leaves_tab, leaves_directory):
    prefix = leaves_directory.name
    move_rows(leaves_tab, "f1.png", "f2.png", volume_name=f"{prefix} A")
    move_rows(leaves_tab, "f3.png", "f4.png", volume_name=f"{prefix} B")
    assert read_column(leaves_tab, "volume") == [f"{prefix} A"] * 2 + [f"{prefix} B"] * 2 + [prefix]
    leaves_tab.get_by_role("button", name="Undo").click()
    expect(locate_row(leaves_tab, f"{prefix} B")).to_have_count(0)
    assert read_column(leaves_tab, "volume") == [f"{prefix} A"] * 2 + [prefix] * 3


def test_remove_does_not_reach_selected_row_that_was_hidden(leaves_tab, leaves_directory):
    select_rows(leaves_tab, "f1.png")
    show_rows(leaves_tab, f"{leaves_directory.name} f2", row_count=1)
    remove_rows(leaves_tab, "f2.png", remaining_count=0)
    show_rows(leaves_tab, leaves_directory.name, row_count=4)
    expect(leaves_tab.get_by_role("button", name="Remove", exact=True)).to_have_count(0)


def test_double_click_on_stop_only_stops(busy_tab):
    button = busy_tab.get_by_role("button", name="Stop")
    button.hover()
    busy_tab.mouse.down()
    busy_tab.mouse.up()
    expect(busy_tab.get_by_role("button", name="Resume")).to_be_focused()
    busy_tab.mouse.down(click_count=2)
    busy_tab.mouse.up(click_count=2)
    busy_tab.reload()
    busy_tab.get_by_role("button", name="Resume").click()
    expect(button).to_be_visible()


def test_double_click_on_remove_keeps_the_page_of_the_box(box_tab, leaves_directory):
    box_tab.get_by_role("button", name="Remove this box").dblclick(delay=150)
    expect(box_tab.get_by_text("1 box removed")).to_be_visible()
    show_rows(box_tab, leaves_directory.name, row_count=5)


def test_double_click_on_export_downloads_once(leaves_tab):
    file_names = []
    leaves_tab.on("download", lambda download: file_names.append(download.suggested_filename))
    leaves_tab.get_by_role("button", name="Export").dblclick(delay=150)
    with leaves_tab.expect_download():
        leaves_tab.get_by_role("button", name="CSV").dblclick(delay=150)
    with leaves_tab.expect_download(lambda download: download.suggested_filename == "dates.xml"):
        leaves_tab.get_by_role("button", name="TEI").click()
    assert file_names == ["dates.csv", "dates.xml"]


def test_sort_order_and_focus_survive_actions(leaves_tab):
    header = leaves_tab.locator(".ag-header-cell[col-id=name]")
    for direction in ("ascending", "descending"):
        header.click()
        expect(header).to_have_attribute("aria-sort", direction)
    remove_rows(leaves_tab, "f4.png", remaining_count=4)
    expect(locate_row(leaves_tab, "f3.png").locator("[col-id=name]")).to_be_focused()
    leaves_tab.keyboard.press("u")
    expect(leaves_tab.locator(".ag-row")).to_have_count(5)
    expect(locate_row(leaves_tab, "f3.png").locator("[col-id=name]")).to_be_focused()
    leaves_tab.keyboard.press("ArrowDown")
    expect(locate_row(leaves_tab, "f2.png").locator("[col-id=name]")).to_be_focused()
    leaves_tab.reload()
    expect(leaves_tab.locator(".ag-row")).to_have_count(5)
    assert read_column(leaves_tab, "name") == [f"f{number}.png" for number in (5, 4, 3, 2, 1)]
    header.click()
    expect(header).to_have_attribute("aria-sort", "none")


def test_focus_survives_rebuild_of_panel(box_tab):
    box_tab.get_by_role("link", name=re.compile("^Page:")).press("Enter")
    expect(box_tab.get_by_role("button", name="Remove this page")).to_be_visible()
    expect(box_tab.get_by_role("link", name=re.compile("^Page:"))).to_be_focused()


def test_box_outside_the_page_is_explained(leaves_tab):
    open_row(leaves_tab, "f1.png")
    press_keys(leaves_tab, "b", *["ArrowRight"] * 50, "Enter")
    expect(leaves_tab.get_by_text("This box lies outside the page")).to_be_visible()


def test_catalogue_has_boxes_and_orientations_and_names_omissions(box_tab, tmp_path):
    fill_field_by_shortcut(box_tab, "d", "1450")
    box_tab.keyboard.press("r")
    expect(box_tab.get_by_text("turned clockwise by 270°")).to_be_visible()
    box_tab.get_by_role("link", name="Pages", exact=True).click()
    date_pages(box_tab, {"f1.png": "1250", "f2.png": "after 1650"})
    box_tab.keyboard.press("e")
    box_tab.get_by_role("button", name="Catalogue").click()
    corpus = load_catalogue(download_export(box_tab, "Unrelated leaves"), tmp_path / "corpus")

    rows = [(entry.dates.not_before, bool(entry.page.region), entry.page.orientation) for entry in corpus.entries]
    assert sorted(rows) == [(1250, False, (270, False)), (1450, True, (270, False))]
    expect(box_tab.locator(".omissions")).to_contain_text(
        re.compile(r"no upper bound.*f2\.png.*given no date.*f3\.png")
    )


def test_unrelated_leaves_of_one_directory_are_separate_manuscripts(leaves_tab, tmp_path):
    dates = ["s. XIII", "c. 1290", "s. XIV", "1350", "1500"]
    date_pages(leaves_tab, {f"f{number}.png": date for number, date in enumerate(dates, start=1)})
    leaves_tab.keyboard.press("e")
    leaves_tab.get_by_role("button", name="Catalogue").click()
    expect(leaves_tab.get_by_role("heading", name="Is this folder one manuscript?")).to_be_visible()
    validation = validate_corpus(load_catalogue(download_export(leaves_tab, "Unrelated leaves"), tmp_path / "corpus"))
    assert (validation.manuscript_count, validation.errors) == (5, [])


def test_directory_has_units_only_while_it_is_declared_a_volume(tab, page_path):
    add_input(tab, page_path.parent)
    tab.evaluate("route => { location.hash = route }", f"volumes/{page_path.parent.name}")
    expect(tab.locator(".page-thumbnails")).to_contain_text(re.compile(r"\d{4}"))
    expect(tab.locator(".unit")).to_have_count(0)
    tab.get_by_role("button", name="One volume", exact=True).click()
    expect(tab.locator(".unit .year")).to_have_text(YEAR_PATTERN)
    tab.keyboard.press("u")
    expect(tab.get_by_text("Are these pages one manuscript?")).to_be_visible()
    expect(tab.locator(".unit")).to_have_count(0)


def test_report_names_model_and_missing_image(leaves_tab, leaves_directory):
    (leaves_directory / "f1.png").unlink()
    select_rows(leaves_tab, "f1.png")
    leaves_tab.keyboard.press("e")
    report_tab = leaves_tab.context.new_page()
    report_tab.set_content(download_export(leaves_tab, "Report").decode())
    text = report_tab.locator("body").inner_text()
    report_tab.close()
    for expected_text in ("script_network", compute_file_sha256(SCRIPT_MODEL_PATH)[:12], __version__):
        assert expected_text in text
    assert re.search(r"image .*(missing|no longer|could not be read|cannot be read)", text)


def test_csv_of_page_in_view_declares_its_encoding(leaves_tab):
    open_row(leaves_tab, "f2.png")
    fill_field_by_shortcut(leaves_tab, "n", "glosé")
    leaves_tab.keyboard.press("e")
    content = download_export(leaves_tab, "CSV")
    assert content.startswith(codecs.BOM_UTF8)
    assert [row["scholar_note"] for row in parse_csv_bytes(content)] == ["glosé"]
