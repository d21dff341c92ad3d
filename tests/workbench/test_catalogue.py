import pytest

from mdating.corpus.corpus import load_corpus
from mdating.corpus.orientation import Orientation
from mdating.workbench.exports import CATALOGUE_FILE_NAME, export_entries
from tests.helpers.workbench import add_page, write_noise_image


@pytest.fixture
def export_corpus(service, tmp_path):
    """A function that exports the catalogue of all entries, and returns the entries that training reads from it."""

    def load_exported_entries():
        entry_ids = [entry.id for entry in service.entries.list_entries()]
        (tmp_path / "corpus").mkdir()
        content = export_entries(service, entry_ids, CATALOGUE_FILE_NAME).content
        (tmp_path / "corpus" / CATALOGUE_FILE_NAME).write_bytes(content)
        return load_corpus(tmp_path / "corpus").entries

    return load_exported_entries


@pytest.fixture
def page(service, tmp_path):
    return add_page(service, write_noise_image(tmp_path / "box" / "f1.png", seed=1))


def test_catalogue_gives_training_the_box_and_orientation(service, page, export_corpus):
    box_id = service.entries.add_box(page.id, box="2,4,10,20", reference_size="24,32")
    service.set_orientation(page, Orientation(270, mirrored=True))
    service.set_user_date(page, "1250")
    service.set_user_date(service.entries.get_entry(box_id), "1450")
    page_row, box_row = sorted(export_corpus(), key=lambda row: row.dates.not_before)
    assert [row.page.orientation for row in (page_row, box_row)] == [(270, True)] * 2
    assert (box_row.dates.not_before, box_row.manuscript) == (1450, page_row.manuscript)
    # The box was drawn on a copy of half the size.
    assert (box_row.page.read().grey == page_row.page.read().grey[8:48, 4:24]).all()


@pytest.mark.parametrize(
    ("date_text", "earliest", "latest", "expected_years"),
    [("after 1650", "", "1700", (1650, 1700)), ("before 1400", "s. XIV", "", (1301, 1400))],
)
def test_catalogue_closes_open_date_with_known_bound(
    date_text, earliest, latest, expected_years, service, page, export_corpus
):
    service.set_user_date(page, date_text)
    service.entries.set_known_bounds(page.id, earliest=earliest, latest=latest)
    (row,) = export_corpus()
    assert (row.dates.not_before, row.dates.not_after) == expected_years


@pytest.mark.parametrize(
    ("date_text", "earliest", "latest", "expected_cause"),
    [
        ("", "", "", "given no date"),
        ("after 1650", "1600", "", "no upper bound"),
        ("after 1650", "", "1600", "no upper bound"),
        ("by the Tremulous Hand", "1200", "1300", "Cannot parse"),
        ("1250", "", "", "image is missing"),
    ],
)
def test_catalogue_names_cause_of_omission(date_text, earliest, latest, expected_cause, service, page, tmp_path):
    service.set_user_date(page, date_text)
    service.entries.set_known_bounds(page.id, earliest=earliest, latest=latest)
    (tmp_path / "box" / "f1.png").unlink()
    (omission,) = export_entries(service, [page.id], CATALOGUE_FILE_NAME).omissions
    assert expected_cause in omission.cause


def test_catalogue_keeps_loose_leaves_of_equal_names_apart(service, export_corpus, tmp_path):
    for index, upload_name in enumerate(["f1.png", "f1.png", "F1.png"]):
        result, _ = service.importer.add_upload(write_noise_image(tmp_path / f"{index}.png", seed=index), upload_name)
        service.set_user_date(service.entries.get_entry(result.page_ids[0]), "1250")
    assert len({row.manuscript.casefold() for row in export_corpus()}) == 3
