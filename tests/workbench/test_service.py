import io
import json
import os
import shutil
import threading
from dataclasses import replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from mdating.corpus.orientation import Orientation
from mdating.corpus.pages import list_pages
from mdating.corpus.pages.regions.region import Region
from mdating.errors import MdatingError
from mdating.workbench.repositories.predictions import IMAGE_CHANGED_NOTE
from mdating.workbench.repositories.table_rows import TableRowRepository
from mdating.workbench.repositories.thumbnails import ThumbnailRepository
from tests.helpers.workbench import SCRIPT_MODEL_PATH, SVM_MODEL_PATH, add_page, wait_for_predictions

pytestmark = pytest.mark.slow

BOX = "40,60,500,400"
URL_TOKEN = "Zq7hunter2Xv"


@pytest.fixture
def page_path(volume_directory):
    return volume_directory / "f1.jpg"


@pytest.fixture
def page_entry(service, page_path):
    """A page that has been dated."""
    entry = add_page(service, page_path)
    wait_for_predictions(service)
    return entry


def get_stored_year(service, model_checksum):
    (row,) = TableRowRepository(service.database).list_rows(model_checksum)
    return row["year"]


def wait_for_years(service):
    return [row["year"] for row in wait_for_predictions(service)]


def test_stored_years_equal_those_of_model_predict(service, page_entry, page_path):
    service.add_box(page_entry, Region.from_box(BOX))
    (page_dating,) = service.active_model.model.predict(page_path)
    (box_dating,) = service.active_model.model.predict(page_path, region=BOX)
    assert wait_for_years(service) == [page_dating.year, box_dating.year]


def test_set_known_bounds_stores_same_year_as_model_predict(service, page_entry, page_path):
    unbounded_year = service.get_dating(page_entry).year
    service.set_known_bounds(page_entry, earliest=str(unbounded_year), latest="")
    (expected_dating,) = service.active_model.model.predict(page_path, earliest=unbounded_year)
    assert wait_for_years(service) == [expected_dating.year]
    assert expected_dating.year > unbounded_year


def test_set_known_bounds_with_empty_bounds_restores_the_year(service, page_entry):
    unbounded_year = service.get_dating(page_entry).year
    service.set_known_bounds(page_entry, earliest=str(unbounded_year), latest="")
    service.set_known_bounds(page_entry, earliest="", latest="")
    assert wait_for_years(service) == [unbounded_year]


def test_set_known_bounds_rejects_reversed_bounds(service, page_entry):
    with pytest.raises(MdatingError, match="is later than"):
        service.set_known_bounds(page_entry, earliest="1400", latest="1300")


def test_set_orientation_recomputes_all_predictions_of_page(service, page_entry, page_path):
    service.add_box(page_entry, Region.from_box(BOX))
    wait_for_predictions(service)
    service.set_orientation(page_entry, Orientation(rotation=0, mirrored=True))
    wait_for_predictions(service)

    (page,) = list_pages(page_path)
    mirrored_page = replace(page, orientation=(0, True))
    for entry, region in zip(service.entries.list_page_and_boxes(page_entry.id), (None, BOX), strict=True):
        (expected_dating,) = service.active_model.model.predict(mirrored_page, region=region)
        dating = service.get_dating(entry)
        assert dating.year == expected_dating.year
        assert dating.mirrored


def test_set_orientation_with_none_restores_detected_orientation(service, page_entry):
    service.add_box(page_entry, Region.from_box(BOX))
    original_years = wait_for_years(service)
    service.set_orientation(page_entry, Orientation(rotation=0, mirrored=True))
    wait_for_predictions(service)
    service.set_orientation(page_entry, None)
    assert wait_for_years(service) == original_years


def test_set_user_date_keeps_unparsable_text_without_years(service, page_entry):
    service.set_user_date(page_entry, "by the Tremulous Hand")
    (row,) = wait_for_predictions(service)
    assert (row["user_date"], row["user_not_before"]) == ("by the Tremulous Hand", None)


def test_add_input_restores_removed_page_with_its_annotations(service, page_entry, page_path):
    service.set_user_date(page_entry, "1250")
    service.entries.remove_entries([page_entry.id])
    assert wait_for_predictions(service) == []
    restored_entry = add_page(service, page_path)
    assert (restored_entry.id, restored_entry.user_date) == (page_entry.id, "1250")


def test_restart_keeps_stored_data_of_deleted_file(service_factory, service, page_entry, page_path):
    original_year = service.get_dating(page_entry).year
    service.set_user_date(page_entry, "by the Tremulous Hand")
    page_path.unlink()
    restarted_service = service_factory(model_path=None)
    (row,) = wait_for_predictions(restarted_service)
    assert (row["year"], row["user_date"]) == (original_year, "by the Tremulous Hand")
    thumbnail = ThumbnailRepository(restarted_service.database).get_thumbnail(page_entry.id)
    assert Image.open(io.BytesIO(thumbnail)).width > 100


def test_refresh_entry_flags_only_annotated_pages_whose_image_changed(service, volume_directory, page_images):
    entries = service.entries.get_entries(service.add_input(str(volume_directory)).page_ids)
    wait_for_predictions(service)
    for entry in entries[:2]:
        service.set_user_date(entry, "1250")
    page_images[3].save(volume_directory / "f1.jpg")
    os.utime(volume_directory / "f2.jpg", (0, 0))
    page_images[3].save(volume_directory / "f10.jpg")
    for entry in entries:
        service.refresh_entry(entry)
    assert [IMAGE_CHANGED_NOTE in row["note"] for row in wait_for_predictions(service)] == [True, False, False]


