"""A page follows its image, whatever happens to the files. No model is loaded."""

import os
import random
import shutil

import numpy as np
import pytest

from mdating.corpus.orientation import Orientation
from mdating.errors import UnreadablePageError
from mdating.workbench.page_identity import PageIdentifier
from tests.helpers.workbench import make_noise_image, write_noise_image


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "book"


@pytest.fixture
def identifier(database):
    return PageIdentifier(database)


@pytest.fixture
def add_and_decode(importer, identifier, entry_repository, page_repository):
    """A function that adds a path, decodes each page as the worker does, and returns the active pages."""

    def add_path(path, **options):
        importer.add_input(str(path), **options)
        decoded_ids = set()
        while pending := [page for page in entry_repository.list_entries() if page.location_id not in decoded_ids]:
            decoded_ids.add(pending[0].location_id)
            identifier.identify_pixels(pending[0].location_id, page_repository.get_source_page(pending[0]))
        return [entry for entry in entry_repository.list_entries() if not entry.box]

    return add_path


@pytest.fixture
def page(directory, add_and_decode, entry_repository):
    """The page book/f1.png, with the image of seed 1, a note and a box."""
    (page,) = add_and_decode(write_noise_image(directory / "f1.png", seed=1))
    entry_repository.set_user_note(page.id, "image 1")
    entry_repository.add_box(page.id, box="0,0,20,20", reference_size="48,64")
    return entry_repository.get_entry(page.id)


def write_document(path, seeds):
    first_image, *other_images = map(make_noise_image, seeds)
    first_image.save(path, save_all=True, append_images=other_images)
    return path


def assert_shows_image(page_repository, entry, seed):
    np.testing.assert_array_equal(page_repository.get_source_page(entry).read().grey, make_noise_image(seed))


@pytest.mark.parametrize("copy_name", ["other/copy.png", "other/copy.tif", "book/f1 copy.png"])
def test_copy_adds_no_page(copy_name, page, add_and_decode, tmp_path):
    assert add_and_decode(write_noise_image(tmp_path / copy_name, seed=1)) == [page]


def test_image_that_differs_in_one_pixel_is_another_page(page, add_and_decode, directory):
    image = make_noise_image(1).copy()
    image.putpixel((5, 5), image.getpixel((5, 5)) ^ 1)
    image.save(directory / "f2.png")
    assert len(add_and_decode(directory)) == 2


def test_equal_files_that_are_not_images_keep_their_rows(add_and_decode, directory):
    directory.mkdir()
    for name in ("f1.jpg", "f2.jpg"):
        (directory / name).write_text("plain text")
    assert len(add_and_decode(directory)) == 2


def test_equal_pages_of_one_document_keep_their_rows(add_and_decode, tmp_path):
    assert [page.page_number for page in add_and_decode(write_document(tmp_path / "a.tif", [1, 1, 2]))] == [1, 2, 3]


def test_moved_file_renames_page_and_box(page, add_and_decode, entry_repository, directory, tmp_path):
    new_path = (directory / "f1.png").rename(tmp_path / "1r.png")
    add_and_decode(new_path)
    entries = entry_repository.list_entries()
    assert [(entry.name, entry.source) for entry in entries] == [
        ("1r.png", str(new_path)),
        ("1r.png, box 1", str(new_path)),
    ]
    assert (entries[0].id, entries[0].volume, entries[0].has_image_changed) == (page.id, "book", False)


def test_removed_page_stays_removed_after_its_file_moved(page, add_and_decode, entry_repository, directory, tmp_path):
    entry_repository.remove_entries([page.id])
    assert add_and_decode(directory.rename(tmp_path / "moved"), restore_removed=False) == []


def test_deleted_file_falls_back_to_known_copy(page, add_and_decode, importer, entry_repository, directory, tmp_path):
    add_and_decode(shutil.copy(directory / "f1.png", tmp_path / "copy.png"))
    (directory / "f1.png").unlink()
    importer.refresh_files()
    assert entry_repository.get_entry(page.id).name == "copy.png"


