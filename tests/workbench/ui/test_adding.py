"""Drops, paths and models, in Chromium."""

import re
import shutil
import signal

import pytest
from playwright.sync_api import expect

from tests.helpers.workbench import SCRIPT_MODEL_PATH, SVM_MODEL_PATH, format_alto, write_noise_image
from tests.helpers.workbench_browser import (
    YEAR_PATTERN,
    add_input,
    draw_box_by_keyboard,
    drop_paths,
    fill_field_by_shortcut,
    locate_row,
    locate_year,
    open_row,
    select_rows,
    show_rows,
    start_drop,
    wait_for_selected_box,
)

pytestmark = pytest.mark.slow

# Whether the last character of an element is inside its box, and its first character is not.
IS_ONLY_END_VISIBLE_SCRIPT = """(label) => {
    const text = label.firstElementChild.firstChild;
    const isVisible = (offset) => {
        const range = new Range();
        range.setStart(text, offset);
        range.setEnd(text, offset + 1);
        const [character, box] = [range.getBoundingClientRect(), label.getBoundingClientRect()];
        return box.left - 1 <= character.left && character.right <= box.right + 1;
    };
    return isVisible(text.length - 1) && !isVisible(0);
}"""


@pytest.fixture
def annotated_tab(leaves_tab):
    """The tab after f1.png of `leaves_directory` has been given a date, a note and a box."""
    open_row(leaves_tab, "f1.png")
    fill_field_by_shortcut(leaves_tab, "d", "s. XIV")
    fill_field_by_shortcut(leaves_tab, "n", "Ruled in plummet")
    draw_box_by_keyboard(leaves_tab)
    wait_for_selected_box(leaves_tab, 1)
    leaves_tab.get_by_role("link", name="Pages", exact=True).click()
    return leaves_tab


def expect_annotated_page(tab):
    expect(tab.get_by_label("Date", exact=True)).to_have_value("s. XIV")
    expect(tab.get_by_label("Your note")).to_have_value("Ruled in plummet")
    expect(tab.locator(".scan .box")).to_have_count(1)


def test_dropped_directories_of_equal_names_are_separate_volumes(tab, tmp_path):
    for manuscript in ("msA", "msB"):
        for name in ("leaf1.png", "leaf2.png"):
            write_noise_image(tmp_path / manuscript / "images" / name, seed=f"{manuscript} {name}")
        drop_paths(tab, tmp_path / manuscript / "images")
    tab.get_by_role("link", name="Volumes").click()
    links = tab.get_by_role("link", name=re.compile("^images"))
    expect(links).to_have_text(["images", "images (2)"])
    assert [link.get_attribute("data-page-count") for link in links.all()] == ["2", "2"]


def test_dropped_copies_open_the_annotated_page(annotated_tab, leaves_directory, tmp_path):
    same_file = shutil.copy(leaves_directory / "f1.png", tmp_path / "same file.png")
    same_pixels = write_noise_image(tmp_path / "same pixels.tif", seed=f"{leaves_directory.name} 1")
    for path, notice in ((same_file, "Nothing was added"), (same_pixels, "in another file: same pixels.tif")):
        drop_paths(annotated_tab, path)
        expect(annotated_tab.get_by_text(notice)).to_be_visible()
        expect_annotated_page(annotated_tab)
        show_rows(annotated_tab, path.name, row_count=0)


def test_moved_file_keeps_its_row(annotated_tab, leaves_directory, tmp_path):
    new_path = (leaves_directory / "f1.png").rename(tmp_path / "folio 1r.png")
    add_input(annotated_tab, new_path.as_uri())
    expect(locate_row(annotated_tab, "folio 1r.png")).to_have_count(2)
    show_rows(annotated_tab, leaves_directory.name, row_count=6)
    open_row(annotated_tab, "folio 1r.png")
    expect_annotated_page(annotated_tab)


