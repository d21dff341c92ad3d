"""The browser tests share one server, and those of a module share one tab.

Each starts at the unfiltered page table, and changes only pages that it added. A page is identified by its content, so
each test needs images of its own.
"""

import re
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

from tests.helpers.workbench import make_noise_image, write_noise_image
from tests.helpers.workbench_browser import (
    DESKTOP_VIEWPORT,
    MARKUP,
    VOLUME_NAME,
    YEAR_PATTERN,
    add_input,
    drop_paths,
    find_chromium,
    locate_year,
    record_violations,
    show_rows,
)

TIMEOUT_MILLISECONDS = 60_000


class BrowserSession(NamedTuple):
    tab: Page
    violations: list  # Script errors, alerts, CSP violations, and requests to other hosts.


@pytest.fixture(scope="module")
def browser_session(server):
    chromium_path = find_chromium()
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path, args=["--disable-gpu", "--disable-quic"])
        tab = browser.new_context(viewport=DESKTOP_VIEWPORT).new_page()
        tab.set_default_timeout(TIMEOUT_MILLISECONDS)
        violations = record_violations(tab)
        tab.goto(server.url)
        expect(tab.locator(".page-table")).to_be_visible()
        yield BrowserSession(tab, violations)
        browser.close()


@pytest.fixture
def tab(browser_session, server):
    """The shared tab at the unfiltered page table. The test fails if it causes a violation."""
    tab = browser_session.tab
    for dialog_index in reversed(range(tab.get_by_role("dialog").count())):
        tab.keyboard.press("Escape")
        expect(tab.get_by_role("dialog")).to_have_count(dialog_index)
    tab.evaluate("document.querySelectorAll('.q-notification .q-btn').forEach((button) => button.click())")
    expect(tab.locator(".q-notification")).to_have_count(0)
    tab.goto(f"{server.url}#pages")
    expect(tab.locator(".page-table")).to_be_visible()
    clear_filters_button = tab.get_by_role("button", name="Show all")
    if clear_filters_button.is_visible():
        clear_filters_button.click()
    # The undo bar can cover a checkbox, and a click that waits for it may then reach another row.
    tab.evaluate("document.querySelectorAll('.ag-row input:checked').forEach((checkbox) => checkbox.click())")
    expect(tab.locator(".ag-row input:checked")).to_have_count(0)
    yield tab
    violations = list(browser_session.violations)
    browser_session.violations.clear()
    assert violations == []


@pytest.fixture(scope="module")
def composite_volume(browser_session, page_images, tmp_path_factory):
    """A directory that was added by its path and declared one volume, as the original content of each of its files.

    It has two early pages, two late pages, an unreadable file with markup in its name, and stripes of noise.
    """
    directory = tmp_path_factory.mktemp("volumes") / VOLUME_NAME
    directory.mkdir()
    for folio_number, image in enumerate(page_images, start=1):
        image.save(directory / f"f{folio_number}.jpg")
    (directory / f"{MARKUP}.jpg").write_text("plain text")
    is_stripe_row = np.arange(800) % 40 < 14
    noise_mask = np.random.default_rng(0).random((800, 640)) < 0.5 * is_stripe_row[:, None]
    Image.fromarray(~noise_mask[::2, ::2]).resize((640, 800)).save(directory / "noise.png")
    content_by_path = {path: path.read_bytes() for path in directory.iterdir()}

    tab = browser_session.tab
    add_input(tab, f'"{directory}"')
    tab.evaluate("route => { location.hash = route }", f"volumes/{VOLUME_NAME}")
    tab.get_by_role("button", name="One volume", exact=True).click()
    expect(tab.get_by_text("One volume, whose pages")).to_be_visible()
    return content_by_path


@pytest.fixture
def volume_tab(composite_volume, tab):
    """The tab with the table filtered to the composite volume, all of whose pages have been dated."""
    tab.get_by_label("Volume", exact=True).select_option(VOLUME_NAME)
    expect(tab.locator(".ag-row")).to_have_count(len(composite_volume))
    expect(tab.locator(".ag-row", has_text="Waiting")).to_have_count(0)
    return tab


@pytest.fixture
def upload_name(request):
    """A file name that contains markup, and that no other test uses."""
    return f"{MARKUP} {request.node.originalname}.jpg"


@pytest.fixture
def page_path(page_images, upload_name, tmp_path):
    """A generated page, with a corner that no other test's page has."""
    image = page_images[1].copy()
    image.paste(make_noise_image(upload_name).resize((4, 4), Image.Resampling.NEAREST))
    image.save(tmp_path / upload_name)
    return tmp_path / upload_name


@pytest.fixture
def page_tab(tab, page_path):
    """The tab at the screen of a page that was dropped on the window, and has been dated."""
    drop_paths(tab, page_path)
    expect(locate_year(tab)).to_have_text(YEAR_PATTERN)
    expect(tab.locator(".leaflet-tile-loaded").first).to_be_visible()
    return tab


@pytest.fixture
def leaves_directory(tmp_path, request):
    """A directory that is named after the test, with the small images f1.png to f5.png."""
    directory = tmp_path / re.sub(r"\W", "_", request.node.name)
    for number in range(1, 6):
        write_noise_image(directory / f"f{number}.png", seed=f"{directory.name} {number}")
    return directory


@pytest.fixture
def leaves_tab(tab, leaves_directory):
    """The tab with the table filtered to `leaves_directory`, which was added by its path."""
    add_input(tab, leaves_directory)
    show_rows(tab, leaves_directory.name, row_count=5)
    return tab