@pytest.mark.parametrize("compress_level", [6, 0], ids=["touched", "encoded_again"])
def test_rewritten_file_needs_no_confirmation(compress_level, page, add_and_decode, directory):
    make_noise_image(1).save(directory / "f1.png", compress_level=compress_level)
    os.utime(directory / "f1.png", (0, 0))
    assert [(entry.id, entry.has_image_changed) for entry in add_and_decode(directory)] == [(page.id, False)]


def test_page_returns_to_its_image_until_the_new_one_is_confirmed(page, add_and_decode, directory, tmp_path):
    backup_path = (directory / "f1.png").rename(tmp_path / "backup.png")
    write_noise_image(directory / "f1.png", seed=2)
    assert [entry.has_image_changed for entry in add_and_decode(directory)] == [True]
    states = [(entry.name, entry.user_note, entry.has_image_changed) for entry in add_and_decode(backup_path)]
    assert states == [("backup.png", "image 1", False), ("f1.png", "", False)]


def test_confirmed_page_keeps_its_new_image(page, add_and_decode, identifier, entry_repository, directory, tmp_path):
    backup_path = (directory / "f1.png").rename(tmp_path / "backup.png")
    add_and_decode(write_noise_image(directory / "f1.png", seed=2))
    for entry in entry_repository.list_entries():
        identifier.confirm_image(entry)
    states = [(entry.name, entry.user_note) for entry in add_and_decode(backup_path)]
    assert states == [("f1.png", "image 1"), ("backup.png", "")]


def test_page_does_not_show_the_image_of_another_page(page, add_and_decode, page_repository, directory):
    add_and_decode(write_noise_image(directory / "f2.png", seed=2))
    (directory / "f2.png").replace(directory / "f1.png")
    displaced_page, other_page = add_and_decode(directory)
    assert (displaced_page.user_note, other_page.name) == ("image 1", "f1.png")
    with pytest.raises(UnreadablePageError, match="holds another page"):
        page_repository.get_source_page(displaced_page).read()


def test_merge_combines_compatible_annotations(page, importer, add_and_decode, entry_repository, tmp_path):
    copy_path = write_noise_image(tmp_path / "copy.tif", seed=1)
    (copy_id,) = importer.add_input(str(copy_path)).page_ids
    entry_repository.set_user_date(copy_id, "1250", not_before=1250, not_after=1250)
    entry_repository.set_orientation([copy_id], Orientation(90, mirrored=False))
    entry_repository.add_box(copy_id, box="5,5,20,20", reference_size="48,64")
    (merged_page,) = add_and_decode(copy_path)
    assert (merged_page.id, merged_page.user_date, merged_page.user_note) == (page.id, "1250", "image 1")
    boxes = [(box.name, box.source, box.orientation) for box in entry_repository.list_boxes(page.id)]
    assert boxes == [(f"f1.png, box {number}", page.source, (90, False)) for number in (1, 2)]


@pytest.mark.parametrize("as_document", [False, True], ids=["files", "document"])
@pytest.mark.parametrize("seed", range(6))
def test_notes_follow_images_through_random_reordering(
    seed, as_document, add_and_decode, entry_repository, page_repository, directory
):
    """Each round shuffles the leaves and inserts a new one, under the same file names or page numbers."""
    generator = random.Random(seed)
    directory.mkdir()
    image_seeds = [0, 1]
    for round_index in range(3):
        image_seeds.append(len(image_seeds))
        generator.shuffle(image_seeds)
        if as_document:
            write_document(directory / "book.tif", image_seeds)
        else:
            for index, image_seed in enumerate(image_seeds):
                path = write_noise_image(directory / f"{index + 1}.png", seed=image_seed)
                os.utime(path, (round_index, round_index))
        pages = add_and_decode(directory)

        assert len(pages) == len(image_seeds)
        assert not any(page.has_image_changed for page in pages)
        for page in pages:
            position = page.page_number if as_document else int(page.name.removesuffix(".png"))
            image_seed = image_seeds[position - 1]
            assert_shows_image(page_repository, page, image_seed)
            is_new = round_index == 0 or image_seed == max(image_seeds)
            assert page.user_note == ("" if is_new else f"image {image_seed}")
            entry_repository.set_user_note(page.id, f"image {image_seed}")
