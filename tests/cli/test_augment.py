from pathlib import Path

import pytest
from PIL import Image

from tests.helpers.cli import run_command_line

pytestmark = pytest.mark.usefixtures("book_directory")


@pytest.mark.parametrize(("colour", "expected_mode"), [("grey", "L"), ("brown", "RGB")])
def test_augment_writes_numbered_copies_with_channels_of_page(colour, expected_mode):
    Image.new("RGB", (40, 40), colour).save("page.png")
    assert run_command_line("augment page.png --copies 2 --out copies") == 0
    mode_by_name = {path.name: Image.open(path).mode for path in Path("copies").iterdir()}
    assert mode_by_name == {"page-morph1.png": expected_mode, "page-morph2.png": expected_mode}


def test_augment_processes_masks_in_its_output_directory():
    assert run_command_line("binarize book/1.jpg --method otsu --out book") == 0
    assert run_command_line("augment book --copies 1 --out book") == 0
    assert len(list(Path("book").glob("*-morph1.png"))) == 5
