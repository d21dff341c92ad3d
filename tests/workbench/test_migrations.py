"""Databases that earlier releases wrote must open without loss.

The files in tests/data/workbench were written by those releases, and must never be regenerated. The `version2_*` files
record what the release that wrote version2.sql read back from it.
"""

import hashlib
import json
import re
import sqlite3
from contextlib import closing
from dataclasses import asdict

import pytest

from mdating.errors import MdatingError
from mdating.workbench.application import Application
from mdating.workbench.database import DATABASE_FILE_NAME, Database
from mdating.workbench.exports import export_entries, format_entry_citation
from mdating.workbench.migrations import MIGRATIONS
from mdating.workbench.repositories.entries import EntryRepository
from mdating.workbench.repositories.predictions import PredictionRepository
from mdating.workbench.repositories.settings import SettingsRepository
from mdating.workbench.repositories.volumes import VolumeKind, VolumeRepository
from tests.helpers.paths import TEST_DATA_DIRECTORY
from tests.helpers.workbench import SCRIPT_MODEL_PATH, parse_csv_bytes

DUMP_DIRECTORY = TEST_DATA_DIRECTORY / "workbench"
VERSION2_EXPECTED = json.loads((DUMP_DIRECTORY / "version2_expected.json").read_text("utf-8"))
CITED_FACTS_PATTERN = r"^.+? (?:is|could)|c\. \d+|interval \d+ to \d+|mdating [\d.]+|version \w+"
FUTURE_MIGRATION = ("ALTER TABLE entries ADD colour TEXT",)


def restore_dump(dump_name, directory):
    with closing(sqlite3.connect(directory / DATABASE_FILE_NAME)) as connection:
        connection.executescript((DUMP_DIRECTORY / dump_name).read_text("utf-8"))


def read_dump(directory):
    with closing(sqlite3.connect(directory / DATABASE_FILE_NAME)) as connection:
        return list(connection.iterdump())


def compute_short_hash(content):
    return hashlib.sha256(content).hexdigest()[:16]


def round_trip_json(value):
    return json.loads(json.dumps(value))


def drop_note(row):
    """Drop the note, which is derived from the user's bounds and orientation in the wording of the current release."""
    return {column: value for column, value in row.items() if column != "note"}


def compute_array_hash(dating):
    if dating.distribution is None:
        return None
    arrays = [dating.distribution.edges, dating.distribution.probabilities, dating.writer_embedding]
    return compute_short_hash(b"".join(array.tobytes() for array in arrays))


@pytest.fixture(scope="module")
def version2_application(tmp_path_factory):
    """The version 2 workbench after a full start, which deletes the predictions that it considers stale."""
    directory = tmp_path_factory.mktemp("version2")
    restore_dump("version2.sql", directory)
    with closing(Application(Database(directory))) as application:
        application.start_service([], model_path=SCRIPT_MODEL_PATH, device="cpu")
        yield application


@pytest.mark.parametrize("extra_migrations", [(), (FUTURE_MIGRATION,)], ids=["current", "future"])
def test_version1_migrates_without_data_loss(extra_migrations, tmp_path, monkeypatch):
    restore_dump("version1.sql", tmp_path)
    monkeypatch.setattr("mdating.workbench.database.MIGRATIONS", MIGRATIONS + extra_migrations)
    with closing(Database(tmp_path)) as database:
        (entry,) = EntryRepository(database).list_entries()
        dating = PredictionRepository(database).get_dating(entry, "model")
    assert (entry.user_note, entry.known_earliest) == ("Second hand", "1300")
    assert (dating.year, dating.earliest, dating.latest) == (1350, 1310, 1390)
    assert dating.nearest[0].shelfmark == "Digby 23"


def test_failed_migration_leaves_database_unchanged(tmp_path, monkeypatch):
    restore_dump("version1.sql", tmp_path)
    original_dump = read_dump(tmp_path)
    monkeypatch.setattr("mdating.workbench.database.MIGRATIONS", (*MIGRATIONS, FUTURE_MIGRATION, ("invalid SQL",)))
    with pytest.raises(MdatingError, match="syntax"):
        Database(tmp_path)
    assert read_dump(tmp_path) == original_dump