def test_removed_rows_stay_removed_after_restart_with_their_directory(leaves_tab, leaves_directory, server):
    select_rows(leaves_tab, "f1.png", "f2.png")
    leaves_tab.get_by_role("button", name="Remove").click()
    expect(leaves_tab.locator(".ag-row")).to_have_count(3)
    write_noise_image(leaves_directory / "f6.png", seed="added during the restart")
    assert server.stop(signal.SIGINT) == 0
    server.start(leaves_directory)
    leaves_tab.goto(server.url)
    leaves_tab.get_by_role("searchbox").fill(leaves_directory.name)
    expect(locate_row(leaves_tab, "f6.png")).to_be_visible()
    expect(leaves_tab.locator(".ag-row")).to_have_count(4)


def test_drop_without_pages_is_reported(tab, tmp_path):
    (tmp_path / "notes.txt").write_text("plain text")
    start_drop(tab, tmp_path)
    expect(tab.get_by_text("holds no images or PDFs")).to_be_visible()


def test_drop_that_loses_its_connection_is_reported(tab, leaves_directory, server):
    tab.route(re.compile(r"drops/.*f3\.png"), lambda route: route.abort(), times=1)
    drop_paths(tab, leaves_directory)
    expect(tab.get_by_text("cut off after 2 of 5 files")).to_be_visible()
    assert list(server.database_path.parent.glob("uploads/.*")) == []


def test_drop_that_a_reload_interrupts_is_reported(tab, leaves_directory):
    url_pattern = re.compile(r"drops/.*f2\.png")
    held_routes = []
    tab.route(url_pattern, lambda route: held_routes.append(route), times=1)
    with tab.expect_request(url_pattern):
        start_drop(tab, leaves_directory)
    tab.reload()
    expect(tab.get_by_text("cut off after 1 of 5 files")).to_be_visible()


def test_dropped_regions_file_is_read_with_its_image(tab, page_path, page_images):
    regions_path = page_path.with_suffix(".xml")
    regions_path.write_text(format_alto(page_images[1].size, (0, 0, 12, 12)))  # A blank corner.
    drop_paths(tab, page_path)
    expect(locate_year(tab)).to_have_text(YEAR_PATTERN)
    drop_paths(tab, page_path, regions_path)
    expect(tab.get_by_text("read from 1 ALTO or PAGE file")).to_be_visible()
    expect(locate_year(tab)).to_have_text(re.compile("No writing", re.IGNORECASE))


def test_long_name_of_shell_escaped_path_keeps_its_end_visible(tab, tmp_path):
    path = write_noise_image(tmp_path / f"{'Bayerische Staatsbibliothek ' * 6}(012r).png", seed="long name")
    add_input(tab, re.sub(r"[ ()]", r"\\\g<0>", str(path)))
    show_rows(tab, "012r", row_count=1)
    assert tab.locator(".ag-row [col-id=name] .name-label").evaluate(IS_ONLY_END_VISIBLE_SCRIPT)
    open_row(tab, "012r")
    assert tab.locator("h1 .name-label").evaluate(IS_ONLY_END_VISIBLE_SCRIPT)


def test_wrong_model_file_is_explained(tab, tmp_path):
    path = tmp_path / "notes.safetensors"
    path.write_text("plain text")
    message = "notes.safetensors is not a model file of mdating, or is damaged. Choose the file"
    tab.get_by_role("link", name="Model", exact=True).click()
    tab.get_by_label("Model file or run folder").fill(str(path))
    tab.keyboard.press("Enter")
    expect(tab.locator(".q-field", has_text=message)).to_be_visible()
    drop_paths(tab, path)
    expect(tab.locator(".q-notification", has_text=message)).to_be_visible()


def test_recent_model_is_selected_by_name(tab, tmp_path):
    drop_paths(tab, shutil.copy(SVM_MODEL_PATH, tmp_path / "charters.safetensors"))
    recent_models = tab.get_by_role("group", name="Recently used models")
    expect(recent_models).to_contain_text(SCRIPT_MODEL_PATH.name)
    recent_models.get_by_role("button", name="script_network").click()
    expect(tab.get_by_role("heading", level=1)).to_contain_text("script_network")
    expect(recent_models).to_contain_text("charters.safetensors")
