"""The screens of the user interface, in Chromium."""

import re
import signal
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from mdating.workbench.database import Database
from mdating.workbench.repositories.entries import EntryRepository
from tests.helpers.workbench_browser import (
    DESKTOP_VIEWPORT,
    MARKUP,
    VOLUME_NAME,
    YEAR_PATTERN,
    download_csv,
    draw_box_by_keyboard,
    draw_box_by_mouse,
    fill_field_by_shortcut,
    locate_row,
    locate_year,
    press_keys,
    read_row_year,
    select_rows,
    show_rows,
    wait_for_selected_box,
)

pytestmark = pytest.mark.slow

PHONE_VIEWPORT = {"width": 360, "height": 700}
NOTE_WITH_MARKUP = f"</script>{MARKUP}"
MAX_SCROLL_WIDTH_SCRIPT = """Math.max(
    ...[...document.querySelectorAll('html, .page-screen, .content-pane')].map((element) => element.scrollWidth))"""


def test_table_shows_reason_of_unreadable_file(volume_tab):
    expect(locate_row(volume_tab, MARKUP)).to_contain_text("not an image")


def test_table_shows_no_year_for_unfamiliar_page(volume_tab):
    expect(locate_row(volume_tab, "noise.png")).to_contain_text("Unfamiliar")
    expect(locate_row(volume_tab, "noise.png")).not_to_contain_text(re.compile(r"\d{4}"))


def test_table_loads_thumbnails(volume_tab):
    expect(locate_row(volume_tab, "f4.jpg").locator("img")).not_to_have_js_property("naturalWidth", 0)


def test_export_contains_rows_that_pass_year_filter(volume_tab):
    middle_year = (read_row_year(volume_tab, "f2.jpg") + read_row_year(volume_tab, "f3.jpg")) // 2
    volume_tab.get_by_label("From year").fill(str(middle_year))
    expect(volume_tab.locator(".ag-row")).to_have_count(2)
    press_keys(volume_tab, "Escape", "e")
    assert [Path(row["file"]).name for row in download_csv(volume_tab)] == ["f3.jpg", "f4.jpg"]


def test_undo_restores_removed_row_with_files_unmodified(volume_tab, composite_volume):
    volume_tab.get_by_label("Status", exact=True).select_option("unfamiliar")
    expect(volume_tab.locator(".ag-row")).to_have_count(1)
    locate_row(volume_tab, "noise.png").get_by_role("checkbox").check()
    volume_tab.get_by_role("button", name="Remove").click()
    expect(volume_tab.locator(".ag-row")).to_have_count(0)
    volume_tab.get_by_role("button", name="Undo").click()
    expect(locate_row(volume_tab, "noise.png")).to_be_visible()
    directory = next(iter(composite_volume)).parent
    assert {path: path.read_bytes() for path in directory.iterdir()} == composite_volume


def test_panel_shows_no_year_for_unfamiliar_page(volume_tab):
    locate_row(volume_tab, "noise.png").get_by_text("noise.png").click()
    expect(locate_year(volume_tab)).to_have_text("Unfamiliar")
    assert not re.search(r"c\. \d|interval", volume_tab.locator(".panel").inner_text())


def test_page_navigation_follows_table_order(volume_tab):
    title = volume_tab.get_by_role("heading", level=1)
    locate_row(volume_tab, "f2.jpg").get_by_text("f2.jpg").click()
    expect(title).to_have_text("f2.jpg")
    volume_tab.keyboard.press("j")
    expect(title).to_have_text("f3.jpg")
    volume_tab.keyboard.press("k")
    expect(title).to_have_text("f2.jpg")


def test_volumes_screen_divides_composite_volume_into_units(volume_tab):
    locate_row(volume_tab, "f1.jpg").get_by_text("f1.jpg").click()
    volume_tab.locator(".panel").get_by_role("link", name=VOLUME_NAME).click()
    expect(volume_tab.locator(".unit .year").first).to_have_text(YEAR_PATTERN)
    expect(volume_tab.locator(".unit")).to_have_count(2)
    volume_tab.get_by_role("link", name="Pages", exact=True).click()
    expect(volume_tab.locator(".grid")).to_be_visible()


def test_export_of_filtered_table_has_units_of_whole_volume(volume_tab):
    volume_tab.goto(volume_tab.url.replace("#pages", f"#volumes/{VOLUME_NAME}"))
    expect(volume_tab.locator(".unit")).to_have_count(2)
    unit_years = [YEAR_PATTERN.search(text)[1] for text in volume_tab.locator(".unit .year").all_inner_texts()]
    show_rows(volume_tab, "jpg", row_count=5)
    select_rows(volume_tab, "f2.jpg", "f3.jpg")
    volume_tab.keyboard.press("e")
    volume_tab.get_by_role("checkbox", name="With the units").click()
    assert [(row["unit"], row["pooled_year"]) for row in download_csv(volume_tab)] == list(
        zip("12", unit_years, strict=True)
    )


def test_export_on_volumes_screen_contains_volume_in_view(volume_tab, composite_volume):
    show_rows(volume_tab, "f1.jpg", row_count=1)
    volume_tab.goto(volume_tab.url.replace("#pages", f"#volumes/{VOLUME_NAME}"))
    expect(volume_tab.locator(".unit")).to_have_count(2)
    volume_tab.keyboard.press("e")
    rows = download_csv(volume_tab)
    assert {Path(row["file"]) for row in rows} == set(composite_volume)
    assert {row["manuscript"] for row in rows} == {VOLUME_NAME}