def test_newer_schema_version_is_rejected(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("mdating.workbench.database.MIGRATIONS", (*MIGRATIONS, FUTURE_MIGRATION))
        Database(tmp_path).close()
    with pytest.raises(MdatingError, match="upgrade mdating"):
        Database(tmp_path)


@pytest.mark.parametrize("dump_name", ["version1.sql", "version2.sql", "version3.sql"])
def test_migrated_schema_equals_new_schema(dump_name, tmp_path_factory, database):
    directory = tmp_path_factory.mktemp("migrated")
    restore_dump(dump_name, directory)
    statement = "SELECT name, sql FROM sqlite_master ORDER BY name"
    with closing(Database(directory)) as migrated_database:
        migrated_schema = [tuple(row) for row in migrated_database.execute(statement)]
    assert migrated_schema == [tuple(row) for row in database.execute(statement)]


def test_version2_keeps_settings(tmp_path):
    restore_dump("version2.sql", tmp_path)
    model_checksum = hashlib.sha256(SCRIPT_MODEL_PATH.read_bytes()).hexdigest()
    with closing(Database(tmp_path)) as database:
        settings = SettingsRepository(database)
        assert settings.get_model_path().as_posix() == "/models/format2-script.safetensors"
        assert settings.get_model_checksum() == model_checksum
        assert settings.get_corpus_directory(model_checksum).as_posix() == "/corpus"
        assert settings.is_paused()


def test_version2_keeps_entries(version2_application):
    for expected_fields in VERSION2_EXPECTED["entries"]:
        entry = version2_application.entries.get_entry(expected_fields["id"], include_removed=True)
        assert round_trip_json(asdict(entry)).items() >= expected_fields.items()


def test_version2_keeps_table_rows_of_both_models(version2_application):
    expected_records = VERSION2_EXPECTED["table_rows"]
    model_checksums = dict.fromkeys(record["model_checksum"] for record in expected_records)
    records = []
    for model_checksum in model_checksums:
        rows = version2_application.table_rows.list_rows(model_checksum)
        records.extend({"model_checksum": model_checksum, "row": row} for row in rows)
    assert {record["row"].pop("merged_into_id") for record in records} == {None}
    assert records == expected_records


def test_version2_keeps_predictions(version2_application):
    for expected in VERSION2_EXPECTED["predictions"]:
        entry = version2_application.entries.get_entry(expected["entry_id"], include_removed=True)
        dating = version2_application.service.predictions.get_dating(entry, expected["model_checksum"])
        assert drop_note(dating.to_row()) == drop_note(expected["row"])
        if not entry.has_user_edits:
            assert dating.note == expected["row"]["note"]
        assert round_trip_json(dating.box) == expected["box"]
        assert [reference.manuscript for reference in dating.nearest] == expected["nearest"]
        assert compute_array_hash(dating) == expected["array_hash"]


def test_version2_keeps_thumbnails(version2_application):
    for expected in VERSION2_EXPECTED["thumbnail_hashes"]:
        thumbnail = version2_application.thumbnails.get_thumbnail(expected["entry_id"])
        assert compute_short_hash(thumbnail) == expected["hash"]


def test_version2_keeps_volumes(version2_application):
    volumes = version2_application.service.volumes
    assert volumes.count_pages() == VERSION2_EXPECTED["page_counts"]
    assert volumes.get_or_create_name("/scans/book", ["another name"], kind=VolumeKind.UNCONFIRMED) == "book"


def test_version2_pools_only_documents_and_volumes_that_the_user_named(tmp_path):
    restore_dump("version2.sql", tmp_path)
    with closing(Database(tmp_path)) as database:
        kinds = [VolumeRepository(database).get_volume(name).kind for name in ("book", "Digby-23", "Fragments")]
    assert kinds == [VolumeKind.UNCONFIRMED, VolumeKind.MANUSCRIPT, VolumeKind.MANUSCRIPT]


def test_version2_keeps_canvas(version2_application):
    service = version2_application.service
    (entry,) = service.entries.list_volume_pages("Digby-23")
    canvas = service.pages.get_source_page(entry).canvas
    assert canvas.image_url == "https://library.invalid/canvas.jpg"
    assert (canvas.image_size, canvas.label) == ((640, 800), "fol. 1r")


def test_version2_cites_the_release_that_made_each_prediction(version2_application):
    service = version2_application.service
    for expected in VERSION2_EXPECTED["citations"]:
        entry = service.entries.get_entry(expected["entry_id"])
        citation = format_entry_citation(service, entry, service.get_dating(entry))
        assert re.findall(CITED_FACTS_PATTERN, citation) == re.findall(CITED_FACTS_PATTERN, expected["text"])


def test_version2_exports_the_recorded_dates(version2_application):
    version2_application.organizer.set_volume_kind(["book"], VolumeKind.MANUSCRIPT)
    entry_ids = [entry.id for entry in version2_application.entries.list_entries()]
    content = export_entries(version2_application.service, entry_ids, "dates.csv", include_volumes=True).content
    expected_rows = parse_csv_bytes((DUMP_DIRECTORY / "version2_dates.csv").read_bytes())
    for row, expected_row in zip(parse_csv_bytes(content), expected_rows, strict=True):
        assert row.items() >= drop_note(expected_row).items()


def test_version2_exports_the_recorded_catalogue(version2_application, monkeypatch):
    monkeypatch.setattr("mdating.workbench.catalogue.compute_source_fingerprint", lambda entry: "an accessible file")
    version2_application.organizer.set_volume_kind(["book"], VolumeKind.MANUSCRIPT)
    entry_ids = [entry.id for entry in version2_application.entries.list_entries()]
    content = export_entries(version2_application.service, entry_ids, "catalogue.csv").content
    expected_rows = parse_csv_bytes((DUMP_DIRECTORY / "version2_catalogue.csv").read_bytes())
    for row, expected_row in zip(parse_csv_bytes(content), expected_rows, strict=True):
        assert row.items() >= expected_row.items()


def test_version2_restores_removed_page_with_its_box(tmp_path):
    restore_dump("version2.sql", tmp_path)
    removed_page_id = 4
    with closing(Database(tmp_path)) as database:
        entries = EntryRepository(database)
        assert entries.get_entry(removed_page_id) is None
        entries.restore_entries([removed_page_id])
        assert entries.get_entry(removed_page_id).user_note == "A duplicate scan"
        assert [box.name for box in entries.list_boxes(removed_page_id)] == ["f3.jpg, box 1"]
