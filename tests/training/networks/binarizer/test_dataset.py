import pytest
from PIL import Image

from mdating.errors import MdatingError
from mdating.training.networks.binarizer.dataset import load_binarizer_dataset


def make_all_masks_black(mask_path):
    for path in mask_path.parent.iterdir():
        Image.new("L", (80, 48)).save(path)


def test_load_binarizer_dataset_splits_pages_by_name(data_directory):
    dataset = load_binarizer_dataset(data_directory, held_out_fraction=0.1)

    assert list(dataset.training) == ["0.png", "2.png"]
    assert list(dataset.held_out) == ["1.png"]
    assert list(dataset.test) == ["3.png"]


def test_load_binarizer_dataset_accepts_directory_without_splits(data_directory):
    assert load_binarizer_dataset(data_directory / "train", held_out_fraction=0.1).test is None


def test_load_binarizer_dataset_rejects_single_page(data_directory):
    with pytest.raises(MdatingError, match="requires at least 2 pages"):
        load_binarizer_dataset(data_directory / "test", held_out_fraction=0.1)


@pytest.mark.parametrize(
    ("invalidate_mask", "message"),
    [
        (lambda path: path.unlink(), "has no mask with the same file stem"),
        (lambda path: path.write_bytes(b"?"), "Cannot read"),
        (lambda path: Image.new("L", (5, 5)).save(path), "must have the image's size of 80 x 48 pixels, got 5 x 5"),
        (make_all_masks_black, "ink must be black on white"),
    ],
    ids=["missing", "unreadable", "wrong size", "inverted"],
)
def test_load_binarizer_dataset_reports_invalid_mask(writable_data_directory, invalidate_mask, message):
    invalidate_mask(writable_data_directory / "train" / "masks" / "0.png")

    with pytest.raises(MdatingError, match=message):
        load_binarizer_dataset(writable_data_directory, held_out_fraction=0.1)
