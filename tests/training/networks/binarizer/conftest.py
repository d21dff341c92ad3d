import pytest
from PIL import Image

from tests.helpers.text_images import render_ink_coverage, render_on_parchment


def write_masked_pages(data_directory):
    for index, split in enumerate(["train", "train", "train", "test"]):
        ink_coverage = render_ink_coverage(48, 80, font_size=20 + index)
        for subdirectory, pixels in [("images", render_on_parchment(ink_coverage)), ("masks", ink_coverage < 0.5)]:
            directory = data_directory / split / subdirectory
            directory.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(directory / f"{index}.png")
    return data_directory


@pytest.fixture(scope="session")
def data_directory(tmp_path_factory):
    """Pages 0.png to 2.png in train/, and 3.png in test/. Tests must not modify it."""
    return write_masked_pages(tmp_path_factory.mktemp("masked_pages"))


@pytest.fixture
def writable_data_directory(tmp_path):
    return write_masked_pages(tmp_path)