def test_select_model_dates_with_the_new_model(service, page_entry, page_path):
    service.select_model(SVM_MODEL_PATH)
    assert wait_for_years(service) == [service.active_model.model.predict(page_path)[0].year]


def test_select_model_keeps_predictions_of_previous_model(service, page_entry):
    previous_checksum = service.active_model.checksum
    previous_year = service.get_dating(page_entry).year
    service.select_model(SVM_MODEL_PATH)
    wait_for_predictions(service)
    assert get_stored_year(service, previous_checksum) == previous_year


def test_select_model_records_each_recent_model_once(service):
    for model_path in (SVM_MODEL_PATH, None, SCRIPT_MODEL_PATH):
        service.select_model(model_path)
    assert [model.path for model in service.settings.list_recent_models()] == [SCRIPT_MODEL_PATH, SVM_MODEL_PATH]


@pytest.mark.parametrize("file_name", ["empty", "binet.safetensors"])
def test_select_model_explains_wrong_path(file_name, service, tmp_path):
    (tmp_path / "empty").mkdir()
    save_file({"weight": np.zeros(1)}, tmp_path / "binet.safetensors")
    with pytest.raises(MdatingError, match=rf"{file_name} (holds no model|is not a model file).* Choose the file"):
        service.select_model(tmp_path / file_name)


def test_select_model_rejects_other_file(service, page_path):
    with pytest.raises(MdatingError, match="not a model file"):
        service.select_model(page_path)


def test_restart_falls_back_to_shipped_model_if_last_model_is_missing(service_factory, service, tmp_path, capsys):
    model_path = tmp_path / "temporary.safetensors"
    shutil.copy(SVM_MODEL_PATH, model_path)
    service.select_model(model_path)
    model_path.unlink()
    assert service_factory(model_path=None).active_model.model.card.name == "latin"
    assert "The shipped model is used" in capsys.readouterr().err


def test_retry_entry_of_deleted_file_keeps_prediction_of_other_model(service, page_entry, page_path):
    previous_checksum = service.active_model.checksum
    previous_year = service.get_dating(page_entry).year
    page_path.unlink()
    service.select_model(SVM_MODEL_PATH)
    (row,) = wait_for_predictions(service)
    assert row["status"] == "unreadable"
    assert f"{previous_checksum[:12]} dated it to c. {previous_year}" in row["note"]
    service.retry_entry(page_entry)
    assert get_stored_year(service, previous_checksum) == previous_year


class ManifestHandler(BaseHTTPRequestHandler):
    """Serves a manifest whose only canvas is `server.image_path`. Every URL requires `URL_TOKEN`."""

    def do_GET(self):
        self.send_response(HTTPStatus.OK if self.path.endswith(URL_TOKEN) else HTTPStatus.FORBIDDEN)
        self.end_headers()
        if ".jpg" in self.path:
            self.wfile.write(self.server.image_path.read_bytes())
            return
        image_url = f"{self.server.origin}/{self.server.image_path.name}?token={URL_TOKEN}"
        canvas = {"images": [{"resource": {"@id": image_url}}], "label": "fol. 1r"}
        self.wfile.write(json.dumps({"sequences": [{"canvases": [canvas]}]}).encode())


@pytest.fixture
def iiif_server(page_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), ManifestHandler) as server:
        server.image_path = page_path
        server.origin = f"http://127.0.0.1:{server.server_port}"
        server.manifest_url = f"{server.origin}/Digby-23/manifest.json?token={URL_TOKEN}"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        yield server
        server.shutdown()


def test_add_input_names_entry_after_manifest_canvas(service, iiif_server):
    service.add_input(iiif_server.manifest_url)
    (row,) = wait_for_predictions(service)
    assert (row["name"], row["status"]) == ("Digby-23, fol. 1r", "ok")


def test_canvas_joins_page_of_the_same_local_file(service, page_entry, iiif_server):
    service.entries.set_user_note(page_entry.id, "An early hand")
    service.add_input(iiif_server.manifest_url)
    assert [(row["id"], row["user_note"]) for row in wait_for_predictions(service)] == [
        (page_entry.id, "An early hand")
    ]


def test_add_input_detects_new_image_of_annotated_canvas(service, iiif_server, volume_directory):
    (entry_id,) = service.add_input(iiif_server.manifest_url).page_ids
    service.entries.set_user_note(entry_id, "An early hand")
    (original_row,) = wait_for_predictions(service)
    iiif_server.image_path = volume_directory / "f10.jpg"
    service.add_input(iiif_server.manifest_url)
    (updated_row,) = wait_for_predictions(service)
    assert updated_row["year"] > original_row["year"]
    assert IMAGE_CHANGED_NOTE not in original_row["note"]
    assert IMAGE_CHANGED_NOTE in updated_row["note"]


def test_add_box_reads_cached_canvas_after_restart_without_storing_token(
    service_factory, service, iiif_server, workbench_directory
):
    (entry_id,) = service.add_input(iiif_server.manifest_url).page_ids
    wait_for_predictions(service)
    iiif_server.shutdown()
    iiif_server.server_close()
    restarted_service = service_factory()
    restarted_service.add_box(restarted_service.entries.get_entry(entry_id), Region.from_box("0,0,600,600"))
    assert [row["status"] for row in wait_for_predictions(restarted_service)] == ["ok", "ok"]
    stored_files = [path for path in workbench_directory.rglob("*") if path.is_file()]
    assert not any(URL_TOKEN.encode() in path.read_bytes() for path in stored_files)
