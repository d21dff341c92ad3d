import pytest

from mdating.inference.model import Model
from mdating.workbench.repositories.table_rows import PredictionProgress, TableRowRepository
from tests.helpers.workbench import wait_for_predictions

pytestmark = pytest.mark.slow


@pytest.fixture
def examined_names(monkeypatch):
    """The file names of the pages that are passed to `Model.examine`, in order."""
    names = []
    original_examine = Model.examine

    def record_and_examine(model, pages):
        names.extend(page.path.name for page in pages)
        return original_examine(model, pages)

    monkeypatch.setattr(Model, "examine", record_and_examine)
    return names


def test_set_paused_persists_across_restart_until_resumed(service_factory, volume_directory, examined_names):
    service = service_factory()
    service.worker.set_paused(is_paused=True)
    service.add_input(str(volume_directory))

    service = service_factory()
    progress = TableRowRepository(service.database).get_progress(service.active_model.checksum)
    assert service.worker.is_paused
    assert progress == PredictionProgress(pending_count=3, total_count=3)
    assert examined_names == []

    service.worker.set_paused(is_paused=False)
    wait_for_predictions(service)
    assert examined_names == ["f1.jpg", "f2.jpg", "f10.jpg"]


def test_worker_dates_only_changed_files_after_restart(service_factory, volume_directory, page_images, examined_names):
    service = service_factory()
    service.add_input(str(volume_directory))
    early_year = wait_for_predictions(service)[0]["year"]
    examined_names.clear()
    page_images[3].save(volume_directory / "f1.jpg")
    assert wait_for_predictions(service_factory())[0]["year"] > early_year
    assert examined_names == ["f1.jpg"]


def test_worker_confines_each_failure_to_its_row(service, volume_directory, monkeypatch):
    original_examine = Model.examine

    def examine_or_fail(model, pages):
        if any(page.path.name == "f2.jpg" for page in pages):
            raise RuntimeError("out of memory")
        return original_examine(model, pages)

    monkeypatch.setattr(Model, "examine", examine_or_fail)
    (volume_directory / "f1.jpg").write_text("plain text")
    service.add_input(str(volume_directory))
    rows = wait_for_predictions(service)
    assert [row["status"] for row in rows] == ["unreadable", "unreadable", "ok"]
    assert "not an image" in rows[0]["note"]
    assert "out of memory" in rows[1]["note"]
