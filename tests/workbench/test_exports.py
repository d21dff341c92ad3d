from contextlib import closing
from xml.etree import ElementTree

import pytest

from mdating.corpus.corpus import load_corpus
from mdating.inference.remarks import Remark
from mdating.workbench.application import Application
from mdating.workbench.database import Database
from mdating.workbench.exports import CATALOGUE_FILE_NAME, export_entries, format_entry_citation
from mdating.workbench.repositories.predictions import IMAGE_CHANGED_NOTE
from mdating.workbench.repositories.volumes import VolumeKind
from tests.helpers.workbench import SCRIPT_MODEL_PATH, add_page, parse_csv_bytes, wait_for_predictions, write_volume

pytestmark = pytest.mark.slow

USER_NOTE = "=1+1 <b>bold</b>"


@pytest.fixture(scope="module")
def root_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("exports")


@pytest.fixture(scope="module")
def annotated_service(root_directory, page_images):
    """A workbench of three dated pages with user dates. The first has a note, and the second an upper bound."""
    volume_directory = write_volume(root_directory / "book", page_images)
    with closing(Application(Database(root_directory / "workbench"))) as application:
        service = application.start_service([str(volume_directory)], model_path=SCRIPT_MODEL_PATH, device="cpu")
        wait_for_predictions(service)
        application.organizer.set_volume_kind(["book"], VolumeKind.MANUSCRIPT)
        entries = service.entries.list_entries()
        for entry, date_text in zip(entries, ("s. XIII ex.", "c. 1290", "850 AH"), strict=True):
            service.set_user_date(entry, date_text)
        service.entries.set_user_note(entries[0].id, USER_NOTE)
        service.set_known_bounds(entries[1], earliest="", latest="s. XV")
        yield service


@pytest.fixture(scope="module")
def entry_ids(annotated_service):
    return [entry.id for entry in annotated_service.entries.list_entries()]


@pytest.fixture(scope="module")
def csv_rows(annotated_service, entry_ids):
    return parse_csv_bytes(export_entries(annotated_service, entry_ids, "dates.csv", include_volumes=True).content)


@pytest.fixture(scope="module")
def report_html(annotated_service, entry_ids):
    return export_entries(annotated_service, entry_ids[:2], "dates.html").content.decode()


@pytest.fixture
def changed_entry(service, volume_directory, page_images):
    """A page with a user date, whose image was replaced afterwards."""
    entry = add_page(service, volume_directory / "f1.jpg")
    wait_for_predictions(service)
    service.set_user_date(entry, "1250")
    page_images[3].save(volume_directory / "f1.jpg")
    service.refresh_entry(entry)
    wait_for_predictions(service)
    return entry


def test_export_entries_csv_has_predicted_years(annotated_service, csv_rows):
    table_rows = wait_for_predictions(annotated_service)
    assert [int(row["year"]) for row in csv_rows] == [row["year"] for row in table_rows]


def test_export_entries_csv_has_annotations(csv_rows):
    assert csv_rows[0]["scholar_not_before"] == "1276"
    assert csv_rows[1]["known_latest"] == "s. XV"


def test_export_entries_csv_has_volume_name(csv_rows):
    assert csv_rows[0]["manuscript"] == "book"


def test_export_entries_csv_escapes_spreadsheet_formulas(csv_rows):
    assert csv_rows[0]["scholar_note"] == f"'{USER_NOTE}"


def test_export_entries_joins_units_to_rows_in_any_order(annotated_service, entry_ids, csv_rows):
    content = export_entries(annotated_service, entry_ids[::-1], "dates.csv", include_volumes=True).content
    assert parse_csv_bytes(content) == csv_rows[::-1]


@pytest.mark.parametrize("index", [0, 2])
def test_export_entries_pools_whole_volume_for_one_row(index, annotated_service, entry_ids, csv_rows):
    content = export_entries(annotated_service, [entry_ids[index]], "dates.csv", include_volumes=True).content
    assert parse_csv_bytes(content) == [csv_rows[index]]


