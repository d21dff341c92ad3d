import pytest

from mdating.workbench.repositories.table_rows import TableRowRepository
from tests.helpers.workbench import write_noise_image


@pytest.fixture
def page_id(importer, tmp_path):
    return importer.add_input(str(write_noise_image(tmp_path / "f1.png", seed=1))).page_ids[0]


@pytest.fixture
def box_ids(entry_repository, page_id):
    return [entry_repository.add_box(page_id, box=f"{left},0,20,20", reference_size="") for left in (0, 20)]


@pytest.mark.parametrize("entry_id", [-1, 0, 999, 10**30])
def test_get_entry_returns_none_for_unknown_id(entry_id, entry_repository):
    assert entry_repository.get_entry(entry_id) is None


def test_remove_entries_returns_each_removed_entry_once(entry_repository, page_id, box_ids):
    active_box_id, removed_box_id = box_ids
    entry_repository.remove_entries([removed_box_id])
    removed_entries = entry_repository.remove_entries([page_id, active_box_id, removed_box_id])
    assert [entry.id for entry in removed_entries] == [page_id, active_box_id]
    assert entry_repository.list_entries() == []


def test_restore_entries_restores_only_boxes_that_were_removed_with_the_page(entry_repository, page_id, box_ids):
    active_box_id, removed_box_id = box_ids
    entry_repository.remove_entries([removed_box_id])
    entry_repository.remove_entries([page_id, active_box_id])
    entry_repository.restore_entries([page_id])
    assert [entry.id for entry in entry_repository.list_entries()] == [page_id, active_box_id]


def test_restore_entries_restores_the_page_of_a_box(entry_repository, page_id, box_ids):
    entry_repository.remove_entries(box_ids)
    entry_repository.remove_entries([page_id])
    entry_repository.restore_entries(box_ids[:1])
    assert [entry.id for entry in entry_repository.list_entries()] == [page_id, box_ids[0]]


def test_add_box_does_not_reuse_label_of_removed_box(entry_repository, page_id, box_ids):
    entry_repository.remove_entries(box_ids)
    box_id = entry_repository.add_box(page_id, box="0,20,20,20", reference_size="")
    assert entry_repository.get_entry(box_id).box_label == "3"


def test_set_user_note_increments_revision_of_only_that_entry(database, entry_repository, page_id, box_ids):
    table_rows = TableRowRepository(database)
    last_revision = max(row["revision"] for row in table_rows.list_rows("model"))
    entry_repository.set_user_note(page_id, "Ruled in plummet")
    (changed_row,) = table_rows.list_rows("model", after_revision=last_revision)
    assert (changed_row["id"], changed_row["user_note"]) == (page_id, "Ruled in plummet")