def test_status_filter_shows_all_undated_rows(volume_tab):
    volume_tab.get_by_label("Status", exact=True).select_option(label="Undated, for any reason")
    expect(volume_tab.locator(".ag-row [col-id=year]")).to_have_count(2)
    assert sorted(volume_tab.locator(".ag-row [col-id=year]").all_inner_texts()) == ["Unfamiliar", "Unreadable"]


def test_dropped_page_opens_in_page_screen(page_tab, upload_name):
    expect(page_tab.get_by_role("heading", level=1)).to_have_text(upload_name)
    expect(page_tab.locator(".reference-list li")).to_have_count(4)


def test_user_date_is_shown_separately_from_predicted_year(page_tab):
    predicted_year_text = locate_year(page_tab).inner_text()
    fill_field_by_shortcut(page_tab, "d", "s. XIV in.")
    expect(page_tab.locator(".parsed-date")).to_have_text("1301 to 1325")
    assert locate_year(page_tab).inner_text() == predicted_year_text


def test_ink_shortcut_toggles_overlay(page_tab):
    page_tab.keyboard.press("i")
    expect(page_tab.get_by_alt_text("The ink")).to_be_visible()
    page_tab.keyboard.press("i")
    expect(page_tab.get_by_alt_text("The ink")).to_have_count(0)


def test_known_bound_truncates_displayed_prediction(page_tab):
    unbounded_year_text = locate_year(page_tab).inner_text()
    page_tab.get_by_label("Not before").fill(unbounded_year_text.removeprefix("c. "))
    page_tab.keyboard.press("Enter")
    expect(page_tab.locator(".distribution-plot .unbounded")).to_be_attached()
    expect(locate_year(page_tab)).not_to_have_text(unbounded_year_text)


def test_manual_orientation_can_be_reset(page_tab):
    page_tab.keyboard.press("r")
    expect(page_tab.get_by_text("the scan is turned clockwise by 270°")).to_be_visible()
    page_tab.get_by_role("button", name="Automatic").click()
    expect(page_tab.get_by_role("button", name="Automatic")).to_have_count(0)


def test_fields_show_changes_from_another_tab_before_next_keystroke(page_tab, server):
    entry_id = int(urlsplit(page_tab.url).fragment.removeprefix("page/"))
    with closing(Database(server.database_path.parent)) as database, database.transaction():
        entries = EntryRepository(database)
        entries.set_user_note(entry_id, f"{NOTE_WITH_MARKUP} Ruled")
        entries.set_known_bounds(entry_id, earliest="", latest="1600")
    expect(page_tab.get_by_label("Not after")).to_have_value("1600")
    page_tab.get_by_label("Your note").press("Control+End")
    page_tab.keyboard.type(" in plummet")
    page_tab.keyboard.press("Escape")
    expect(page_tab.get_by_label("Your note")).to_have_value(f"{NOTE_WITH_MARKUP} Ruled in plummet")

    page_tab.keyboard.press("Escape")
    page_tab.get_by_role("searchbox").fill("plummet")
    expect(page_tab.locator(".ag-row")).to_contain_text([f"{NOTE_WITH_MARKUP} Ruled in plummet"])


def test_search_result_is_keyboard_accessible(page_tab):
    fill_field_by_shortcut(page_tab, "d", "s. XVI med.")
    page_tab.keyboard.press("Escape")
    page_tab.get_by_role("searchbox").fill("xvi MED")
    expect(page_tab.locator(".ag-row")).to_have_count(1)
    press_keys(page_tab, "Enter", "Shift+Tab")
    expect(page_tab.get_by_role("button", name="Show all")).to_be_focused()
    press_keys(page_tab, "/", "Enter", "Enter")
    expect(locate_year(page_tab)).to_have_text(YEAR_PATTERN)


def test_annotations_persist_after_server_is_killed(page_tab, server):
    fill_field_by_shortcut(page_tab, "n", NOTE_WITH_MARKUP)
    draw_box_by_keyboard(page_tab)
    wait_for_selected_box(page_tab, 1)
    draw_box_by_mouse(page_tab)
    wait_for_selected_box(page_tab, 2)
    box_links = page_tab.locator(".chips a")
    link_texts = box_links.all_inner_texts()
    box_links.first.click()
    expect(page_tab.get_by_label("Your note")).to_have_value(NOTE_WITH_MARKUP)

    route = urlsplit(page_tab.url).fragment
    server.stop(signal.SIGKILL)
    server.start()
    page_tab.goto(f"{server.url}#{route}")
    expect(box_links).to_have_text(link_texts)
    expect(page_tab.get_by_label("Your note")).to_have_value(NOTE_WITH_MARKUP)
    expect(page_tab.locator(".scan .box")).to_have_count(2)


def test_every_screen_fits_phone_width(tab, page_path, request):
    tab.set_viewport_size(PHONE_VIEWPORT)
    request.addfinalizer(lambda: tab.set_viewport_size(DESKTOP_VIEWPORT))
    tab.locator("input[type=file]").set_input_files(page_path)
    expect(locate_year(tab)).to_have_text(YEAR_PATTERN)
    assert tab.evaluate(MAX_SCROLL_WIDTH_SCRIPT) <= PHONE_VIEWPORT["width"]
    for shortcut, selector in (("1", ".grid"), ("2", ".volumes-screen h1"), ("3", "text=Where it is weak")):
        tab.keyboard.press(shortcut)
        expect(tab.locator(selector)).to_be_visible()
        assert tab.evaluate(MAX_SCROLL_WIDTH_SCRIPT) <= PHONE_VIEWPORT["width"], selector
