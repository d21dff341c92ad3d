"""Actions and locators for tests of the workbench in Chromium. Each function takes the Playwright page as `tab`."""

import re
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.helpers.workbench import parse_csv_bytes

DESKTOP_VIEWPORT = {"width": 1280, "height": 800}
YEAR_PATTERN = re.compile(r"c\. (\d{3,4})")
# Text that would run or change if it were interpreted as HTML, a Vue template or a JavaScript template literal.
MARKUP = "<img src=x onerror=alert(1)> {{7*7}} ${alert(2)}`"
VOLUME_NAME = "Sammelband"


def find_chromium():
    for program_name in ("chromium", "chromium-browser", "google-chrome"):
        program_path = shutil.which(program_name)
        if program_path:
            return program_path
    pytest.skip("Neither Chromium nor Chrome is on the PATH")


def record_violations(tab):
    violations = []

    def handle_dialog(dialog):
        if dialog.type == "beforeunload":
            dialog.accept()
            return
        violations.append(dialog)
        dialog.dismiss()

    def handle_console_message(message):
        if "Content Security Policy" in message.text:
            violations.append(message)

    def handle_request(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            violations.append(request)

    tab.on("pageerror", lambda error: violations.append(error))
    tab.on("dialog", handle_dialog)
    tab.on("console", handle_console_message)
    tab.on("request", handle_request)
    return violations


def locate_row(tab, text):
    return tab.locator(".ag-row", has_text=text)


def locate_year(tab):
    return tab.locator(".panel .year")


def read_row_year(tab, file_name):
    return int(YEAR_PATTERN.search(locate_row(tab, file_name).inner_text())[1])


def press_keys(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def fill_field_by_shortcut(tab, shortcut, text):
    tab.keyboard.press(shortcut)
    tab.keyboard.insert_text(text)
    tab.keyboard.press("Escape")


def draw_box_by_keyboard(tab):
    move_keys = ["ArrowLeft", "ArrowUp"] * 4
    resize_keys = ["Shift+ArrowRight", "Shift+ArrowDown"] * 8
    press_keys(tab, "b", *move_keys, *resize_keys, "Enter")


def draw_box_by_mouse(tab):
    tab.keyboard.press("b")
    viewport = tab.locator(".scan").bounding_box()
    tab.mouse.move(viewport["x"] + 0.3 * viewport["width"], viewport["y"] + 0.5 * viewport["height"])
    tab.mouse.down()
    tab.mouse.move(viewport["x"] + 0.7 * viewport["width"], viewport["y"] + 0.9 * viewport["height"])
    tab.mouse.up()


def wait_for_selected_box(tab, box_number):
    link = tab.get_by_role("link", name=re.compile(rf"Box {box_number}: [^…]"))
    expect(link).to_have_attribute("aria-current", "true")


def add_input(tab, text):
    """Add a path or URL through the dialog."""
    tab.get_by_role("button", name="Add", exact=True).click()
    tab.get_by_label("Folder, file or IIIF address").fill(str(text))
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("dialog")).to_have_count(0)


def drop_paths(tab, *paths):
    """Drop files or directories as a file manager does, and wait until the server has finished the drop."""
    with tab.expect_response("**/finish"):
        start_drop(tab, *paths)


def start_drop(tab, *paths):
    session = tab.context.new_cdp_session(tab)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for event_type in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": event_type, "x": 300, "y": 300, "data": data})
    session.detach()


def show_rows(tab, search_text, *, row_count):
    """Filter the table, and wait until it has `row_count` rows that have all been dated."""
    tab.get_by_role("link", name="Pages", exact=True).click()
    tab.get_by_role("searchbox").fill(search_text)
    expect(tab.locator(".ag-row")).to_have_count(row_count)
    expect(tab.locator(".ag-row", has_text="Waiting")).to_have_count(0)


def open_row(tab, text):
    locate_row(tab, text).first.locator("[col-id=name]").click()
    expect(tab.get_by_role("heading", level=1)).to_contain_text(text)
    expect(tab.locator(".leaflet-tile-loaded").first).to_be_visible()


def select_rows(tab, *texts):
    for text in texts:
        locate_row(tab, text).get_by_role("checkbox").check()


def download_export(tab, button_label):
    """Click a button of the export dialog, and return the content of the file."""
    with tab.expect_download() as download:
        tab.get_by_role("button", name=button_label, exact=True).click()
    return download.value.path().read_bytes()


def download_csv(tab, button_label="CSV"):
    return parse_csv_bytes(download_export(tab, button_label))
