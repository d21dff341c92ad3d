from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.helpers.cli import run_cli, run_command_line

BOX_WIDTH = 60
BOX_HEIGHT = 40


@pytest.fixture(scope="module")
def box_features(tmp_path_factory):
    """The features of a two-tone image of a black box, and of two morphed copies."""
    directory = tmp_path_factory.mktemp("features")
    background = np.ones((60, 80), bool)
    background[10 : 10 + BOX_HEIGHT, 10 : 10 + BOX_WIDTH] = False
    Image.fromarray(background).save(directory / "box.png")
    assert run_cli("augment", directory / "box.png", "--out", directory / "copies", "--copies", 2) == 0

    options = ["--features", "tcc,hinge", "--method", "binet", "--out", directory / "features.npz"]
    assert run_cli("features", directory / "box.png", directory / "copies", *options) == 0
    return dict(np.load(directory / "features.npz"))


def test_features_writes_one_named_row_for_each_page(box_features):
    assert [Path(file).name for file in box_features["files"]] == ["box.png", "box-morph1.png", "box-morph2.png"]
    assert box_features["pages"].tolist() == [1, 1, 1]
    assert box_features["hinge"].shape == (3, 253)


def test_features_uses_two_tone_image_as_ink_mask(box_features):
    # Bin 0 counts three eastward steps, 7 steps apart, which occur only along one horizontal edge of the box.
    edge_step_count = BOX_WIDTH - 1
    contour_step_count = 2 * (BOX_WIDTH - 1) + 2 * (BOX_HEIGHT - 1)
    assert box_features["tcc"][0, 0] == pytest.approx((edge_step_count - 14) / contour_step_count)


def test_features_differ_between_morphed_copies(box_features):
    assert len(np.unique(box_features["tcc"], axis=0)) == 3


def test_features_fails_without_output_if_no_page_has_text(book_directory, capsys):
    assert run_command_line("features book/1.jpg --line-pitch 40 --out features.npz") == 1
    assert not Path("features.npz").exists()
    assert "book/1.jpg: no_text" in capsys.readouterr().err
