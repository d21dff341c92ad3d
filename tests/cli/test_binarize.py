from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mdating.cli.parser import BINARIZERS
from mdating.corpus.synthetic.handwriting import generate_page
from tests.helpers.cli import run_cli, run_command_line


@pytest.fixture(scope="module")
def text_image():
    return generate_page(0.8, 77, 0).crop((120, 200, 520, 600))


@pytest.mark.parametrize("binarizer", BINARIZERS)
def test_binarize_writes_black_ink_on_white(binarizer, text_image, tmp_path):
    text_image.save(tmp_path / "page.jpg")
    assert run_cli("binarize", tmp_path / "page.jpg", "--out", tmp_path / "masks", "--method", binarizer) == 0
    mask = np.array(Image.open(tmp_path / "masks" / "page.png").convert("L"))
    grey = np.array(Image.open(tmp_path / "page.jpg").convert("L"))
    assert grey[mask == 0].mean() < grey[mask == 255].mean() - 50


def test_binarize_writes_distinct_masks_for_inputs_with_same_name(tmp_path):
    for directory_name, width in {"a": 40, "b": 50}.items():
        (tmp_path / directory_name).mkdir()
        Image.new("L", (width, 40), 200).save(tmp_path / directory_name / "page.jpg")
    assert run_cli("binarize", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "masks", "--method", "otsu") == 0
    assert sorted(Image.open(path).width for path in (tmp_path / "masks").iterdir()) == [40, 50]


def test_binarize_writes_only_valid_masks(book_directory):
    assert run_command_line("binarize book --method otsu --out masks") == 0
    assert sorted(path.name for path in Path("masks").iterdir()) == ["1.png", "2.png", "3.png", "4.png"]
    with Image.open("masks/1.png") as mask:
        mask.verify()


def test_binarize_recognizes_its_masks_after_directory_is_renamed(book_directory):
    assert run_command_line("binarize book --method otsu --out masks") == 0
    Path("masks").rename("renamed")
    assert run_command_line("binarize book --method otsu --out renamed") == 0


def test_binarize_continues_after_unreadable_page(book_directory):
    (book_directory / "2.jpg").write_bytes(b"not an image")
    assert run_command_line("binarize book --method otsu --out masks") == 1
    assert sorted(path.name for path in Path("masks").iterdir()) == ["1.png", "3.png", "4.png"]


def test_binarize_reports_unreadable_page(book_directory, capsys):
    (book_directory / "2.jpg").write_bytes(b"not an image")
    assert run_command_line("binarize book/2.jpg --method otsu --out masks") == 1
    assert "book/2.jpg: unreadable" in capsys.readouterr().err
