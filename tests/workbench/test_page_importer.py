import pytest

from mdating.workbench import page_importer
from mdating.workbench.repositories.volumes import VolumeKind, VolumeRepository
from tests.helpers.workbench import make_noise_image, write_noise_image


@pytest.fixture
def volumes(database):
    return VolumeRepository(database)


def test_add_input_identifies_file_by_canonical_path(importer, tmp_path):
    write_noise_image(tmp_path / "book" / "f1.png", seed=1)
    page_ids = importer.add_input(str(tmp_path / "book/f1.png")).page_ids
    assert importer.add_input(str(tmp_path / "book/../book/f1.png")) == (page_ids, 0, 1)


def test_add_input_does_not_hash_unchanged_file_again(importer, tmp_path, monkeypatch):
    path = write_noise_image(tmp_path / "f1.png", seed=1)
    importer.add_input(str(path))
    hashed_paths = []
    monkeypatch.setattr(page_importer, "compute_image_file_hash", hashed_paths.append)
    importer.add_input(str(path))
    importer.refresh_files()
    assert hashed_paths == []


def test_add_input_names_generic_directory_after_its_parent(importer, volumes, tmp_path):
    for name in ("msA", "msB"):
        importer.add_input(str(write_noise_image(tmp_path / name / "images" / "f1.png", seed=name).parent))
    assert volumes.count_pages() == {"msA/images": 1, "msB/images": 1}


def test_add_input_declares_only_documents_manuscripts(importer, volumes, tmp_path):
    write_noise_image(tmp_path / "box" / "f1.png", seed=1)
    make_noise_image(2).save(tmp_path / "box" / "book.pdf")
    importer.add_input(str(tmp_path / "box"))
    assert [volumes.get_volume(name).kind for name in ("book.pdf", "box")] == [
        VolumeKind.MANUSCRIPT,
        VolumeKind.UNCONFIRMED,
    ]


def test_add_input_does_not_join_volume_that_the_user_named(importer, organizer, volumes, tmp_path):
    organizer.move_to_volume(importer.add_input(str(write_noise_image(tmp_path / "f1.png", seed=1))).page_ids, "box")
    importer.add_input(str(write_noise_image(tmp_path / "shelf" / "box" / "f2.png", seed=2)))
    assert volumes.count_pages() == {"box": 1, "shelf/box": 1}


def test_add_input_adds_new_page_of_moved_directory_to_its_volume(importer, volumes, tmp_path):
    importer.add_input(str(write_noise_image(tmp_path / "old" / "book" / "f1.png", seed=1)))
    new_directory = (tmp_path / "old").rename(tmp_path / "new")
    write_noise_image(new_directory / "book" / "f2.png", seed=2)
    importer.add_input(str(new_directory))
    assert volumes.count_pages() == {"book": 2}


def test_add_upload_creates_one_volume_per_distinct_document(importer, volumes, tmp_path):
    for name in ("first.pdf", "second.pdf", "first.pdf"):
        if not (tmp_path / name).exists():
            make_noise_image(name).save(tmp_path / name)
        importer.add_upload(tmp_path / name, "scan.pdf")
    assert volumes.count_pages() == {"scan.pdf": 1, "scan.pdf (2)": 1}


def test_add_upload_moves_loose_leaf_to_its_directory(importer, volumes, tmp_path):
    importer.add_upload(write_noise_image(tmp_path / "first.png", seed=1), "f1.png")
    importer.add_upload(write_noise_image(tmp_path / "second.png", seed=1), "box/Ms 7/f1.png")
    assert volumes.count_pages() == {"Ms 7": 1}