def test_export_entries_report_with_units_omits_local_directories(annotated_service, entry_ids, root_directory):
    content = export_entries(annotated_service, entry_ids[:1], "dates.html", include_volumes=True).content
    assert b"Unit 1" in content
    assert str(root_directory).encode() not in content


def test_export_entries_does_not_pool_unconfirmed_directory(service, volume_directory):
    page_ids = service.add_input(str(volume_directory)).page_ids
    wait_for_predictions(service)
    rows = parse_csv_bytes(export_entries(service, page_ids, "dates.csv", include_volumes=True).content)
    assert len(rows) == 3
    assert not any(row.get("pooled_year") for row in rows)


def test_export_entries_tei_attributes_each_date_to_its_author(annotated_service, entry_ids):
    document = ElementTree.fromstring(export_entries(annotated_service, entry_ids, "dates.xml").content)
    origin = document.find(".//{*}origin")
    model_date, user_date = origin.findall("{*}origDate")
    assert (model_date.get("resp"), user_date.get("resp")) == ("#model", "#scholar")
    assert user_date.get("notAfter") == "1300"
    assert origin[-1].text == USER_NOTE


@pytest.mark.parametrize("expected_text", ["s. XIII ex.", "&lt;b&gt;bold", "not after 1500"])
def test_export_entries_report_shows_annotations(expected_text, report_html):
    assert expected_text in report_html


def test_export_entries_report_omits_local_directories(report_html, root_directory):
    assert "book/f1.jpg" in report_html
    assert str(root_directory) not in report_html


def test_export_entries_catalogue_loads_as_corpus_grouped_by_overlapping_dates(annotated_service, entry_ids, tmp_path):
    (tmp_path / CATALOGUE_FILE_NAME).write_bytes(
        export_entries(annotated_service, entry_ids, CATALOGUE_FILE_NAME).content
    )
    entry_by_name = {entry.page.path.name: entry for entry in load_corpus(tmp_path).entries}
    manuscript_by_name = {name: entry.manuscript for name, entry in entry_by_name.items()}
    assert manuscript_by_name == {"f1.jpg": "book", "f2.jpg": "book", "f10.jpg": "book, part 2"}
    assert entry_by_name["f1.jpg"].dates.not_before == 1276
    assert entry_by_name["f10.jpg"].dates.not_before == 1446


def test_export_entries_csv_notes_changed_image(service, changed_entry):
    (row,) = parse_csv_bytes(export_entries(service, [changed_entry.id], "dates.csv").content)
    assert IMAGE_CHANGED_NOTE in row["note"]


def test_export_entries_catalogue_omits_changed_image_until_confirmed(service, changed_entry):
    content, (omission,) = export_entries(service, [changed_entry.id], CATALOGUE_FILE_NAME)
    assert content == b""
    assert "has changed" in omission.cause
    service.identifier.confirm_image(changed_entry)
    assert IMAGE_CHANGED_NOTE not in wait_for_predictions(service)[0]["note"]
    assert len(parse_csv_bytes(export_entries(service, [changed_entry.id], CATALOGUE_FILE_NAME).content)) == 1


def test_format_entry_citation_identifies_prediction(annotated_service, entry_ids):
    entry = annotated_service.entries.get_entry(entry_ids[1])
    citation = format_entry_citation(annotated_service, entry, annotated_service.get_dating(entry))
    short_checksum = annotated_service.active_model.checksum[:12]
    for expected_text in ("book, f2.jpg", "not after 1500", "generated", short_checksum):
        assert expected_text in citation


def test_format_entry_citation_ends_with_note(annotated_service, entry_ids):
    entry = annotated_service.entries.get_entry(entry_ids[1])
    dating = annotated_service.get_dating(entry).with_remark(Remark.from_message("a caveat"))
    assert format_entry_citation(annotated_service, entry, dating).endswith("; a caveat.")
