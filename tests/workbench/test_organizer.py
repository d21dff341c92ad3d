import random

import pytest

from mdating.workbench.repositories.volumes import VolumeKind, VolumeRepository
from tests.helpers.workbench import write_noise_image


@pytest.fixture
def page_ids(importer, tmp_path):
    for number in range(4):
        write_noise_image(tmp_path / "box" / f"f{number}.png", seed=number)
    return importer.add_input(str(tmp_path / "box")).page_ids


@pytest.fixture
def box_id(entry_repository, page_ids):
    return entry_repository.add_box(page_ids[0], box="0,0,20,20", reference_size="")


def read_state(database, entry_repository):
    volumes = VolumeRepository(database)
    return [
        (entry.id, entry.volume, volumes.get_volume(entry.volume).kind) for entry in entry_repository.list_entries()
    ]


def test_remove_entries_joins_preceding_removal_of_own_box(organizer, entry_repository, page_ids, box_id):
    organizer.remove_entries([box_id])
    assert organizer.remove_entries(page_ids[:1]) == "1 page and 1 box removed"
    organizer.undo_action()
    assert [entry.id for entry in entry_repository.list_entries()] == [*page_ids, box_id]
    assert not organizer.can_undo


def test_remove_entries_ignores_repeated_request(organizer, page_ids):
    organizer.remove_entries(page_ids)
    assert organizer.remove_entries(page_ids) == ""
    organizer.undo_action()
    assert not organizer.can_undo


def test_move_to_volume_moves_the_page_of_a_box(organizer, entry_repository, page_ids, box_id):
    organizer.move_to_volume([box_id], " Digby 23 ")
    assert [entry.volume for entry in entry_repository.get_entries([page_ids[0], box_id])] == ["Digby 23"] * 2


@pytest.mark.parametrize("seed", range(5))
def test_undo_action_restores_each_earlier_state(seed, organizer, database, entry_repository, page_ids, box_id):
    generator = random.Random(seed)
    actions = [
        lambda: organizer.remove_entries(generator.sample(page_ids, 1)),
        lambda: organizer.move_to_volume(generator.sample([*page_ids, box_id], 2), generator.choice(["", "A", "box"])),
        lambda: organizer.set_volume_kind(["box"], generator.choice([VolumeKind.MANUSCRIPT, VolumeKind.LEAVES])),
    ]
    states = []
    for _ in range(10):
        state = read_state(database, entry_repository)
        if generator.choice(actions)():
            states.append(state)
    for expected_state in reversed(states):
        assert organizer.undo_action()
        assert read_state(database, entry_repository) == expected_state
    assert organizer.undo_action() == ""
