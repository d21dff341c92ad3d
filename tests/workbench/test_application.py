import subprocess
import sys

import pytest

from mdating.workbench.application import Application
from tests.helpers.workbench import SCRIPT_MODEL_PATH, write_noise_image


def test_start_service_reports_input_that_cannot_be_added(database, tmp_path):
    empty_directory = tmp_path / "empty"
    empty_directory.mkdir()
    application = Application(database)
    application.start_service([str(empty_directory)], model_path=SCRIPT_MODEL_PATH, device="cpu")
    application.close()
    (message,) = application.pending_errors
    assert "no images or PDFs" in message


def test_start_service_reports_input_whose_pages_stay_removed(database, importer, organizer, tmp_path):
    path = write_noise_image(tmp_path / "f1.png", seed=1)
    organizer.remove_entries(importer.add_input(str(path)).page_ids)
    application = Application(database)
    application.start_service([path.as_uri()], model_path=SCRIPT_MODEL_PATH, device="cpu")
    assert application.entries.list_entries() == []
    application.close()
    assert "You have removed every page" in application.pending_errors[0]


def test_application_discards_and_reports_partial_uploads(database):
    upload_directory = database.directory / "uploads"
    (upload_directory / ".drop-1").mkdir(parents=True)
    for name in (".drop-1/staged.xml", f".{'0' * 32}.part", f".{'1' * 32}", "kept.jpg"):
        (upload_directory / name).write_bytes(b"content")
    (message,) = Application(database).pending_errors
    assert "cut off" in message
    assert [path.name for path in upload_directory.iterdir()] == ["kept.jpg"]
    assert Application(database).pending_errors == []


@pytest.mark.slow
def test_server_import_does_not_import_torch():
    code = "import sys, mdating.workbench.server; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
